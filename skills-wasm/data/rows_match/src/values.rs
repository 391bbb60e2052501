//! When two values are the same.

use bigdecimal::BigDecimal;
use serde_json::{Number, Value};

/// What a column holds, going by its values on both sides.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    /// Booleans, or nothing but 0 and 1, which is how SQLite keeps them.
    Flag,
    /// At least one value is a number.
    Number,
}

#[derive(PartialEq)]
pub enum Likeness {
    Equal,
    WithinTolerance,
    Different,
}

impl Kind {
    pub fn of<'a>(values: impl Iterator<Item = &'a Value>) -> Self {
        let (mut has_number, mut has_only_bits) = (false, true);
        for value in values {
            match value {
                Value::Bool(_) => return Self::Flag,
                Value::Number(number) => {
                    has_number = true;
                    has_only_bits &= matches!(number.as_str(), "0" | "1");
                }
                Value::String(text) => has_only_bits &= matches!(text.as_str(), "0" | "1"),
                _ => {}
            }
        }
        match (has_number, has_only_bits) {
            (false, _) => Self::Text,
            (true, true) => Self::Flag,
            (true, false) => Self::Number,
        }
    }

    /// The same for all the values that pair as a key.
    pub fn key(self, value: &Value) -> Option<String> {
        let number = decimal(value).filter(|_| self != Self::Text);
        let spelled = number.map_or_else(|| text(value), |number| number.normalized().to_plain_string());
        (!value.is_null()).then_some(spelled)
    }

    /// A text is read as a number only against a number. Numbers may differ by the tolerance itself, and no more.
    pub fn compare(self, one: &Value, other: &Value, tolerance: &BigDecimal) -> Likeness {
        if one == other {
            return Likeness::Equal;
        }
        match decimal(one).zip(decimal(other)).filter(|_| !(one.is_string() && other.is_string())) {
            Some((one, other)) if one == other => Likeness::Equal,
            Some((one, other)) if self == Self::Number && (&one - &other).abs() <= *tolerance => {
                Likeness::WithinTolerance
            }
            _ => Likeness::Different,
        }
    }
}

/// A text with a leading zero, such as `007`, is a code.
pub fn decimal(value: &Value) -> Option<BigDecimal> {
    match value {
        Value::Bool(flag) => Some(u8::from(*flag).into()),
        Value::Number(number) => number.as_str().parse().ok(),
        Value::String(text) if text.len() <= 100 && !text.contains(['e', 'E']) => {
            text.parse::<Number>().ok()?.as_str().parse().ok()
        }
        _ => None,
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
