//! Shortens a large value to a smaller one of the same shape, and lists what was cut.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::child_path;

/// A list, map or text that was cut short. Counts are items, keys or characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    /// Such as `findings` or `rows[2].text`; empty for the output itself.
    pub path: String,
    pub shown: u64,
    pub total: u64,
}

struct Keep {
    items: usize,
    keys: usize,
    chars: usize,
}

const LADDER: [Keep; 5] = [
    Keep { items: 500, keys: 500, chars: 32_000 },
    Keep { items: 100, keys: 200, chars: 8_000 },
    Keep { items: 20, keys: 100, chars: 1_000 },
    Keep { items: 3, keys: 30, chars: 200 },
    Keep { items: 1, keys: 5, chars: 50 },
];

/// The value and its cuts together take at most `budget` bytes, unless even an empty one does not.
pub fn shorten(value: &Value, budget: usize) -> (Value, Vec<Cut>) {
    let attempt = |keep: &Keep| {
        let mut cuts = Vec::new();
        (prune(value, "", keep, &mut cuts), cuts)
    };
    LADDER
        .iter()
        .map(attempt)
        .find(|shortened| serde_json::to_vec(shortened).is_ok_and(|text| text.len() <= budget))
        .unwrap_or_else(|| attempt(&Keep { items: 0, keys: 0, chars: 0 }))
}

fn prune(value: &Value, path: &str, keep: &Keep, cuts: &mut Vec<Cut>) -> Value {
    let mut note = |total: usize, shown: usize| {
        if total > shown {
            cuts.push(Cut { path: path.into(), shown: shown as u64, total: total as u64 });
        }
    };
    match value {
        Value::String(text) => {
            note(text.chars().count(), keep.chars);
            Value::String(text.chars().take(keep.chars).collect())
        }
        Value::Array(items) => {
            note(items.len(), keep.items);
            let kept = items.iter().take(keep.items).enumerate();
            kept.map(|(index, item)| prune(item, &format!("{path}[{index}]"), keep, cuts)).collect()
        }
        Value::Object(map) => {
            note(map.len(), keep.keys);
            let kept = map.iter().take(keep.keys);
            kept.map(|(key, item)| (key.clone(), prune(item, &child_path(path, key), keep, cuts))).collect()
        }
        other => other.clone(),
    }
}
