//! How values become text in a template. A null or absent value has no text, and a number keeps its digits.

use std::io;

use minijinja::{AutoEscape, Error, Output, State, Value, filters, value::Kwargs};
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

use super::{
    built_in::{STRICT_BUILT_IN, invalid},
    data::{at_path, to_json},
    number::{self, kind},
};

pub(super) fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    if matches!(state.auto_escape(), AutoEscape::Json) && !value.is_safe() {
        return Ok(write!(out, "{}", to_json(value)?)?);
    }
    require_text(value)?;
    minijinja::escape_formatter(out, state, value)
}

pub(super) fn require_text(value: &Value) -> Result<(), Error> {
    // An `if` with no `else` gives an absent value that is meant to print nothing. Only MiniJinja can tell that value
    // from other absent ones.
    if value.is_none()
        || (value.is_undefined() && STRICT_BUILT_IN.empty_state().format(value.clone()).is_err())
    {
        let fix = "test for it first, or add `| default(\"…\", true)`";
        return Err(invalid(format!("{} cannot be put in a text; {fix}", kind(value))));
    }
    Ok(())
}

pub(super) fn concatenate(state: &mut State, left: &Value, right: &Value) -> Result<Value, Error> {
    require_text(left)?;
    require_text(right)?;
    if matches!(state.auto_escape(), AutoEscape::Html) && (left.is_safe() || right.is_safe()) {
        let (left, right) = (filters::escape(state, left)?, filters::escape(state, right)?);
        return Ok(Value::from_safe_string(format!("{left}{right}")));
    }
    Ok(format!("{left}{right}").into())
}

pub(super) fn join(
    state: &mut State,
    items: &Value,
    separator: Option<Value>,
    attribute: Option<&str>,
    named: Kwargs,
) -> Result<Value, Error> {
    let separator = separator.or(named.get("d")?);
    let attribute = attribute.or(named.get("attribute")?);
    named.assert_all_used()?;
    let part = |item: Value| {
        let part = attribute.map_or_else(|| item.clone(), |path| at_path(&item, path));
        require_text(&part).map(|()| part)
    };
    let parts = items.try_iter()?.map(part).collect::<Result<Value, _>>()?;
    Value::from_function(filters::join).call(state, &[parts, separator.unwrap_or("".into())])
}

/// Turns a text into one line with no markup, for a sentence or a table's cell. A null gives an empty text.
pub(super) fn markdown(value: Value) -> Result<Value, Error> {
    if number::is_number(&value) {
        return Ok(value);
    }
    let text =
        if value.is_none() { String::new() } else { require_text(&value).map(|()| value.to_string())? };
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if "\\`*_[]<>|~&#".contains(c) {
            escaped.push('\\');
        }
        escaped.push(if c.is_control() { ' ' } else { c });
    }
    Ok(escaped.into())
}

/// As in Jinja2, the result is safe inside HTML too.
pub(super) fn tojson(value: &Value, indent: Option<Value>, named: Kwargs) -> Result<Value, Error> {
    fn write(json: &serde_json::Value, formatter: impl Formatter) -> Result<String, Error> {
        let mut text = Vec::new();
        json.serialize(&mut Serializer::with_formatter(&mut text, formatter))
            .map_err(|error| invalid(error.to_string()))?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
    let indent = match indent.or(named.get("indent")?) {
        Some(width) if width.is_integer() => Some(usize::try_from(width)?),
        flag => flag.filter(Value::is_true).map(|_| 2),
    };
    named.assert_all_used()?;
    let json = to_json(value)?;
    let text = match indent {
        Some(width) => write(&json, PrettyFormatter::with_indent(" ".repeat(width).as_bytes()))?,
        None => write(&json, Spaced)?,
    };
    let escaped = "<>&'".chars().fold(text, |text, c| text.replace(c, &format!("\\u{:04x}", u32::from(c))));
    Ok(Value::from_safe_string(escaped))
}

/// One line of JSON, with a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + io::Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        if first { Ok(()) } else { out.write_all(b", ") }
    }

    fn begin_object_key<W: ?Sized + io::Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
