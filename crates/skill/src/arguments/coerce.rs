//! Converts a number or a text to the type that its schema wants, where only one reading is possible.

use itertools::Itertools;
use serde_json::{Number, Value};

use super::lenient;
use crate::{json::is_modest, schema::Shape};

/// Gives `None` if the value needs no change, or has no single reading that fits.
pub(super) fn coerce(value: &Value, shape: &Shape) -> Option<Value> {
    match value {
        // 3.0 passes the schema, but not a guest's integer parser.
        Value::Number(number) if shape.takes("integer") && !shape.takes("number") => {
            let is_plain = number.as_str().trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
            if is_plain { None } else { as_integer(number).map(Value::Number) }
        }
        _ if shape.admits(value) => None,
        // As text, 1e3 could be "1e3" or "1000".
        Value::Number(number) if number.as_str().contains(['e', 'E']) => None,
        Value::Number(number) if !shape.wants("integer") => {
            Some(Value::from(number.as_str())).filter(|text| shape.admits(text))
        }
        Value::String(text) => {
            let text = text.trim();
            option(text, shape).or_else(|| converted(text, shape).filter(|value| shape.admits(value)))
        }
        _ => None,
    }
}

/// Whether `read` is an integer too long for floating point, whose last zeros `sent` wrote as an exponent. That is how
/// a 64-bit id looks once a program or a spreadsheet has rounded it, and it would then name another record.
pub(super) fn may_be_rounded(sent: &Value, read: &Value) -> bool {
    let digits = read.as_number().map_or("", Number::as_str).trim_start_matches('-');
    let is_long = digits.len() >= 16 && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_long && digits.ends_with('0') && sent.to_string().contains(['e', 'E'])
}

/// Whether a model would send this for a value that it does not have.
pub(super) fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| matches!(text.trim(), "" | "null"))
}

fn converted(text: &str, shape: &Shape) -> Option<Value> {
    let is_any_of = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_any_of(&["", "null", "none", "nil", "undefined"]) {
        return None;
    }
    if is_any_of(&["true", "false"]) && shape.wants("boolean") {
        return Some(is_any_of(&["true"]).into());
    }
    // One word can only be a list of one; text with a separator could be several.
    if text.chars().all(|c| c.is_alphabetic() || c == '_') {
        return Some(vec![text].into());
    }
    if text.starts_with(['[', '(', '{', '`', '"']) {
        let parsed = lenient::parse(text, &mut Vec::new()).ok();
        return parsed.filter(|value| value.is_array() || value.is_object());
    }
    let number: Number = text.parse().ok().filter(|_| is_modest(text))?;
    // In much of the world, 1.000 is a thousand.
    let may_be_thousands = text.split_once('.').is_some_and(|(whole, fraction)| {
        (1..=3).contains(&whole.trim_start_matches(['-', '0']).len()) && fraction == "000"
    });
    match as_integer(&number) {
        _ if shape.takes("number") => Some(number.into()),
        Some(_) if may_be_thousands => None,
        Some(integer) => Some(integer.into()),
        None => (!shape.takes("integer")).then(|| number.into()),
    }
}

/// Shifts the decimal point by the exponent, working on the digits themselves so that nothing is rounded.
fn as_integer(number: &Number) -> Option<Number> {
    let written = Some(number.as_str()).filter(|written| is_modest(written))?;
    let (mantissa, exponent) = written.split_once(['e', 'E']).unwrap_or((written, "0"));
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let point = whole.len().saturating_add_signed(exponent.parse().ok()?);
    let digits = format!("{:0<point$}", [whole, fraction].concat());
    let (whole, fraction) = digits.split_at(point);
    let integer = match whole.trim_start_matches('0') {
        "" => "0".into(),
        significant => [sign, significant].concat(),
    };
    fraction.bytes().all(|digit| digit == b'0').then(|| integer.parse().ok())?
}

/// Finds the only option that equals `text`, or that differs from it only in letter case that carries no meaning.
fn option(text: &str, shape: &Shape) -> Option<Value> {
    let options = || shape.options().filter_map(Value::as_str);
    if options().any(|option| option == text) {
        return Some(text.into());
    }
    let lower = text.to_lowercase();
    let only = options().filter(|option| option.to_lowercase() == lower).all_equal_value().ok()?;
    let is_separator = |c: char| !c.is_alphabetic();
    let mut words = text.split(is_separator).zip(only.split(is_separator));
    words.all(|(typed, listed)| typed == listed || is_same_word(typed, listed)).then(|| only.into())
}

/// Whether two spellings that differ only in case are the same word. In a unit symbol, case tells `1M` from `1m`, `MW`
/// from `mW` and `Mb` from `MB`.
fn is_same_word(one: &str, other: &str) -> bool {
    let is_lower = |word: &str| !word.contains(char::is_uppercase);
    let is_plain =
        |word: &str| !word.contains(char::is_lowercase) || !word.chars().skip(1).any(char::is_uppercase);
    match one.chars().count() {
        0 | 1 => false,
        // These are the letters of milli and mega, minute and month, bit and byte.
        2 if one.contains(['m', 'M', 'b', 'B']) || !(is_lower(one) || is_lower(other)) => false,
        2..=5 => is_plain(one) && is_plain(other),
        _ => true,
    }
}
