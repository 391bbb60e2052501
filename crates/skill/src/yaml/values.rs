//! The types of value that a key can have. Each [`Parser`] both reads its type and describes it in JSON Schema.

use std::{collections::BTreeMap, ops::RangeInclusive, str::FromStr, time::Duration};

use serde_json::{Map, Value, json};

use crate::{MANIFEST_FILE, Name, SkillRef, json::kind, limits, text::clip};

pub(crate) struct Parser<T> {
    pub(super) schema: Value,
    parse: Box<dyn Fn(Value) -> Result<T, Invalid>>,
}

/// Why a value is invalid, and how to correct it. [`super::Fields`] adds the path of its key.
pub(crate) struct Invalid {
    pub message: String,
    pub fix: String,
}

impl<T: 'static> Parser<T> {
    pub fn new(schema: Value, parse: impl Fn(Value) -> Result<T, Invalid> + 'static) -> Self {
        Self { schema, parse: Box::new(parse) }
    }

    pub fn parse(&self, value: Value) -> Result<T, Invalid> {
        (self.parse)(value)
    }

    pub fn and_then<U: 'static>(self, next: impl Fn(T) -> Result<U, Invalid> + 'static) -> Parser<U> {
        let Self { schema, parse } = self;
        Parser::new(schema, move |value| next(parse(value)?))
    }

    /// Refuses the values for which `is_valid` is false.
    pub fn ensure(self, is_valid: fn(&T) -> bool, message: &'static str, fix: &'static str) -> Self {
        self.and_then(move |value| if is_valid(&value) { Ok(value) } else { invalid(message, fix) })
    }

    /// Sets the description that an editor shows for the key.
    pub fn about(self, description: &str) -> Self {
        self.with("description", description)
    }

    /// Adds a keyword to the JSON Schema.
    pub fn with(mut self, keyword: &str, value: impl Into<Value>) -> Self {
        self.schema[keyword] = value.into();
        self
    }

    pub fn with_schema(self, schema: Value) -> Self {
        Self { schema, ..self }
    }
}

pub(crate) fn invalid<T>(message: impl Into<String>, fix: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid { message: message.into(), fix: fix.into() })
}

/// Rejects a value by quoting its start.
pub(crate) fn cannot_be<T>(written: &str, fix: impl Into<String>) -> Result<T, Invalid> {
    invalid(format!("cannot be {}", clip(written, 60)), fix)
}

pub(crate) fn any() -> Parser<Value> {
    Parser::new(json!({}), Ok)
}

pub(crate) fn map() -> Parser<Map<String, Value>> {
    let fix = "Put indented `key: value` lines under it.";
    Parser::new(json!({"type": "object"}), move |value| match value {
        Value::Object(map) => Ok(map),
        other => invalid(format!("must be a map, but is {}", kind(&other)), fix),
    })
}

/// A map whose keys the author chooses.
pub(crate) fn map_of<K: Ord + 'static, V: 'static>(
    key: fn(String) -> Result<K, Invalid>,
    value: Parser<V>,
) -> Parser<BTreeMap<K, V>> {
    let entries = map().with("additionalProperties", value.schema.clone());
    entries.and_then(move |all| {
        all.into_iter().map(|(name, item)| Ok((key(name)?, value.parse(item)?))).collect()
    })
}

/// The name of an HTTP header that a skill may set. The others frame the request, or say which server it is for.
pub(crate) fn header_name(name: String) -> Result<String, Invalid> {
    const RESERVED: [&str; 8] = [
        "host",
        "content-length",
        "transfer-encoding",
        "connection",
        "keep-alive",
        "upgrade",
        "te",
        "trailer",
    ];
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    let name = name.to_ascii_lowercase();
    if name.is_empty() || !name.chars().all(is_token) {
        return invalid(
            format!("`{}` is not a header's name", clip(&name, 80)),
            "Use letters, digits and `-`.",
        );
    }
    if RESERVED.contains(&name.as_str()) {
        return invalid(format!("cannot set `{name}`"), "Remove it. The worker sets that header.");
    }
    Ok(name)
}

pub(crate) fn list() -> Parser<Vec<Value>> {
    Parser::new(json!({"type": "array"}), |value| match value {
        Value::Array(items) => Ok(items),
        other => invalid(format!("must be a list, but is {}", kind(&other)), "Start each item with `- `."),
    })
}

pub(crate) fn text() -> Parser<String> {
    let fix = "Put the text in quotes.";
    Parser::new(json!({"type": "string"}), move |value| match value {
        Value::String(text) if text.trim().is_empty() => invalid("is empty", "Give it some text."),
        Value::String(text) => Ok(text.trim().into()),
        // A whole number, such as a status code, counts as text. A decimal does not, since YAML reads 1.10 as 1.1.
        Value::Number(number) if number.is_u64() => Ok(number.to_string()),
        other => invalid(format!("must be text, but YAML reads it as {}", kind(&other)), fix),
    })
}

