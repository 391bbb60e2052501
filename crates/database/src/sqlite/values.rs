//! Decides which values may be used where, and converts them between JSON and SQLite without loss.

use rusqlite::types::{Value as Sql, ValueRef};
use serde_json::{Number, Value};
use skillet_skill::{json::digits, limits};

use super::schema::DeclaredType;
use crate::{QueryError, Result};

const NOT_A_NUMBER: &str = "is a text that is no number, but is used as one";
const TEXT_AS_NUMBER: &str = "is a text, but is used as a number; convert it with cast(… as numeric)";
const NUMBER_AS_TEXT: &str =
    "is compared with a text; convert the text with cast(… as numeric), or compare two texts";
const TOO_LONG: &str = "has more digits than SQLite's numbers hold; keep it in a column of text, or round it with cast(… as real)";
const STARTS_AS_HEX: &str = "starts with \\x, but does not go on in hexadecimal";
const NUMBER_IN_TEXT: &str = "is a number in a text, and is ordered against a value of unknown type; pass a number, or write cast($N as text)";
const LIST_AS_VALUE: &str = "is a list, but is used as one value; write `in (select value from json_each($N))` for its items, or json($N) for its JSON";
const OBJECT_AS_VALUE: &str =
    "is an object, but is used as one value; write `$N ->> 'NAME'` for a field, or json($N) for its JSON";

/// The type of value that an expression produces.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A column or a cast. In a comparison, SQLite converts the other side to its type if it can.
    Column(DeclaredType),
    Number,
    Text,
    /// A date or a time, which SQLite writes as text.
    Time,
    Unknown,
}

/// Where a value is used. A comparison holds what is known of its other side.
#[derive(Clone, Copy)]
pub(super) enum Place<Side = Kind> {
    Equated(Side),
    Ordered(Side),
    Arithmetic,
    Stored(DeclaredType),
    Cast(DeclaredType),
    /// The value is returned, read as JSON or tested for null, which suits any value.
    AnyValue,
    Other,
}

/// What is wrong with an operand, as the rest of a sentence about it.
type TypeError = &'static str;

impl Kind {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::Text,
            _ => Self::Unknown,
        }
    }

    /// Returns the kind of a value that may have either of two kinds.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Column(one), Self::Column(other)) if one.is_number() && other.is_number() => {
                Self::Column(DeclaredType::Decimal)
            }
            _ if self.is_number() && other.is_number() => Self::Number,
            _ => Self::Unknown,
        }
    }

    /// The kind of a function's result that is one of its arguments.
    pub fn computed(self) -> Self {
        match self {
            Self::Column(DeclaredType::Text) => Self::Text,
            Self::Column(declared) if declared.is_number() => Self::Number,
            Self::Column(_) => Self::Unknown,
            other => other,
        }
    }

    fn is_number(self) -> bool {
        self.computed() == Self::Number
    }

    fn is_text(self) -> bool {
        matches!(self.computed(), Self::Text | Self::Time)
    }
}

impl Place {
    fn compared_with(self) -> Kind {
        match self {
            Self::Equated(kind) | Self::Ordered(kind) => kind,
            _ => Kind::Unknown,
        }
    }

    fn needs_number(self) -> bool {
        match self {
            Self::Arithmetic => true,
            Self::Stored(declared) | Self::Cast(declared) => declared.is_number(),
            _ => self.compared_with().is_number(),
        }
    }
}

/// Checks a column or an expression.
pub(super) fn check_kind(kind: Kind, place: Place) -> Result<(), TypeError> {
    let is_used_as_number = match place {
        // Functions such as `strftime` and `substr` are commonly used to cut a number out of a text.
        Place::Arithmetic => matches!(kind, Kind::Time | Kind::Column(DeclaredType::Text)),
        _ if kind == Kind::Time => place.compared_with().is_number(),
        _ => kind.is_text() && place.compared_with() == Kind::Number,
    };
    if is_used_as_number { Err(TEXT_AS_NUMBER) } else { Ok(()) }
}

/// Checks a text in the statement.
pub(super) fn check_text(text: &str, place: Place) -> Result<(), TypeError> {
    if place.needs_number() {
        text_as_number(text, place)?;
    }
    check_kind(Kind::Text, place)
}

/// Checks a number in the statement.
pub(super) fn check_number(written: &str, place: Place) -> Result<(), TypeError> {
    let is_plain = written.parse::<i64>().is_ok_and(|whole| whole.to_string() == written);
    match place {
        Place::Equated(Kind::Column(DeclaredType::Text)) if is_plain => Ok(()),
        _ if place.compared_with().is_text() => Err(NUMBER_AS_TEXT),
        Place::Cast(_) => Ok(()),
        _ if written.bytes().all(|byte| byte.is_ascii_digit()) && exact(written).is_none() => Err(TOO_LONG),
        _ => Ok(()),
    }
}

/// Converts a parameter to the one SQLite value that suits every place where it is used.
pub(super) fn bind(number: usize, value: &Value, places: &[Place]) -> Result<Sql> {
    let mut needed = None;
    for place in if places.is_empty() { &[Place::Other] } else { places } {
        let form = form(value, *place).map_err(|why| {
            QueryError::BadValue(format!("${number} {}", why.replace("$N", &format!("${number}"))))
        })?;
        if needed.is_some() && form.is_some() && needed != form {
            let why = format!("${number} is used as two types; pass it once for each");
            return Err(QueryError::Refused(why));
        }
        needed = form.or(needed);
    }
    Ok(needed.unwrap_or_else(|| match value {
        Value::Null => Sql::Null,
        Value::Bool(flag) => Sql::Integer((*flag).into()),
        Value::Number(number) => exact(number.as_str()).unwrap_or_else(|| Sql::Text(number.to_string())),
        Value::String(text) => Sql::Text(text.clone()),
        other => Sql::Text(other.to_string()),
    }))
}

