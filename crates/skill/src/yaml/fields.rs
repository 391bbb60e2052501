//! Reads the keys of a YAML map, and collects every diagnostic instead of stopping at the first.
//!
//! A *reader* is a function that asks [`Fields`] for each of its keys. It is the only definition of those keys:
//! [`Fields::json_schema`] runs the same function on an empty map, and records what the function asks for. A reader must
//! therefore ask for all its keys before it returns early, and branch only through [`Fields::tag`] and [`Fields::either`].

use std::mem::take;

use serde_json::{Map, Value, json};

use super::values::{Invalid, Parser, list, map, one_of};
use crate::{Diagnostic, json::child_path, schema::dialect, text::nearest};

type Keys = Map<String, Value>;

pub(crate) struct Fields<'a> {
    path: String,
    unread: Keys,
    known_keys: Vec<&'static str>,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// Present while a JSON Schema is being derived.
    recorder: Option<&'a mut Recorder>,
}

impl<'a> Fields<'a> {
    fn new(path: &str, unread: Keys, diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        Self { path: path.into(), unread, known_keys: Vec::new(), diagnostics, recorder: None }
    }

    /// Reads a file's top-level map, and also gives every diagnostic.
    pub fn read<T>(map: Keys, read: impl FnOnce(&mut Fields) -> T) -> (T, Vec<Diagnostic>) {
        let mut diagnostics = Vec::new();
        (Fields::new("", Map::new(), &mut diagnostics).nested("", map, read), diagnostics)
    }

    /// Derives the JSON Schema of the maps that `read` accepts.
    pub fn json_schema<T>(read: impl FnMut(&mut Fields) -> T) -> Value {
        let mut recorder = Recorder::default();
        let mut schema = recorder.record(read);
        schema["$defs"] = recorder.definitions.into();
        // Keys are recorded with the flags `required` and `nullable`, which this rewrites as standard keywords.
        dialect::upgrade(&mut schema);
        schema
    }

