//! Reads typed fields from a YAML map, collecting every fault instead of stopping at the first.

use std::time::Duration;

use serde_json::{Map, Value};

use super::Fault;
use crate::{
    MANIFEST_FILE, Name, SkillRef,
    json::{child_path, kind},
    limits,
    text::{clip, nearest},
};

/// Why a value is wrong, and its remedy. The reader adds the field's path.
pub(crate) struct Wrong(pub String, pub String);

pub(crate) fn wrong<T>(message: impl Into<String>, fix: impl Into<String>) -> Result<T, Wrong> {
    Err(Wrong(message.into(), fix.into()))
}

pub(crate) struct Fields<'a> {
    path: String,
    map: Map<String, Value>,
    asked: Vec<&'static str>,
    faults: &'a mut Vec<Fault>,
}

impl Fields<'_> {
    /// Reads the map at `path` with `read`, then reports each key that `read` did not ask for.
    pub fn of<T>(
        path: &str,
        map: Map<String, Value>,
        faults: &mut Vec<Fault>,
        read: impl FnOnce(&mut Fields) -> T,
    ) -> T {
        let mut fields = Fields { path: path.into(), map, asked: Vec::new(), faults };
        let result = read(&mut fields);
        for key in std::mem::take(&mut fields.map).keys() {
            let fix = match nearest(key, fields.asked.iter().copied()).first() {
                _ if key.contains('：') => "Use an ASCII colon and a space after a key, not `：`.".into(),
                None if key.contains(' ') => {
                    "If it belongs to the text before the comma, put that text in quotes.".into()
                }
                Some(near) => format!("Did you mean `{near}`?"),
                None => format!("Remove it, or use one of: {}.", fields.asked.join(", ")),
            };
            fields.fault(key, Wrong("unknown key".into(), fix));
        }
        result
    }

    /// A key with no value counts as absent.
    pub fn optional<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Value) -> Result<T, Wrong>,
    ) -> Option<T> {
        self.asked.push(key);
        let value = self.map.shift_remove(key).filter(|value| !value.is_null())?;
        read(value).map_err(|why| self.fault(key, why)).ok()
    }

    pub fn required<T>(
        &mut self,
        key: &'static str,
        sample: &str,
        read: impl FnOnce(Value) -> Result<T, Wrong>,
    ) -> Option<T> {
        if self.map.get(key).is_none_or(Value::is_null) {
            self.fault(key, Wrong("is required".into(), format!("Add a line such as `{key}: {sample}`.")));
        }
        self.optional(key, read)
    }

    pub fn section<T>(&mut self, key: &'static str, read: impl FnOnce(&mut Fields) -> T) -> Option<T> {
        let map = self.optional(key, map)?;
        Some(self.nested(key, map, read))
    }

    pub fn nested<T>(
        &mut self,
        key: &str,
        map: Map<String, Value>,
        read: impl FnOnce(&mut Fields) -> T,
    ) -> T {
        Fields::of(&child_path(&self.path, key), map, self.faults, read)
    }

    /// Reads each map in the list at `key`.
    pub fn each<T>(&mut self, key: &'static str, mut read: impl FnMut(&mut Fields) -> Option<T>) -> Vec<T> {
        let items = self.optional(key, list).unwrap_or_default();
        let read_item = |(index, item): (usize, Value)| {
            let key = format!("{key}[{index}]");
            let entry = map(item).map_err(|why| self.fault(&key, why)).ok()?;
            self.nested(&key, entry, &mut read)
        };
        items.into_iter().enumerate().filter_map(read_item).collect()
    }

    pub fn has(&self, key: &str) -> bool {
        self.map
            .get(key)
            .is_some_and(|value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()))
    }

    /// For a map whose type is unknown, so that its keys are not each reported too.
    pub fn skip_the_rest(&mut self) {
        self.map.clear();
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn fault(&mut self, key: &str, Wrong(message, fix): Wrong) {
        self.faults.push(Fault::in_field(&child_path(&self.path, key), message, fix));
    }
}

pub(crate) fn map(value: Value) -> Result<Map<String, Value>, Wrong> {
    match value {
        Value::Object(map) => Ok(map),
        other => wrong(
            format!("must be a map, but is {}", kind(&other)),
            "Put indented `key: value` lines under it.",
        ),
    }
}

