//! Access logs with a JSON object on each line.

use serde_json::Value;

use crate::parse::{self, METHODS, Request, STATUSES, TARGETS, from_request_line, request_of, status};

/// The fields in which Docker, journald and log collectors wrap a program's own line.
const WRAPPERS: &[&str] = &["log", "message", "msg", "textPayload", "line"];
/// Fields with these words describe a client or another server, not the request's own method, path or status.
const FOREIGN: [&str; 7] = ["header", "upstream", "origin", "body", "query", "param", "refer"];

pub fn request(entry: &Value) -> Option<Request> {
    let mut fields = Vec::new();
    let mut level = vec![entry];
    // Outer fields come first, and so win over inner ones of the same name.
    while !level.is_empty() {
        let entries = level.into_iter().filter_map(Value::as_object).flatten();
        let (inner, plain): (Vec<_>, Vec<_>) = entries.partition(|(_, value)| value.is_object());
        fields.extend(plain.into_iter().map(|(name, value)| (name.as_str(), value)));
        level = inner.into_iter().filter(|(name, _)| !is_foreign(name)).map(|(_, value)| value).collect();
    }
    let own = || {
        let code = named(&fields, STATUSES).find_map(status)?;
        named(&fields, &["request"]).find_map(|line| from_request_line(line, code)).or_else(|| {
            let target = named(&fields, TARGETS)
                .find(|target| target.starts_with(['/', '*']) || target.contains("://"))?;
            named(&fields, METHODS).find_map(|method| request_of(method, target, code))
        })
    };
    own().or_else(|| named(&fields, WRAPPERS).find_map(parse::request))
}

/// Returns the texts and numbers under these names, in the order of the names. `http.method` counts as `method`.
fn named<'a>(fields: &'a [(&'a str, &'a Value)], names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let has_name = |key: &str, name: &str| match key.rsplit_once('.') {
        Some((outer, last)) => last.eq_ignore_ascii_case(name) && !is_foreign(outer),
        None => key.eq_ignore_ascii_case(name),
    };
    let found = names.iter().flat_map(move |name| fields.iter().filter(move |(key, _)| has_name(key, name)));
    found.filter_map(|(_, value)| value.as_str().or(value.as_number().map(|number| number.as_str())))
}

fn is_foreign(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    FOREIGN.iter().any(|word| lower.contains(word))
}
