//! Reads JSON that a tool returned inside a text, so that it can be shortened and selected from like any other.

use serde_json::Value;

use crate::{json, limits};

/// A shorter text inside an output can be shown whole, so it stays a text.
const MIN_TEXT_BYTES: usize = 4096;

/// Replaces a text that holds a JSON list or map with that value, if the text is long or is the whole output.
pub(crate) fn expand(output: &mut Value) {
    expand_within(output, 0, &mut { limits::JSON_VALUES });
}

fn expand_within(value: &mut Value, depth: usize, budget: &mut usize) {
    match value {
        Value::String(text) if depth == 0 || text.len() >= MIN_TEXT_BYTES => {
            let may_be_json = *budget > 0 && text.trim_start().starts_with(['[', '{']);
            let parsed = may_be_json.then(|| json::parse(text.as_bytes()).ok()).flatten();
            let levels = limits::OUTPUT_DEPTH.saturating_sub(depth);
            if let Some(inner) =
                parsed.filter(|it| json::is_small(it, budget) && json::within_bounds(it, levels).is_ok())
            {
                *value = inner;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| expand_within(item, depth + 1, budget)),
        Value::Object(map) => map.values_mut().for_each(|field| expand_within(field, depth + 1, budget)),
        _ => {}
    }
}
