//! Decides whether two values are equal.

use bigdecimal::BigDecimal;
use serde_json::{Number, Value};

/// The kind of data in a column, inferred from its values on both sides.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    /// Booleans, or only 0 and 1, which is how SQLite stores booleans.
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

    /// Returns a canonical form, which is equal for all values that count as the same key.
    pub fn key(self, value: &Value) -> Option<String> {
        let number = decimal(value).filter(|_| self != Self::Text);
        let spelled = number.map_or_else(|| text(value), |number| number.normalized().to_plain_string());
        (!value.is_null()).then_some(spelled)
    }

    /// Compares two values. A text is read as a number only if the other value is a number. The tolerance is
    /// inclusive.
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

/// Reads a value as a decimal. A text with a leading zero, such as `007`, is a code and not a number.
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
