//! The keywords that check a value without a subschema.

use itertools::Itertools;
use serde_json::{Map, Number, Value};
use skillet_skill::{json, usable_pattern};

use super::parts::{Parts, flag};

/// Skillet checks these formats. Any other is only mentioned in the description, as `time` is, by which most APIs
/// mean a time with no offset.
pub(super) const FORMATS: [&str; 10] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uri-reference", "uuid"];
const COUNTS: [(&str, &str, &str); 3] = [
    ("string", "minLength", "maxLength"),
    ("array", "minItems", "maxItems"),
    ("object", "minProperties", "maxProperties"),
];
/// A longer list is left to the server.
const MAX_OPTIONS: usize = 1000;
const MAX_PATTERN_BYTES: usize = 2000;

pub(super) fn assertions(parts: &Parts) -> Map<String, Value> {
    let types = parts.types();
    let may_be = |kind| types.is_empty() || types.contains(&kind);
    let mut schema = type_alone(&types);
    let mut set = |keyword: &str, value: Option<Value>| schema.extend(value.map(|it| (keyword.into(), it)));
    set("enum", options(parts).and_then(|options| typed(options, &types)).map(Into::into));
    if may_be("string") {
        let format = parts.first("format").filter(|format| FORMATS.iter().any(|known| *format == known));
        set("format", format.filter(|format| *format != "date-time" || !describes_a_date(parts)).cloned());
        set("pattern", parts.first("pattern").and_then(Value::as_str).and_then(pattern).map(Into::into));
    }
    if may_be("array") {
        set("uniqueItems", parts.is("uniqueItems").then_some(true.into()));
    }
    let mut ranges = Vec::new();
    if may_be("number") || may_be("integer") {
        let step = parts.each("multipleOf").find_map(number).filter(|step| step.as_f64() > Some(0.0));
        set("multipleOf", step.map(Into::into));
        ranges
            .push([bound(parts, "minimum", "exclusiveMinimum"), bound(parts, "maximum", "exclusiveMaximum")]);
    }
    let count = |keyword| Some((keyword, parts.each(keyword).find_map(number).filter(Number::is_u64)?));
    let counts = COUNTS.into_iter().filter(|(kind, ..)| may_be(kind));
    ranges.extend(counts.map(|(_, least, most)| [count(least), count(most)]));
    for range in ranges {
        if !matches!(&range, [Some((_, least)), Some((_, most))] if least.as_f64() > most.as_f64()) {
            range.into_iter().flatten().for_each(|(keyword, bound)| set(keyword, Some(bound.into())));
        }
    }
    schema
}

pub(super) fn type_alone(types: &[&str]) -> Map<String, Value> {
    let written = match types {
        [] => None,
        [only] => Some(Value::from(*only)),
        several => Some(several.into()),
    };
    written.into_iter().map(|types| ("type".into(), types)).collect()
}

/// The only values that are allowed, from `const`, `enum` or a union of constants.
pub(super) fn options<'a>(parts: &Parts<'a>) -> Option<Vec<&'a Value>> {
    let listed = || parts.each("enum").find_map(Value::as_array).map(|all| all.iter().collect());
    let united = || parts.unions().into_iter().find_map(constants);
    let options: Vec<&Value> = parts.first("const").map(|only| vec![only]).or_else(listed).or_else(united)?;
    (1..=MAX_OPTIONS).contains(&options.len()).then_some(options)
}

/// The value of each branch, if each has only one.
pub(super) fn constants(branches: &[Value]) -> Option<Vec<&Value>> {
    branches
        .iter()
        .map(|branch| branch.get("const").or(json::items(&branch["enum"]).exactly_one().ok()))
        .collect()
}

pub(super) fn pattern(written: &str) -> Option<String> {
    // Some generators write a pattern between slashes, as JavaScript's source does.
    let inside = written.strip_prefix("/^").and_then(|rest| rest.rsplit_once("$/"));
    match inside {
        _ if written.len() > MAX_PATTERN_BYTES => None,
        Some((inside, "")) => usable_pattern(&format!("^{inside}$")),
        Some(_) => None,
        None => usable_pattern(written),
    }
}

/// Generators give the format `date-time` to values that are documented, and accepted, as a date alone.
fn describes_a_date(parts: &Parts) -> bool {
    parts.each("description").filter_map(Value::as_str).any(|text| {
        let start = text[..text.floor_char_boundary(1000)].to_lowercase();
        start.contains("yyyy-mm-dd") && !start.contains("hh:mm")
    })
}

/// Respells each option in the declared type. It gives `None` if the options contradict that type.
fn typed(options: Vec<&Value>, types: &[&str]) -> Option<Vec<Value>> {
    let takes = |kind| types.is_empty() || types.contains(&kind);
    let takes_numbers = takes("number") || takes("integer");
    let respelt = |option: &Value| match option {
        Value::Null => Some(Value::Null),
        Value::String(_) if takes("string") => Some(option.clone()),
        Value::Bool(_) | Value::String(_) if takes("boolean") && flag(option).is_some() => {
            flag(option).map(Into::into)
        }
        Value::Number(_) | Value::String(_) if takes_numbers => number(option).map(Into::into),
        // YAML has read an unquoted 1.10 as 1.1, so the option's spelling is lost.
        Value::Number(number) if !number.is_i64() => None,
        Value::Bool(_) | Value::Number(_) if takes("string") => Some(option.to_string().into()),
        _ => None,
    };
    let null = types.contains(&"null").then_some(&Value::Null);
    let options: Vec<Value> = options.into_iter().chain(null).map(respelt).collect::<Option<_>>()?;
    Some(options.into_iter().unique_by(Value::to_string).collect())
}

/// Older drafts write an exclusive bound as the inclusive one and a flag.
fn bound(parts: &Parts, inclusive: &'static str, exclusive: &'static str) -> Option<(&'static str, Number)> {
    let flagged = if parts.is(exclusive) { exclusive } else { inclusive };
    let own = parts.each(exclusive).find_map(number).map(|bound| (exclusive, bound));
    own.or_else(|| Some((flagged, parts.each(inclusive).find_map(number)?)))
}

/// Reads a number, which documents also write as text.
fn number(value: &Value) -> Option<Number> {
    let written = value.as_number().map(Number::as_str).or(value.as_str()).filter(|it| it.len() <= 40)?;
    let whole = written.trim().strip_suffix(".0").unwrap_or(written.trim());
    whole.parse().ok().filter(|number: &Number| number.as_f64().is_some_and(|it| it == 0.0 || it.is_normal()))
}