/// The form that a parameter needs in one place, if it needs any.
fn form(value: &Value, place: Place) -> Result<Option<Sql>, TypeError> {
    use DeclaredType::{Blob, Json, Text, Untyped};
    let is_blob = matches!(place, Place::Stored(Blob)) || place.compared_with() == Kind::Column(Blob);
    match (value, place) {
        (Value::Null, _) | (_, Place::AnyValue) => Ok(None),
        (Value::String(text), _) if is_blob => {
            let bytes = text.strip_prefix("\\x").map(hex::decode).transpose().map_err(|_| STARTS_AS_HEX)?;
            Ok(bytes.map(Sql::Blob))
        }
        (Value::String(text), _) if place.needs_number() => {
            let number = text_as_number(text, place)?;
            // In every other place SQLite converts the text itself, so it can stay text for the parameter's other
            // uses.
            Ok(number.filter(|_| place.compared_with() == Kind::Number))
        }
        (Value::String(text), Place::Ordered(Kind::Unknown | Kind::Column(Untyped))) if is_finite(text) => {
            Err(NUMBER_IN_TEXT)
        }
        (Value::String(text), _) => Ok(Some(Sql::Text(text.clone()))),
        (_, Place::Stored(Text) | Place::Cast(Text)) => Ok(Some(Sql::Text(value.to_string()))),
        (Value::Bool(_), _) if place.compared_with().is_text() => {
            Err("is true or false, but is compared with a text")
        }
        (Value::Bool(_), _) => Ok(None),
        (Value::Number(number), _) => number_form(number.as_str(), place),
        (_, Place::Stored(declared)) if !declared.is_number() => Ok(None),
        (_, Place::Equated(Kind::Column(Json)) | Place::Cast(Blob | Untyped)) => Ok(None),
        (Value::Array(_), _) => Err(LIST_AS_VALUE),
        (_, _) => Err(OBJECT_AS_VALUE),
    }
}

fn number_form(written: &str, place: Place) -> Result<Option<Sql>, TypeError> {
    use DeclaredType::{Decimal, Real, Text, Untyped};
    let is_whole = !written.contains(['.', 'e', 'E']);
    match (exact(written), place) {
        // A whole number has one spelling, so it can be looked up in a column of text.
        (_, Place::Equated(Kind::Column(Text))) if is_whole => Ok(None),
        (_, Place::Equated(Kind::Text)) if is_whole => Ok(Some(Sql::Text(written.into()))),
        _ if place.compared_with().is_text() => Err(NUMBER_AS_TEXT),
        (Some(Sql::Integer(_)), Place::Stored(Real)) if as_real(written).is_none() => Err(TOO_LONG),
        (Some(number), _) if place.compared_with() == Kind::Number => Ok(Some(number)),
        (Some(_), _) => Ok(None),
        (None, Place::Cast(Real | Decimal)) if is_finite(written) => Ok(None),
        (None, Place::Stored(Untyped) | Place::Equated(Kind::Column(Untyped))) => Ok(None),
        (None, _) => Err(TOO_LONG),
    }
}

fn text_as_number(text: &str, place: Place) -> Result<Option<Sql>, TypeError> {
    let written = text.trim_ascii();
    if !is_finite(written) {
        return Err(NOT_A_NUMBER);
    }
    number_form(written.strip_prefix('+').unwrap_or(written), place)
}

fn is_finite(written: &str) -> bool {
    written.parse().is_ok_and(f64::is_finite)
}

/// SQLite has 64-bit integers and floating point, and no decimal type.
fn exact(written: &str) -> Option<Sql> {
    written.parse().ok().map(Sql::Integer).or_else(|| as_real(written).map(Sql::Real))
}

/// Whether SQLite would lose digits of a number in the statement.
pub(super) fn would_round(written: &str) -> bool {
    is_finite(written) && exact(written).is_none()
}

fn as_real(written: &str) -> Option<f64> {
    written.parse().ok().filter(|real: &f64| real.is_finite() && digits(&real.to_string()) == digits(written))
}

/// Writes a value as PostgreSQL writes it in JSON.
pub(super) fn cell(column: &str, value: ValueRef) -> Result<Value> {
    Ok(match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(whole) => whole.into(),
        ValueRef::Real(real) => match Number::from_f64(real) {
            Some(number) => number.into(),
            None => if real > 0.0 { "Infinity" } else { "-Infinity" }.into(),
        },
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) if bytes.len() > limits::OUTPUT_BYTES => {
            return Err(QueryError::TooLarge);
        }
        ValueRef::Text(text) => str::from_utf8(text).map(Value::from).map_err(|_| {
            QueryError::Refused(format!(
                "the column `{column}` holds a text that is not UTF-8; to read its bytes, cast it as blob"
            ))
        })?,
        ValueRef::Blob(bytes) => format!("\\x{}", hex::encode(bytes)).into(),
    })
}
