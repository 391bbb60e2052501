//! Exact arithmetic for templates. Only a quotient or a power with endless digits is rounded.

use bigdecimal::{BigDecimal, Signed, ToPrimitive, Zero};
use minijinja::{Error, State, Value, context, value::Kwargs};

use super::{
    built_in::{BUILT_IN, invalid},
    data::at_path,
    number::{Exact, kind, too_many_digits},
    text,
};
use crate::json;

/// The significant digits of a quotient that does not end, as in Python's `decimal`.
const QUOTIENT_DIGITS: u64 = 28;

type Operation = fn(&Exact, &Exact) -> Result<Exact, Error>;

/// What each binary operator does with two numbers. `+` also joins texts, and is [`add`].
pub(super) const OPERATORS: [(&str, Operation); 6] = [
    ("-", |a, b| Ok(at_finer_scale(&a.value - &b.value, a, b))),
    ("*", |a, b| Ok(result_of((&a.value * &b.value).with_scale(a.scale() + b.scale()), a, b))),
    ("/", quotient),
    ("//", |a, b| Ok(result_of(floor_and_remainder(a, b)?.0, a, b))),
    ("%", remainder),
    ("**", power),
];

pub(super) fn add(state: &mut State, left: &Value, right: &Value) -> Result<Value, Error> {
    if left.as_str().is_some() && right.as_str().is_some() {
        return text::concatenate(state, left, right);
    }
    operate("+", left, right, |a, b| Ok(at_finer_scale(&a.value + &b.value, a, b)))
}

pub(super) fn negate(value: &Value) -> Result<Value, Error> {
    let number = Exact::require(value)?;
    Exact { value: -number.value, ..number }.into_value()
}

pub(super) fn sum(
    state: &mut State,
    items: &Value,
    attribute: Option<&str>,
    start: Option<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let attribute = attribute.or(named.get("attribute")?);
    let start = start.or(named.get("start")?).unwrap_or(0.into());
    named.assert_all_used()?;
    let mut terms =
        items.try_iter()?.map(|item| attribute.map_or_else(|| item.clone(), |path| at_path(&item, path)));
    terms.try_fold(start, |total, term| add(state, &total, &term))
}

/// Applies an operator. Lists and texts, which can be joined and repeated, are left to MiniJinja.
pub(super) fn operate(
    operator: &str,
    left: &Value,
    right: &Value,
    on_numbers: Operation,
) -> Result<Value, Error> {
    if let Some((a, b)) = Exact::of(left).zip(Exact::of(right)) {
        return on_numbers(&a, &b)?.into_value();
    }
    let operands = context! { a => left.clone(), b => right.clone() };
    let result = BUILT_IN.compile_expression_owned(format!("a {operator} b"))?.eval(operands);
    result.map_err(|_| invalid(format!("`{operator}` cannot take {} and {}", kind(left), kind(right))))
}

/// The result of an operation is an integer if both its operands are.
fn result_of(value: BigDecimal, a: &Exact, b: &Exact) -> Exact {
    Exact { value, is_integer: a.is_integer && b.is_integer }
}

fn at_finer_scale(value: BigDecimal, a: &Exact, b: &Exact) -> Exact {
    result_of(value.with_scale(a.scale().max(b.scale())), a, b)
}

pub(super) fn remainder(a: &Exact, b: &Exact) -> Result<Exact, Error> {
    Ok(at_finer_scale(floor_and_remainder(a, b)?.1, a, b))
}

fn power(base: &Exact, exponent: &Exact) -> Result<Exact, Error> {
    let Some(times) = exponent.value.to_i32().filter(|_| exponent.value.is_integer()) else {
        let approximate = base.value.to_f64().zip(exponent.value.to_f64()).map(|(a, b)| a.powf(b));
        let number = approximate.and_then(|float| Exact::parse(&format!("{float:?}")));
        return number.ok_or_else(|| invalid("the power is not a real number of a usable size"));
    };
    if base.value.digits() * u64::from(times.unsigned_abs()) > 100 * json::MAX_NUMBER_SIZE as u64 {
        return Err(too_many_digits());
    }
    let (digits, scale) = base.value.as_bigint_and_exponent();
    let mut value =
        BigDecimal::new(digits.pow(times.unsigned_abs()), scale * i64::from(times.unsigned_abs()));
    // Compound interest would otherwise have thousands of decimals.
    if value.fractional_digit_count() > 2 * QUOTIENT_DIGITS as i64 {
        value = rounded(&value);
    }
    let raised = result_of(value, base, exponent);
    if times < 0 { quotient(&Exact::integer(1.into()), &raised) } else { Ok(raised) }
}

fn quotient(a: &Exact, b: &Exact) -> Result<Exact, Error> {
    check_divisor(b)?;
    let value = (&a.value / &b.value).normalized();
    let value = if &value * &b.value == a.value { value } else { rounded(&value) };
    Ok(Exact::decimal(value.with_scale(value.fractional_digit_count().max(a.scale() - b.scale()))))
}

/// Keeps every digit before the point, however many there are.
fn rounded(value: &BigDecimal) -> BigDecimal {
    let before_the_point = u64::try_from(value.digits() as i64 - value.fractional_digit_count()).unwrap_or(0);
    value.with_prec(QUOTIENT_DIGITS.max(before_the_point + QUOTIENT_DIGITS / 2))
}

/// As in Python, the remainder has the sign of the divisor.
fn floor_and_remainder(a: &Exact, b: &Exact) -> Result<(BigDecimal, BigDecimal), Error> {
    check_divisor(b)?;
    let scale = a.scale().max(b.scale());
    let [a, b] = [a, b].map(|number| number.value.with_scale(scale).into_bigint_and_exponent().0);
    let (mut whole, mut rest) = (&a / &b, &a % &b);
    if !rest.is_zero() && rest.is_negative() != b.is_negative() {
        whole -= 1;
        rest += b;
    }
    Ok((whole.into(), BigDecimal::new(rest, scale)))
}

fn check_divisor(divisor: &Exact) -> Result<(), Error> {
    if divisor.value.is_zero() { Err(invalid("division by zero")) } else { Ok(()) }
}