    /// Gives `None` if the key is absent, has no value, or has been reported as invalid.
    pub fn optional<T: 'static>(&mut self, key: &'static str, parser: Parser<T>) -> Option<T> {
        self.known_keys.push(key);
        if let Some(recorder) = &mut self.recorder {
            recorder.current.properties.insert(key.into(), parser.with("nullable", true).schema);
            return None;
        }
        let value = self.unread.shift_remove(key).filter(|value| !value.is_null())?;
        self.or_report(key, parser.parse(value))
    }

    /// Reads an optional key into `target`, which keeps its default if the key gives no value.
    pub fn set<T: 'static>(&mut self, target: &mut T, key: &'static str, parser: Parser<T>) {
        if let Some(value) = self.optional(key, parser) {
            *target = value;
        }
    }

    /// If the key is missing, the diagnostic suggests `sample` as its value.
    pub fn required<T: 'static>(&mut self, key: &'static str, sample: &str, parser: Parser<T>) -> Option<T> {
        if self.unread.get(key).is_none_or(Value::is_null) {
            self.report(key, "is required", format!("Add a line such as `{key}: {sample}`."));
        }
        let value = self.optional(key, parser);
        self.require_in_schema(key);
        value
    }

    /// Reads the key whose value decides which other keys the map has. Each variant has a name and a description.
    pub fn tag<T: Copy + 'static>(
        &mut self,
        key: &'static str,
        variants: &[(&'static str, T, &str)],
    ) -> Option<T> {
        let Some(recorder) = &mut self.recorder else {
            let parser = one_of(variants.iter().map(|(name, tag, _)| (*name, *tag)));
            return self.required(key, variants[0].0, parser);
        };
        let (name, tag, about) = variants[recorder.current.variant];
        recorder.current.variants = variants.len();
        let schema = json!({"const": name, "description": about.trim(), "required": true});
        recorder.current.properties.insert(key.into(), schema);
        Some(tag)
    }

    /// Runs one of two readers. The JSON Schema has the keys of both, and requires none of them.
    pub fn either<T>(
        &mut self,
        condition: bool,
        if_true: impl FnOnce(&mut Self) -> T,
        if_false: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if self.recorder.is_none() {
            return if condition { if_true(self) } else { if_false(self) };
        }
        self.recorder.iter_mut().for_each(|recorder| recorder.current.in_either = true);
        if_true(self);
        let result = if_false(self);
        self.recorder.iter_mut().for_each(|recorder| recorder.current.in_either = false);
        result
    }

    /// Reads the map at `key`, if there is one.
    pub fn section<T>(
        &mut self,
        key: &'static str,
        about: &str,
        mut read: impl FnMut(&mut Fields) -> T,
    ) -> Option<T> {
        let schema = self.define(&(key[..1].to_uppercase() + &key[1..]), &mut read);
        let section = self.optional(key, map().with_schema(schema).about(about))?;
        Some(self.nested(key, section, read))
    }

    /// Reads each map in the list at `key`. The JSON Schema calls such a map `name`.
    pub fn each<T>(
        &mut self,
        key: &'static str,
        name: &str,
        about: &str,
        mut read: impl FnMut(&mut Fields) -> Option<T>,
    ) -> Vec<T> {
        let schema = self.define(name, &mut read);
        let items = self.optional(key, list().with("items", schema).about(about)).unwrap_or_default();
        let read_item = |(index, item): (usize, Value)| {
            let key = format!("{key}[{index}]");
            let entry = self.or_report(&key, map().parse(item))?;
            self.nested(&key, entry, &mut read)
        };
        items.into_iter().enumerate().filter_map(read_item).collect()
    }

    /// Reads a map that was taken from `key`, and then reports each key that `read` did not ask for.
    pub fn nested<T>(&mut self, key: &str, map: Keys, read: impl FnOnce(&mut Fields) -> T) -> T {
        let mut fields = Fields::new(&child_path(&self.path, key), map, self.diagnostics);
        let result = read(&mut fields);
        for key in take(&mut fields.unread).keys() {
            let fix = match nearest(key, fields.known_keys.iter().copied()).first() {
                _ if key.contains('：') => "Use an ASCII colon and a space after a key, not `：`.".into(),
                None if key.contains(' ') => {
                    "If it belongs to the text before the comma, put that text in quotes.".into()
                }
                Some(near) => format!("Did you mean `{near}`?"),
                None => format!("Remove it, or use one of: {}.", fields.known_keys.join(", ")),
            };
            fields.report(key, "unknown key", fix);
        }
        result
    }

    /// Adds the keys of `read` to the JSON Schema's `$defs`, and gives a `$ref` to them.
    pub fn define<T>(&mut self, name: &str, read: impl FnMut(&mut Fields) -> T) -> Value {
        if let Some(recorder) = self.recorder.as_mut().filter(|it| !it.definitions.contains_key(name)) {
            // The placeholder ends the recursion of a reader that contains itself, as a step's does.
            recorder.definitions.insert(name.into(), Value::Null);
            let schema = recorder.record(read);
            recorder.definitions.insert(name.into(), schema);
        }
        json!({"$ref": format!("#/$defs/{name}")})
    }

    /// Marks a key as required in the JSON Schema, for a reader that has read the key and reports its absence itself.
    pub fn require_in_schema(&mut self, key: &str) {
        if let Some(recorder) = self.recorder.as_mut().filter(|recorder| !recorder.current.in_either) {
            let schema = &mut recorder.current.properties[key];
            schema["required"] = true.into();
            schema["nullable"] = false.into();
        }
    }

    /// Whether a key that has not been read yet has a value other than null or an empty list.
    pub fn has(&self, key: &str) -> bool {
        self.unread.get(key).is_some_and(|value| !value.is_null() && *value != json!([]))
    }

    /// Keeps the unread keys from being reported, for a map whose `type` is unknown.
    pub fn ignore_unread(&mut self) {
        self.unread.clear();
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn report(&mut self, key: &str, message: impl Into<String>, fix: impl Into<String>) {
        self.diagnostics.push(Diagnostic::in_field(&child_path(&self.path, key), message, fix));
    }

    pub fn or_report<T>(&mut self, key: &str, result: Result<T, Invalid>) -> Option<T> {
        result.map_err(|Invalid { message, fix }| self.report(key, message, fix)).ok()
    }
}

/// Builds a JSON Schema from the keys that readers ask for.
#[derive(Default)]
struct Recorder {
    definitions: Keys,
    current: RecordedMap,
}

#[derive(Default)]
struct RecordedMap {
    properties: Keys,
    /// The index of the variant that [`Fields::tag`] gives in this run of the reader.
    variant: usize,
    /// The number of variants, or 0 if the map has no tag.
    variants: usize,
    in_either: bool,
}

impl Recorder {
    /// Runs `read` once for each variant of its map.
    fn record<T>(&mut self, mut read: impl FnMut(&mut Fields) -> T) -> Value {
        let outer = take(&mut self.current);
        let mut variants = Vec::new();
        while variants.len() < self.current.variants.max(1) {
            self.current.variant = variants.len();
            read(&mut Fields { recorder: Some(self), ..Fields::new("", Map::new(), &mut Vec::new()) });
            let properties = take(&mut self.current.properties);
            variants.push(json!({"type": "object", "additionalProperties": false, "properties": properties}));
        }
        self.current = outer;
        if variants.len() == 1 { variants.remove(0) } else { json!({"oneOf": variants}) }
    }
}
