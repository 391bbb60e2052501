//! The three-way merge of a manifest, and the list of what it changed.

use itertools::Itertools;
use serde_json::{Map, Value};
use skillet_skill::{json, text::clip};

/// One place in the three manifests. `None` means that the place is absent.
#[derive(Clone, Copy)]
pub(super) struct Versions<'a> {
    /// What the last import generated.
    pub base: Option<&'a Value>,
    /// What the author has now.
    pub edited: Option<&'a Value>,
    /// What this import generated.
    pub new: Option<&'a Value>,
}

/// What a place is in a schema. The path cannot tell, since an argument may have a keyword's name.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Properties,
    Property,
    Other,
}

impl Role {
    fn of_key(self, key: &str) -> Self {
        match (self, key) {
            (Self::Properties, _) => Self::Property,
            (_, "properties") => Self::Properties,
            _ => Self::Other,
        }
    }
}

impl<'a> Versions<'a> {
    /// Where both sides changed one value, the author's is kept, and `conflicts` says so.
    pub fn merge(self, conflicts: &mut Vec<String>) -> Option<Value> {
        self.merge_at("", Role::Other, conflicts)
    }

    fn merge_at(self, path: &str, role: Role, conflicts: &mut Vec<String>) -> Option<Value> {
        let Self { base, edited, new } = self;
        if edited == base {
            return new.cloned();
        }
        if new == base || new == edited {
            return edited.cloned();
        }
        match (edited, new) {
            (Some(Value::Object(edited)), Some(Value::Object(new))) => {
                let keys = edited.keys().chain(new.keys()).unique();
                let merge = |key: &String| {
                    let field = self.at(|map| map.get(key));
                    Some((key.clone(), field.merge_at(&child(path, key), role.of_key(key), conflicts)?))
                };
                Some(keys.filter_map(merge).collect::<Map<_, _>>().into())
            }
            (Some(Value::Array(edited)), Some(Value::Array(new))) if is_keyed(edited) && is_keyed(new) => {
                let keys = edited.iter().chain(new).filter_map(key_of).unique();
                let merge = |key: String| {
                    let item = self.at(|list| json::items(list).find(|it| key_of(it).as_ref() == Some(&key)));
                    item.merge_at(&child(path, &key), Role::Other, conflicts)
                };
                Some(keys.filter_map(merge).collect())
            }
            // An argument that stayed in the schema would be accepted, and never sent.
            (Some(_), None) if path.starts_with("input_schema.") && role != Role::Other => {
                conflicts.push(format!("`{path}` is gone from the source, and your edit of it with it"));
                None
            }
            _ => {
                let now = new.map_or("nothing".into(), |new| clip(&new.to_string(), 200).into_owned());
                conflicts.push(format!("your `{path}` is kept; the source now has {now}"));
                edited.cloned()
            }
        }
    }

    fn at(self, inner: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        Self {
            base: self.base.and_then(&inner),
            edited: self.edited.and_then(&inner),
            new: self.new.and_then(&inner),
        }
    }
}

/// Describes each place where `new` differs from `old`.
pub(super) fn changes(path: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<String> {
    let is_short = |value: &Value| value.to_string().len() <= 80;
    match (old, new) {
        _ if old == new => Vec::new(),
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let keys = old.keys().chain(new.keys()).unique();
            keys.flat_map(|key| changes(&child(path, key), old.get(key), new.get(key))).collect()
        }
        (Some(Value::Array(old)), Some(Value::Array(new)))
            if old.len() == new.len() && !is_short(&old[0]) =>
        {
            let pairs = old.iter().zip(new).enumerate();
            pairs
                .flat_map(|(at, (old, new))| changes(&format!("{path}[{at}]"), Some(old), Some(new)))
                .collect()
        }
        (None, _) => vec![format!("added `{path}`")],
        (_, None) => vec![format!("removed `{path}`")],
        (Some(old), Some(new)) if is_short(old) && is_short(new) => {
            vec![format!("changed `{path}` from {old} to {new}")]
        }
        _ => vec![format!("changed `{path}`")],
    }
}

/// A list of names or of steps is merged item by item.
fn is_keyed(items: &[Value]) -> bool {
    items.iter().all(|item| key_of(item).is_some()) && items.iter().map(key_of).all_unique()
}

fn key_of(item: &Value) -> Option<String> {
    match item {
        Value::Array(_) => None,
        Value::Object(_) => item["name"].as_str().map(Into::into),
        scalar => Some(scalar.to_string()),
    }
}

fn child(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_sides_changes_are_kept_and_the_author_wins_a_conflict() {
        let base = json!({"a": 1, "b": 1, "list": ["x", "y"], "steps": [{"name": "s", "url": 1}], "input_schema": {"properties": {"description": 1, "n": {"maximum": 1000}}}});
        let edited = json!({"a": 2, "b": 1, "list": ["x", "y", "mine"], "steps": [{"name": "t"}, {"name": "s", "url": 1}], "input_schema": {"properties": {"description": 2, "n": {"maximum": 50}}}});
        let new = json!({"a": 3, "b": 3, "list": ["y", "z"], "steps": [{"name": "s", "url": 3}], "input_schema": {"properties": {"n": {}}}});
        let mut conflicts = Vec::new();
        let merged =
            Versions { base: Some(&base), edited: Some(&edited), new: Some(&new) }.merge(&mut conflicts);
        let steps = json!([{"name": "t"}, {"name": "s", "url": 3}]);
        assert_eq!(
            merged,
            Some(
                json!({"a": 2, "b": 3, "list": ["y", "mine", "z"], "steps": steps, "input_schema": {"properties": {"n": {"maximum": 50}}}})
            )
        );
        assert_eq!(conflicts.len(), 3, "{conflicts:?}");
    }
}
