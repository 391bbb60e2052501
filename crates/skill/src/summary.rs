//! The summary of an output whose skill has no `result_summarizer`.

use serde_json::Value;

use crate::{JsonText, json, limits, shorten::key_segment, text::clip};

const START_CHARS: usize = 300;
const ITEMS: usize = 20;
const PATH_CHARS: usize = 80;
/// From this size, a list that is most of the output is summed up however few items it has.
const LARGE_BYTES: usize = 16 << 10;

/// Summarises an output with a long or large list by the count and the first items, and any other by its start.
pub(crate) fn plain(output: &Value, whole: &JsonText) -> String {
    let Some(List { keys, items, .. }) = main_list(output, whole.as_str().len()) else {
        // A text that holds JSON has been expanded in `output`, and is summed up without its escapes.
        let text = whole.as_str().starts_with('"').then(|| whole.to_value());
        return clip(text.as_ref().and_then(Value::as_str).unwrap_or(whole.as_str()), START_CHARS)
            .into_owned();
    };
    let mut room = limits::SUMMARY_CHARS - 2 * START_CHARS;
    let shown: Vec<String> = (items.iter().take(ITEMS))
        .map(|item| json::show(item, START_CHARS))
        .take_while(|item| room.checked_sub(item.chars().count()).map(|left| room = left).is_some())
        .collect();
    let path: String = keys.into_iter().rev().map(key_segment).collect();
    let label = match path.trim_start_matches('.') {
        "" => String::new(),
        path => format!("{}: ", clip(path, PATH_CHARS)),
    };
    format!("{label}{} found, first {} shown: {}", items.len(), shown.len(), shown.join(", "))
}

struct List<'a> {
    /// The keys that lead to the list, the innermost first.
    keys: Vec<&'a str>,
    items: &'a [Value],
    is_most_of_the_output: bool,
}

/// Looks through maps at any depth, since an API's list is often at a path such as `body.data.items`.
fn main_list(value: &Value, output_bytes: usize) -> Option<List<'_>> {
    if let Value::Array(items) = value {
        let is_most = output_bytes >= LARGE_BYTES && json::size_within(value, output_bytes / 2).is_none();
        let list = List { keys: Vec::new(), items, is_most_of_the_output: is_most };
        return (is_most || items.len() > ITEMS).then_some(list);
    }
    let lists = json::fields(value).filter_map(|(key, field)| {
        let mut list = main_list(field, output_bytes)?;
        list.keys.push(key);
        Some(list)
    });
    lists.max_by_key(|list| (list.is_most_of_the_output, list.items.len()))
}
