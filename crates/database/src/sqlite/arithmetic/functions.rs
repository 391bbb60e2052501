//! The functions that a rewritten statement calls in place of SQLite's own arithmetic.

use std::fmt::Debug;

use bigdecimal::BigDecimal;
use rusqlite::{
    Connection, Error, Result,
    functions::{Aggregate, Context, FunctionFlags, WindowAggregate},
    types::Value as Sql,
};

use super::number::{Computed, Mode, Number, Operation};

/// The prefix that marks these functions' errors, since SQLite passes on only an error's text.
pub(crate) const BAD_VALUE: &str = "bad value: ";

#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    Binary(Operation, Mode),
    Round,
    /// Takes the value, the precision and the scale of a cast such as `numeric(10, 2)`.
    Fit,
    /// Reads a text as a number, and keeps its digits.
    Read,
    /// Ends a computation, and refuses a number that SQLite cannot hold.
    Exact,
    /// Ends a computation, and rounds a number that SQLite cannot hold.
    Nearest,
    ToReal,
    ToInteger,
    Truncate,
    /// A cast to a type that SQLite lacks, such as `date`. SQLite would treat it as a cast to a number.
    ToOther,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Aggregation {
    Sum,
    Total,
    Average,
}

#[derive(Default)]
struct Sum {
    integers: i128,
    decimals: BigDecimal,
    count: i64,
    decimal_count: i64,
}

/// The name in SQL of a [`Function`] or an [`Aggregation`].
pub(super) fn name(function: impl Debug) -> String {
    format!("skillet {function:?}")
}

pub(super) fn register(connection: &Connection) -> Result<()> {
    use {Function::*, Operation::*};
    let flags =
        FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_DIRECTONLY;
    let binary = [Add, Subtract, Multiply, Divide, Modulus]
        .map(|operation| [Mode::ByValue, Mode::Decimal, Mode::Real].map(|mode| Binary(operation, mode)));
    let others = [Round, Fit, Read, Exact, Nearest, ToReal, ToInteger, Truncate, ToOther];
    for function in binary.into_iter().flatten().chain(others) {
        connection.create_scalar_function(&*name(function), -1, flags, move |context| {
            Ok(function.call(context).map_err(failure)?.unwrap_or(Sql::Null))
        })?;
    }
    for aggregation in [Aggregation::Sum, Aggregation::Total, Aggregation::Average] {
        connection.create_window_function(&*name(aggregation), 1, flags, aggregation)?;
    }
    Ok(())
}

fn failure(why: String) -> Error {
    Error::UserFunctionError(format!("{BAD_VALUE}{why}").into())
}

impl Function {
    /// Returns `None` if an argument is null.
    fn call(self, context: &Context) -> Computed<Option<Sql>> {
        let argument =
            |index| if index < context.len() { Number::read(context.get_raw(index)) } else { Ok(None) };
        let first = argument(0).map_err(|why| match self {
            Self::ToOther => "SQLite has no type of this name, and would cast a text to a number; leave the cast out, or use a function such as date(…) or json(…)".into(),
            _ => why,
        });
        let Some(first) = first? else { return Ok(None) };
        Ok(Some(match (self, argument(1)?, argument(2)?) {
            (Self::Binary(operation, mode), Some(second), _) => {
                operation.apply(mode, first, second)?.into_operand()
            }
            (Self::Round, Some(places), _) => first.round(places.integer(true)?)?.into_operand(),
            (Self::Fit, Some(precision), Some(scale)) => {
                let (precision, scale) = (precision.integer(true)?, scale.integer(true)?);
                let rounded = first.round(scale)?.decimal()?;
                if rounded.abs() >= BigDecimal::new(1.into(), scale.saturating_sub(precision)) {
                    let type_ = format!("numeric({precision}, {scale})");
                    return Err(format!("a number is too large for {type_}; raise the precision"));
                }
                Number::Decimal(rounded).into_operand()
            }
            (Self::Read, ..) => first.into_operand(),
            (Self::Nearest, ..) if !matches!(first, Number::Decimal(_)) => first.into_operand(),
            (Self::Nearest | Self::ToReal, ..) => Sql::Real(first.real()?),
            (Self::Exact | Self::ToOther, ..) => first.exact()?,
            (Self::ToInteger, ..) => Sql::Integer(first.integer(false)?),
            (Self::Truncate, ..) => Sql::Integer(first.integer(true)?),
            _ => return Ok(None),
        }))
    }
}

impl Sum {
    /// `sign` is -1 for a row that leaves a window.
    fn add(&mut self, context: &Context, sign: i64) -> Computed<()> {
        match Number::read(context.get_raw(0))? {
            None => return Ok(()),
            Some(Number::Integer(whole)) => self.integers += i128::from(whole) * i128::from(sign),
            Some(number) => {
                self.decimals += if sign < 0 { -number.decimal()? } else { number.decimal()? };
                self.decimal_count += sign;
            }
        }
        self.count += sign;
        Ok(())
    }

    fn result(&self, aggregation: Aggregation) -> Computed<Sql> {
        let sum = || Number::Decimal(&self.decimals + BigDecimal::from(self.integers));
        Ok(match (aggregation, i64::try_from(self.integers)) {
            (Aggregation::Sum | Aggregation::Average, _) if self.count == 0 => Sql::Null,
            (Aggregation::Sum, Ok(whole)) if self.decimal_count == 0 => Sql::Integer(whole),
            (Aggregation::Sum | Aggregation::Total, _) => sum().into_operand(),
            (Aggregation::Average, _) => {
                Operation::Divide.apply(Mode::Decimal, sum(), Number::Integer(self.count))?.into_operand()
            }
        })
    }
}

impl Aggregate<Sum, Sql> for Aggregation {
    fn init(&self, _: &mut Context) -> Result<Sum> {
        Ok(Sum::default())
    }

    fn step(&self, context: &mut Context, sum: &mut Sum) -> Result<()> {
        sum.add(context, 1).map_err(failure)
    }

    fn finalize(&self, _: &mut Context, mut sum: Option<Sum>) -> Result<Sql> {
        self.value(sum.as_mut())
    }
}

impl WindowAggregate<Sum, Sql> for Aggregation {
    fn value(&self, sum: Option<&mut Sum>) -> Result<Sql> {
        sum.unwrap_or(&mut Sum::default()).result(*self).map_err(failure)
    }

    fn inverse(&self, context: &mut Context, sum: &mut Sum) -> Result<()> {
        sum.add(context, -1).map_err(failure)
    }
}