pub(crate) fn text(value: Value) -> Result<String, Wrong> {
    match value {
        Value::String(text) if text.trim().is_empty() => wrong("is empty", "Give it some text."),
        Value::String(text) => Ok(text.trim().into()),
        // Such as a status code. A decimal is refused, since YAML has already turned 1.10 into 1.1.
        Value::Number(number) if number.is_u64() => Ok(number.to_string()),
        other => {
            wrong(format!("must be text, but YAML reads it as {}", kind(&other)), "Put the text in quotes.")
        }
    }
}

/// A list of texts, or one text split on English and Chinese commas.
pub(crate) fn words(value: Value) -> Result<Vec<String>, Wrong> {
    match value {
        Value::Array(items) => items.into_iter().map(text).collect(),
        Value::String(line) => Ok(line
            .split([',', '，', '、', '\n'])
            .map(str::trim)
            .filter(|word| !word.is_empty())
            .map(Into::into)
            .collect()),
        other => Ok(vec![text(other)?]),
    }
}

/// Also takes `2e9` and `2_000_000_000`.
pub(crate) fn whole_number(value: &Value, least: i64, most: i64) -> Result<i64, Wrong> {
    let written = value.as_str().map_or_else(|| value.to_string(), |text| text.replace('_', ""));
    let exact_float =
        || written.parse::<f64>().ok().filter(|n| n.fract() == 0.0 && n.abs() < 9e18).map(|n| n as i64);
    match written.parse().ok().or_else(exact_float) {
        Some(number) if (least..=most).contains(&number) => Ok(number),
        _ => wrong(
            format!("cannot be {}", clip(&written, 60)),
            format!("Use a whole number from {least} to {most}."),
        ),
    }
}

pub(crate) fn list(value: Value) -> Result<Vec<Value>, Wrong> {
    match value {
        Value::Array(items) => Ok(items),
        other => wrong(format!("must be a list, but is {}", kind(&other)), "Start each item with `- `."),
    }
}

pub(crate) fn flag(value: Value) -> Result<bool, Wrong> {
    value.as_bool().map_or_else(
        || wrong(format!("cannot be {}", clip(&value.to_string(), 60)), "Use `true` or `false`."),
        Ok,
    )
}

pub(crate) fn one_of<T: Copy>(value: Value, options: &[(&str, T)]) -> Result<T, Wrong> {
    let written = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
    let names: Vec<&str> = options.iter().map(|(name, _)| *name).collect();
    match options.iter().find(|(name, _)| name.eq_ignore_ascii_case(&written)) {
        Some((_, option)) => Ok(*option),
        None => {
            wrong(format!("cannot be `{}`", clip(&written, 60)), format!("Use one of: {}.", names.join(", ")))
        }
    }
}

pub(crate) fn name(value: Value) -> Result<Name, Wrong> {
    Name::try_from(text(value)?).or_else(|error| wrong(error.to_string(), Name::RULE))
}

pub(crate) fn skill(value: Value) -> Result<SkillRef, Wrong> {
    let fix = "Write a skill's name, or `name@1.0.0`. It cannot be a template.";
    SkillRef::try_from(text(value)?).or_else(|error| wrong(error.to_string(), fix))
}

pub(crate) fn seconds(value: Value) -> Result<Duration, Wrong> {
    let most = limits::TIMEOUT_SECONDS;
    match value.as_f64().or_else(|| value.as_str()?.parse().ok()) {
        Some(seconds) if seconds >= 0.001 && seconds <= most as f64 => Ok(Duration::from_secs_f64(seconds)),
        _ => wrong(
            format!("cannot be {}", clip(&value.to_string(), 60)),
            format!("Use a number above 0 and up to {most}, with no unit."),
        ),
    }
}

pub(crate) fn file(value: Value) -> Result<String, Wrong> {
    let written = text(value)?.replace('\\', "/");
    let path = written.trim_start_matches("./");
    let inside = path.len() <= 255
        && path.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains(':'));
    if inside && path != MANIFEST_FILE {
        return Ok(path.to_owned());
    }
    wrong(
        format!("`{}` is not a file inside the skill's folder", clip(path, 80)),
        "Use a path such as `skill.wasm`.",
    )
}
