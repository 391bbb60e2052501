//! The filter functions `match` and `search`. The JSONPath library's own compile their pattern again for each item.

use std::{cell::RefCell, collections::HashMap};

use regex::Regex;
use serde_json::Value;
use serde_json_path::functions::{LogicalType, ValueType};

/// A pattern can come from the output, so there may be as many as it has items.
const MAX_COMPILED: usize = 16;

thread_local! {
    /// An invalid pattern is `None`, and by the standard matches nothing.
    static COMPILED: RefCell<HashMap<String, Option<Regex>>> = RefCell::default();
}

/// Frees the compiled patterns, which would otherwise count against the memory of the process's next job.
pub(super) fn forget() {
    COMPILED.take();
}

#[serde_json_path_macros::function(name = "match")]
fn matches_whole(text: ValueType, pattern: ValueType) -> LogicalType {
    is_match(&text, &pattern, |pattern| format!("(?R)^(?:{pattern})$")).into()
}

#[serde_json_path_macros::function(name = "search")]
fn matches_part(text: ValueType, pattern: ValueType) -> LogicalType {
    is_match(&text, &pattern, |pattern| format!("(?R){pattern}")).into()
}

fn is_match(text: &ValueType, pattern: &ValueType, complete: fn(&str) -> String) -> bool {
    let (Some(Value::String(text)), Some(Value::String(pattern))) = (text.as_value(), pattern.as_value())
    else {
        return false;
    };
    COMPILED.with_borrow_mut(|compiled| {
        if compiled.len() > MAX_COMPILED {
            compiled.clear();
        }
        let regex = compiled.entry(complete(pattern)).or_insert_with_key(|source| Regex::new(source).ok());
        regex.as_ref().is_some_and(|regex| regex.is_match(text))
    })
}
