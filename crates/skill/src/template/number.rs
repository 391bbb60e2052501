//! Numbers in templates. An integer of up to 128 bits is MiniJinja's own, and any other number is a [`Decimal`].

use std::{fmt, sync::Arc};

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};
use minijinja::{
    Error, State, Value,
    value::{Kwargs, Object, ObjectRepr, ValueKind},
};

use super::built_in::invalid;
use crate::json;

/// A number as it was written, so that `19.90` is printed and passed on as `19.90`.
struct Decimal(Box<str>);

/// A number to compute with.
pub(super) struct Exact {
    pub value: BigDecimal,
    /// As in Python, `2` is an integer and `2.0` is not.
    pub is_integer: bool,
}

/// Makes a value from a number in JSON's syntax, keeping its spelling.
pub(super) fn written(digits: &str) -> Value {
    match (digits.parse::<i64>(), digits.parse::<i128>()) {
        (Ok(small), _) => small.into(),
        (_, Ok(large)) => large.into(),
        _ => Value::from_object(Decimal(digits.into())),
    }
}

pub(super) fn is_number(value: &Value) -> bool {
    value.is_number() || value.downcast_object_ref::<Decimal>().is_some()
}

/// The name of the value's type, as a message would say it.
pub(super) fn kind(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::Undefined => "an absent value",
        ValueKind::None => "null",
        ValueKind::Bool => "true or false",
        _ if is_number(value) => "a number",
        ValueKind::String => "text",
        ValueKind::Seq | ValueKind::Iterable => "a list",
        ValueKind::Map => "a map",
        _ => "an object",
    }
}

/// A whole decimal, such as the result of `4 / 2`, can pick an item of a list.
pub(super) fn as_index(key: &Value) -> Value {
    let decimal = key.downcast_object_ref::<Decimal>().and_then(|_| Exact::of(key));
    let whole = decimal.filter(|number| number.value.is_integer()).and_then(|number| number.value.to_i64());
    whole.map_or_else(|| key.clone(), Value::from)
}

impl Exact {
    /// True and false count as 1 and 0, as in Python and SQLite.
    pub fn of(value: &Value) -> Option<Self> {
        match value.kind() {
            ValueKind::Bool => Some(Self::integer(u8::from(value.is_true()).into())),
            _ if value.is_integer()
                && let Some(small) = value.as_i64() =>
            {
                Some(Self::integer(small.into()))
            }
            _ if is_number(value) => Self::parse(&value.to_string()),
            _ => None,
        }
    }

    pub fn require(value: &Value) -> Result<Self, Error> {
        Self::of(value).ok_or_else(|| invalid(format!("{} is not a number", kind(value))))
    }

    pub fn parse(digits: &str) -> Option<Self> {
        let value = digits.parse().ok().filter(|_| json::is_modest(digits))?;
        Some(Self { value, is_integer: !digits.contains(['.', 'e', 'E']) })
    }

    pub fn integer(value: BigDecimal) -> Self {
        Self { value, is_integer: true }
    }

    pub fn decimal(value: BigDecimal) -> Self {
        Self { value, is_integer: false }
    }

    /// The number of digits after the point.
    pub fn scale(&self) -> i64 {
        self.value.fractional_digit_count().max(0)
    }

    pub fn into_value(self) -> Result<Value, Error> {
        let scale = if self.is_integer { 0 } else { self.scale().max(1) };
        let digits = self.value.with_scale(scale).to_plain_string();
        if json::is_modest(&digits) { Ok(written(&digits)) } else { Err(too_many_digits()) }
    }
}

pub(super) fn too_many_digits() -> Error {
    invalid(format!("the result has more than {} digits; round it sooner", json::MAX_NUMBER_SIZE))
}

pub(super) fn abs(value: &Value) -> Result<Value, Error> {
    let number = Exact::require(value)?;
    Exact { value: number.value.abs(), ..number }.into_value()
}

/// Rounds half to even, as Jinja2 does.
pub(super) fn round(
    value: &Value,
    precision: Option<i16>,
    method: Option<&str>,
    named: Kwargs,
) -> Result<Value, Error> {
    let precision = i64::from(precision.or(named.get("precision")?).unwrap_or(0));
    let mode = match method.or(named.get("method")?).unwrap_or("common") {
        "common" => RoundingMode::HalfEven,
        "ceil" => RoundingMode::Ceiling,
        "floor" => RoundingMode::Floor,
        _ => return Err(invalid("the method must be common, ceil or floor")),
    };
    named.assert_all_used()?;
    let number = Exact::require(value)?;
    Exact { value: number.value.with_scale_round(precision.min(number.scale()), mode), ..number }.into_value()
}

pub(super) fn int(
    state: &State,
    value: &Value,
    default: Option<Value>,
    base: Option<u32>,
    named: Kwargs,
) -> Result<Value, Error> {
    if value.as_str().is_some() && (base.is_some() || named.has("base")) {
        return minijinja::filters::int(state, value, default, base, named);
    }
    convert(value, default, &named, |number| {
        Exact::integer(number.value.with_scale_round(0, RoundingMode::Down))
    })
}

/// Despite its name, this filter gives an exact decimal.
pub(super) fn float(value: &Value, default: Option<Value>, named: Kwargs) -> Result<Value, Error> {
    convert(value, default, &named, |number| Exact::decimal(number.value))
}

fn convert(
    value: &Value,
    default: Option<Value>,
    named: &Kwargs,
    to: fn(Exact) -> Exact,
) -> Result<Value, Error> {
    let default = default.or(named.get("default")?);
    named.assert_all_used()?;
    match value.as_str().map_or_else(|| Exact::of(value), |text| Exact::parse(text.trim())) {
        Some(number) => to(number).into_value(),
        None => default.ok_or_else(|| invalid(format!("{} could not be read as a number", kind(value)))),
    }
}

impl Object for Decimal {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !Exact::parse(&self.0).is_some_and(|number| number.value.is_zero())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
