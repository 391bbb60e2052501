//! Shortens a large value to a smaller one of the same shape, and lists what was cut.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A list, map or text that was cut short. Counts are items, keys or characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    /// A path such as `rows[2].text` or `headers['x.y']`, which selects the value. It is empty for the output itself.
    pub path: String,
    pub shown: u64,
    pub total: u64,
}

struct Keep {
    items: usize,
    keys: usize,
    chars: usize,
}

/// These are tried in order, until the result fits the budget. Items go before keys, because one whole item shows
/// a reader which fields can be selected.
const LEVELS: [Keep; 10] = [
    Keep { items: 500, keys: 500, chars: 32_000 },
    Keep { items: 100, keys: 200, chars: 8_000 },
    Keep { items: 20, keys: 100, chars: 1_000 },
    Keep { items: 5, keys: 100, chars: 300 },
    Keep { items: 2, keys: 100, chars: 200 },
    Keep { items: 1, keys: 100, chars: 100 },
    Keep { items: 1, keys: 20, chars: 50 },
    Keep { items: 1, keys: 5, chars: 50 },
    Keep { items: 1, keys: 2, chars: 50 },
    Keep { items: 1, keys: 1, chars: 50 },
];

/// The value and its cuts together take at most `budget` bytes, unless even an empty one does not.
pub fn shorten(value: &Value, budget: usize) -> (Value, Vec<Cut>) {
    shorten_at(value, "", budget)
}

/// The JSONPath segment that selects `key` from a map.
pub(crate) fn key_segment(key: &str) -> String {
    let is_plain = key.starts_with(|it: char| !it.is_numeric())
        && key.chars().all(|it| it.is_alphanumeric() || it == '_');
    if is_plain {
        return format!(".{key}");
    }
    let mut segment = String::from("['");
    for character in key.chars() {
        match character {
            '\'' | '\\' => segment.extend(['\\', character]),
            '\0'..' ' => segment += &format!("\\u{:04X}", u32::from(character)),
            _ => segment.push(character),
        }
    }
    segment + "']"
}

/// Shortens the value that is at `path` in an output.
pub(crate) fn shorten_at(value: &Value, path: &str, budget: usize) -> (Value, Vec<Cut>) {
    let attempt = |keep: &Keep, room: usize| {
        let mut pruner = Pruner { keep, room, path: path.into(), cuts: Vec::new() };
        Some((pruner.prune(value)?, pruner.cuts))
    };
    LEVELS
        .iter()
        .filter_map(|keep| attempt(keep, budget))
        .find(|shortened| serde_json::to_vec(shortened).is_ok_and(|text| text.len() <= budget))
        .or_else(|| attempt(&Keep { items: 0, keys: 0, chars: 0 }, usize::MAX))
        .unwrap_or_default()
}

/// Gives up as soon as it has kept more than `room` bytes, so that an attempt costs no more than the budget.
struct Pruner<'a> {
    keep: &'a Keep,
    room: usize,
    path: String,
    cuts: Vec<Cut>,
}

impl Pruner<'_> {
    fn prune(&mut self, value: &Value) -> Option<Value> {
        self.spend(1)?;
        match value {
            Value::String(text) => {
                self.note(text.chars().count(), self.keep.chars)?;
                let kept: String = text.chars().take(self.keep.chars).collect();
                self.spend(kept.len()).map(|()| kept.into())
            }
            Value::Array(items) => {
                self.note(items.len(), self.keep.items)?;
                let kept = items.iter().take(self.keep.items).enumerate();
                kept.map(|(index, item)| self.child(&format!("[{index}]"), item)).collect()
            }
            Value::Object(map) => {
                let keys = self.keep.keys;
                self.note(map.len(), keys)?;
                let field = |(key, item): (&String, &Value)| {
                    self.spend(key.len())?;
                    Some((key.clone(), self.child(&key_segment(key), item)?))
                };
                map.iter().take(keys).map(field).collect()
            }
            other => Some(other.clone()),
        }
    }

    fn child(&mut self, step: &str, value: &Value) -> Option<Value> {
        let parent = self.path.len();
        self.path.push_str(if parent == 0 { step.trim_start_matches('.') } else { step });
        let pruned = self.prune(value);
        self.path.truncate(parent);
        pruned
    }

    fn note(&mut self, total: usize, shown: usize) -> Option<()> {
        if total > shown {
            self.spend(self.path.len())?;
            self.cuts.push(Cut { path: self.path.clone(), shown: shown as u64, total: total as u64 });
        }
        Some(())
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.room.checked_sub(bytes).map(|left| self.room = left)
    }
}