/// A list of texts, or one text that is split on English and Chinese commas.
pub(crate) fn words() -> Parser<Vec<String>> {
    let schema = json!({"type": ["array", "string", "integer"], "items": {"type": ["string", "integer"]}});
    let text = text();
    Parser::new(schema, move |value| match value {
        Value::Array(items) => items.into_iter().map(|item| text.parse(item)).collect(),
        Value::String(line) => {
            let words = line.split([',', '，', '、', '\n']).map(str::trim);
            Ok(words.filter(|word| !word.is_empty()).map(Into::into).collect())
        }
        other => Ok(vec![text.parse(other)?]),
    })
}

/// Also accepts the spellings `2e9` and `2_000_000_000`.
pub(crate) fn whole_number<T: TryFrom<i64> + 'static>(range: RangeInclusive<i64>) -> Parser<T> {
    let (least, most) = (*range.start(), *range.end());
    Parser::new(json!({"type": ["integer", "string"], "minimum": least, "maximum": most}), move |value| {
        let written = value.as_str().map_or_else(|| value.to_string(), |text| text.replace('_', ""));
        let exact_float =
            || written.parse::<f64>().ok().filter(|n| n.fract() == 0.0 && n.abs() < 9e18).map(|n| n as i64);
        let number = written.parse().ok().or_else(exact_float).filter(|number| range.contains(number));
        match number.and_then(|number| T::try_from(number).ok()) {
            Some(number) => Ok(number),
            None => cannot_be(&written, format!("Use a whole number from {least} to {most}.")),
        }
    })
}

pub(crate) fn seconds() -> Parser<Duration> {
    let most = limits::TIMEOUT_SECONDS;
    let fix = format!("Use a number above 0 and up to {most}, with no unit.");
    Parser::new(json!({"type": "number", "minimum": 0.001, "maximum": most}), move |value| {
        let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        match seconds.filter(|seconds| (0.001..=most as f64).contains(seconds)) {
            Some(seconds) => Ok(Duration::from_secs_f64(seconds)),
            None => cannot_be(&value.to_string(), &fix),
        }
    })
}

pub(crate) fn flag() -> Parser<bool> {
    Parser::new(json!({"type": "boolean"}), |value| {
        value.as_bool().map_or_else(|| cannot_be(&value.to_string(), "Use `true` or `false`."), Ok)
    })
}

/// One of the named options, in any letter case.
pub(crate) fn one_of<T: Copy + 'static>(options: impl IntoIterator<Item = (&'static str, T)>) -> Parser<T> {
    let (names, options): (Vec<&str>, Vec<T>) = options.into_iter().unzip();
    Parser::new(json!({"enum": names}), move |value| {
        let written = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
        match names.iter().position(|name| name.eq_ignore_ascii_case(&written)) {
            Some(index) => Ok(options[index]),
            None => invalid(
                format!("cannot be `{}`", clip(&written, 60)),
                format!("Use one of: {}.", names.join(", ")),
            ),
        }
    })
}

/// One of the variants of an enum, by its name.
pub(crate) fn variant_of<T: Copy + Into<&'static str> + 'static>(variants: &[T]) -> Parser<T> {
    one_of(variants.iter().map(|variant| ((*variant).into(), *variant)))
}

pub(crate) fn name() -> Parser<Name> {
    text()
        .with("pattern", "^[a-z0-9][a-z0-9_-]{0,63}$")
        .and_then(|text| Name::try_from(text).or_else(|error| invalid(error.to_string(), Name::RULE)))
}

pub(crate) fn skill() -> Parser<SkillRef> {
    let fix = "Write a skill's name, or `name@1.0.0`. It cannot be a template.";
    text().and_then(move |text| SkillRef::try_from(text).or_else(|error| invalid(error.to_string(), fix)))
}

/// A relative path that stays inside the skill's folder.
pub(crate) fn file() -> Parser<String> {
    text().and_then(|written| {
        let written = written.replace('\\', "/");
        let path = written.trim_start_matches("./");
        let is_inside = path.len() <= 255
            && path.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains(':'));
        if is_inside && path != MANIFEST_FILE {
            return Ok(path.to_owned());
        }
        let message = format!("`{}` is not a file inside the skill's folder", clip(path, 80));
        invalid(message, "Use a path such as `skill.wasm`.")
    })
}

/// Parses one item of a list, for a type whose parse error states the rule for writing it.
pub(crate) fn parse_item<T: FromStr<Err = &'static str>>(item: &str) -> Result<T, Invalid> {
    item.parse()
        .or_else(|rule| invalid(format!("cannot hold `{}`", clip(item, 80)), format!("For each, {rule}")))
}
