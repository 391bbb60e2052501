//! The filter `format`. MiniJinja does each conversion, except that `%f` and `%d` keep a number's exact digits.

use std::sync::LazyLock;

use bigdecimal::{RoundingMode, Signed, ToPrimitive};
use minijinja::{
    Error, State, Value, filters,
    value::{Rest, ValueKind, ValueOrKwargs},
};
use regex::{Captures, Regex};

use super::{
    built_in::invalid,
    number::{self, Exact},
    text::require_text,
};

static CONVERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)%(?:\((?<key>[^)]*)\))?(?<flags>[-+ #0]*)(?<width>[0-9]*)(?:\.(?<precision>[0-9]*))?[hlL]?(?<type>.)")
        .expect("the pattern is valid")
});

pub(super) fn format(
    state: &mut State,
    pattern: &Value,
    values: Rest<ValueOrKwargs>,
) -> Result<Value, Error> {
    let source = pattern.as_str().ok_or_else(|| invalid("the format is not text"))?;
    let values = values.into_values();
    // If the pattern is marked safe, MiniJinja escapes the values that go into it.
    let like_pattern =
        |text: String| if pattern.is_safe() { Value::from_safe_string(text) } else { text.into() };
    let mut text = String::new();
    let mut end = 0;
    let mut unused = values.iter();
    for conversion in CONVERSION.captures_iter(source) {
        let whole = conversion.get_match();
        text.push_str(&source[end..whole.start()]);
        end = whole.end();
        if &conversion["type"] == "%" {
            text.push('%');
            continue;
        }
        let value = match conversion.name("key") {
            Some(key) => values.first().map(|map| map.get_attr(key.as_str())).transpose()?,
            None => unused.next().cloned(),
        };
        let value = value.ok_or_else(|| invalid("the format has more conversions than there are values"))?;
        require_text(&value)?;
        let (simpler, value) = simplify(&conversion, value)?;
        let formatted = Value::from_function(filters::format).call(state, &[like_pattern(simpler), value])?;
        text.push_str(&formatted.to_string());
    }
    Ok(like_pattern(text + &source[end..]))
}

/// Gives a conversion and a value that MiniJinja can format with no loss.
fn simplify(conversion: &Captures, value: Value) -> Result<(String, Value), Error> {
    let (flags, width, letter) = (&conversion["flags"], &conversion["width"], &conversion["type"]);
    let precision = conversion.name("precision").map(|digits| digits.as_str());
    let point = precision.map(|digits| format!(".{digits}")).unwrap_or_default();
    let unchanged = format!("%{flags}{width}{point}{letter}");
    let Some(number) = Exact::of(&value).filter(|_| number::is_number(&value)) else {
        return Ok((unchanged, value));
    };
    let is_decimal = value.kind() == ValueKind::Plain;
    let rounded = match letter {
        "f" | "F" => {
            let decimals = precision.map_or(Ok(6), |digits| format!("0{digits}").parse::<u8>());
            let decimals = decimals.map_err(|_| invalid("the format asks for too many decimals"))?;
            number.value.with_scale_round(decimals.into(), RoundingMode::HalfEven)
        }
        "d" | "i" if is_decimal => number.value.with_scale_round(0, RoundingMode::Down),
        "e" | "E" | "g" | "G" if is_decimal => return Ok((unchanged, number.value.to_f64().into())),
        _ => return Ok((unchanged, value)),
    };
    let plus = ["+", " "].into_iter().find(|sign| flags.contains(sign)).unwrap_or("");
    let sign = if rounded.is_negative() { "-" } else { plus };
    let left = if flags.contains('-') { "-" } else { "" };
    let zeros =
        if flags.contains('0') && left.is_empty() { width.parse::<u8>().map_or(0, usize::from) } else { 0 };
    let digits = format!("{sign}{:0>1$}", rounded.abs().to_plain_string(), zeros.saturating_sub(sign.len()));
    Ok((format!("%{left}{width}s"), digits.into()))
}
