//! Computes with integers, decimals and floating point, and fails where SQLite would guess.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero, num_bigint::BigInt};
use rusqlite::types::{Value as Sql, ValueRef};
use skillet_skill::text::clip;

const BY_ZERO: &str = "division by zero; to get null instead, divide by nullif(…, 0)";
const OVERFLOW: &str =
    "an integer would need more than 64 bits; to compute in floating point, cast an operand as real";
const INFINITE: &str = "a result is not a finite number; compute with smaller numbers";
const TOO_LONG: &str = "a result has more digits than SQLite's numbers hold; shorten it with round(…, 2), or with cast(… as real)";
const FRACTION: &str = "a fraction is cast to an integer, which SQLite cuts off and PostgreSQL rounds; cast round(x), or x - x % 1 to cut it off";
/// A quotient keeps twice the digits that SQLite can return, so that results computed from it are right in every
/// returned digit.
const QUOTIENT_DIGITS: u64 = 34;
/// A short text such as `1e999999999` must not become a number of that many digits.
const MAX_SCALE: i64 = 10_000;

pub(super) type Computed<T = Number> = Result<T, String>;

/// How an expression is computed. If two operands differ, the mode that is listed later wins.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Mode {
    /// Two integers give an integer, and any other values are decimals.
    #[default]
    ByValue,
    /// A whole number is a decimal too, since SQLite stores 10.00 as the integer 10.
    Decimal,
    Real,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulus,
}

pub(super) enum Number {
    Integer(i64),
    /// The value represents the shortest decimal that parses back to it, unless the mode is `Real`.
    Real(f64),
    Decimal(BigDecimal),
}

impl Number {
    pub fn read(value: ValueRef) -> Computed<Option<Self>> {
        Ok(Some(match value {
            ValueRef::Null => return Ok(None),
            ValueRef::Integer(whole) => Self::Integer(whole),
            ValueRef::Real(real) => Self::Real(real),
            ValueRef::Text(text) => Self::parse(String::from_utf8_lossy(text).trim_ascii())?,
            ValueRef::Blob(_) => return Err("a blob is used as a number; cast it as text first".into()),
        }))
    }

    fn parse(text: &str) -> Computed {
        if let Ok(whole) = text.parse() {
            return Ok(Self::Integer(whole));
        }
        // Each of the two parsers accepts something that is no number, such as `nan` or `1_`.
        match text.parse::<f64>().ok().and_then(|_| text.parse::<BigDecimal>().ok()) {
            Some(decimal) if (-MAX_SCALE..=MAX_SCALE).contains(&decimal.fractional_digit_count()) => {
                Ok(Self::Decimal(decimal))
            }
            Some(_) => Err(TOO_LONG.into()),
            None => Err(format!(
                "the text `{}` is no number, but is used as one; correct it, or leave it out with `case`",
                clip(text, 40)
            )),
        }
    }

    pub fn decimal(self) -> Computed<BigDecimal> {
        match self {
            Self::Integer(whole) => Ok(whole.into()),
            Self::Real(real) => shortest(real).ok_or_else(|| INFINITE.into()),
            Self::Decimal(decimal) => Ok(decimal),
        }
    }

    pub fn real(self) -> Computed<f64> {
        match self {
            Self::Integer(whole) => Ok(whole as f64),
            Self::Real(real) => Ok(real),
            Self::Decimal(decimal) => match scientific(&decimal).parse::<f64>() {
                Ok(real) if real.is_finite() => Ok(real),
                _ => Err(INFINITE.into()),
            },
        }
    }

    pub fn integer(self, truncates: bool) -> Computed<i64> {
        let decimal = self.decimal()?;
        if !truncates && !decimal.is_integer() {
            return Err(FRACTION.into());
        }
        decimal.with_scale(0).to_i64().ok_or_else(|| OVERFLOW.into())
    }

    /// A half is rounded away from zero, and negative `places` round to tens, hundreds and so on.
    pub fn round(self, places: i64) -> Computed {
        if matches!(self, Self::Real(real) if real.is_infinite()) {
            return Ok(self);
        }
        let decimal = self.decimal()?;
        let places = places.max(-MAX_SCALE).min(decimal.fractional_digit_count());
        Ok(Self::Decimal(decimal.with_scale_round(places, RoundingMode::HalfUp)))
    }

