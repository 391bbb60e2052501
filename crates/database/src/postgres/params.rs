//! Gives each parameter the type that its value would have as a literal, where the server would guess wrong.

use std::{collections::HashMap, error::Error as StdError, fmt::Write, sync::LazyLock};

use bytes::BytesMut;
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;
use tokio_postgres::{
    Client, Statement,
    error::SqlState,
    types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked},
};

use super::errors::{error_message, has_state, not_prepared};
use crate::{Query, QueryError, Result};

#[derive(Debug)]
pub(super) enum Param<'a> {
    /// The value is sent as text, which the server reads as it reads a quoted literal.
    Text(&'a Value),
    /// A value in the server's own binary form, which is only ever sent back to it.
    Binary(&'a [u8]),
}

/// Prepares the statement. The server infers each parameter's type, and where it infers text, it would read a list
/// as the text `[1,2]` and sort 9 after 10. Such a value gets its own type, so that the server converts it or
/// refuses the statement.
pub(super) async fn prepare(client: &Client, query: &Query) -> Result<Statement> {
    let inferred = client.prepare(&query.sql).await.map_err(not_prepared)?;
    if inferred.params().len() != query.params.len() {
        return Err(QueryError::wrong_count(inferred.params().len(), query.params.len()));
    }
    let mut types = inferred.params().to_vec();
    let equated = LazyLock::new(|| only_equated(&query.sql));
    let mut retyped = Vec::new();
    for (number, (value, type_)) in (1..).zip(query.params.iter().zip(&mut types)) {
        let Some(own) = own_type(value, type_) else { continue };
        // A whole number has one spelling, so it can be looked up in a column of text.
        let is_whole = value.as_number().is_some_and(|number| !number.as_str().contains(['.', 'e', 'E']));
        if !(is_whole && equated.get(&number) == Some(&true)) {
            *type_ = own;
            retyped.push((number, value));
        }
    }
    if retyped.is_empty() {
        return Ok(inferred);
    }
    let mismatch = [SqlState::UNDEFINED_FUNCTION, SqlState::DATATYPE_MISMATCH, SqlState::CANNOT_COERCE];
    client.prepare_typed(&query.sql, &types).await.map_err(|error| {
        if !has_state(&error, &mismatch) {
            return not_prepared(error);
        }
        let remedy = match retyped.iter().find(|(_, value)| value.is_array()) {
            Some((n, _)) => {
                format!("${n} is a list: write `= any(${n})` or `<> all(${n})` in place of `in` or `not in`")
            }
            None => "A parameter that is not a text is used as one: cast one side, or pass a text".into(),
        };
        QueryError::Refused(format!("{}. {remedy}", error_message(&error)))
    })
}

fn own_type(value: &Value, inferred: &Type) -> Option<Type> {
    let inferred = base(inferred);
    let is_text = matches!(inferred.name(), "text" | "varchar" | "bpchar" | "name" | "citext" | "bytea");
    // pgvector writes its types as JSON lists.
    let is_list =
        matches!(inferred.kind(), Kind::Array(_)) || matches!(inferred.name(), "vector" | "halfvec");
    match value {
        Value::Bool(_) if is_text => Some(Type::BOOL),
        Value::Number(number) if is_text => Some(match number.as_i64() {
            Some(whole) if i32::try_from(whole).is_ok() => Type::INT4,
            Some(_) => Type::INT8,
            None => Type::NUMERIC,
        }),
        Value::Array(_) if is_list => None,
        Value::Array(_) | Value::Object(_) if !is_json(inferred) => Some(Type::JSON),
        _ => None,
    }
}

/// For each parameter, whether it stands only after `=` or `<>`, or in a list of parameters after `in`. A `$1`
/// inside a text or comment counts as a use too, which can only make the check stricter.
fn only_equated(sql: &str) -> HashMap<usize, bool> {
    static USE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(?<equated>(?:<>|[^<>]=)\s*\$\d+|\bin\s*\([\s,$\d]+\))|\$\d+").expect("it is valid")
    });
    let mut equated = HashMap::new();
    for found in USE.captures_iter(sql) {
        let digits =
            found[0].split('$').skip(1).filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        for number in digits.flat_map(str::parse) {
            *equated.entry(number).or_insert(true) &= found.name("equated").is_some();
        }
    }
    equated
}

fn base(type_: &Type) -> &Type {
    match type_.kind() {
        Kind::Domain(inner) => base(inner),
        _ => type_,
    }
}

fn is_json(type_: &Type) -> bool {
    [Type::JSON, Type::JSONB].contains(base(type_))
}

impl ToSql for Param<'_> {
    fn to_sql(&self, wanted: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn StdError + Sync + Send>> {
        match (self, base(wanted).kind()) {
            (Self::Binary(bytes), _) => out.extend_from_slice(bytes),
            (Self::Text(Value::Null), _) => return Ok(IsNull::Yes),
            (Self::Text(Value::String(text)), _) => out.write_str(text)?,
            (Self::Text(Value::Array(items)), Kind::Array(item)) => {
                out.write_str(&array(items, is_json(item)))?
            }
            (Self::Text(other), _) => write!(out, "{other}")?,
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        if matches!(self, Self::Text(_)) { Format::Text } else { Format::Binary }
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Param<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn StdError + Sync + Send>> {
        Ok(Self::Binary(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// A list in a list is another dimension, unless the items are JSON.
fn array(items: &[Value], of_json: bool) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let items = items.iter().map(|item| match item {
        Value::Null => "NULL".into(),
        Value::Array(items) if !of_json => array(items, false),
        Value::String(text) => quoted(text),
        other => quoted(&other.to_string()),
    });
    format!("{{{}}}", items.format(","))
}