    /// Fails if the number has digits that it would lose in SQLite.
    pub fn exact(self) -> Computed<Sql> {
        match self.into_operand() {
            Sql::Text(_) => Err(TOO_LONG.into()),
            number => Ok(number),
        }
    }

    /// Converts the number for the next operation. A decimal that SQLite's numbers cannot hold is passed as text.
    pub fn into_operand(self) -> Sql {
        let decimal = match self {
            Self::Integer(whole) => return Sql::Integer(whole),
            Self::Real(real) => return Sql::Real(real),
            Self::Decimal(decimal) => decimal,
        };
        let text = scientific(&decimal);
        let real: f64 = text.parse().unwrap_or(f64::NAN);
        // From 2^53 on, floating point skips integers.
        if real.abs() >= 2_f64.powi(53)
            && decimal.is_integer()
            && let Some(whole) = decimal.to_i64()
        {
            return Sql::Integer(whole);
        }
        if shortest(real) == Some(decimal) { Sql::Real(real) } else { Sql::Text(text) }
    }
}

impl Operation {
    pub fn apply(self, mode: Mode, left: Number, right: Number) -> Computed {
        match (mode, &left, &right) {
            (Mode::Real, ..) => return self.on_reals(left.real()?, right.real()?).map(Number::Real),
            (_, _, Number::Integer(0)) if self.divides() => return Err(BY_ZERO.into()),
            (Mode::ByValue, Number::Integer(left), Number::Integer(right)) => {
                return self.on_integers(*left, *right).map(Number::Integer).ok_or_else(|| OVERFLOW.into());
            }
            (_, Number::Integer(left), Number::Integer(right)) if self != Self::Divide => {
                if let Some(whole) = self.on_integers(*left, *right) {
                    return Ok(Number::Integer(whole));
                }
            }
            _ => {}
        }
        self.on_decimals(left.decimal()?, right.decimal()?).map(Number::Decimal)
    }

    fn divides(self) -> bool {
        matches!(self, Self::Divide | Self::Modulus)
    }

    fn on_integers(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Modulus => (right != 0).then(|| left.wrapping_rem(right)),
        }
    }

    fn on_reals(self, left: f64, right: f64) -> Computed<f64> {
        let result = match self {
            _ if self.divides() && right == 0.0 => return Err(BY_ZERO.into()),
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Modulus => left % right,
        };
        let overflows = result.is_infinite() && left.is_finite() && right.is_finite();
        if overflows || result.is_nan() { Err(INFINITE.into()) } else { Ok(result) }
    }

    fn on_decimals(self, left: BigDecimal, right: BigDecimal) -> Computed<BigDecimal> {
        Ok(match self {
            _ if self.divides() && right.is_zero() => return Err(BY_ZERO.into()),
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Modulus => left % right,
            Self::Divide => {
                let shift = u32::try_from(QUOTIENT_DIGITS + right.digits()).map_err(|_| TOO_LONG)?;
                let ((left, left_scale), (right, right_scale)) =
                    (left.into_bigint_and_exponent(), right.into_bigint_and_exponent());
                let digits = left * BigInt::from(10).pow(shift) / right;
                BigDecimal::new(digits, left_scale - right_scale + i64::from(shift))
            }
        })
    }
}

fn shortest(real: f64) -> Option<BigDecimal> {
    // Most decimals are short and need no printing: no two decimals of 15 digits are the same in floating point.
    let scaled = (real * 1e4).round();
    if scaled.abs() < 1e15 && scaled / 1e4 == real {
        return Some(BigDecimal::new((scaled as i64).into(), 4));
    }
    format!("{real:e}").parse().ok()
}

/// Equal decimals give the same text, which `distinct` relies on, and that text is never read as an integer.
fn scientific(decimal: &BigDecimal) -> String {
    let (digits, scale) = decimal.normalized().into_bigint_and_exponent();
    format!("{digits}e{}", -scale)
}
