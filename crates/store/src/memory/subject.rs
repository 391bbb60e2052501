//! NATS's subject filters.

/// Whether `filter` matches `subject`. In a filter, `*` stands for one token and a final `>` for one or more.
pub(super) fn matches(filter: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in filter.split('.') {
        match tokens.next() {
            Some(_) if wanted == ">" => return true,
            Some(token) if wanted == "*" || wanted == token => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}

/// The part of `filter` before its first wildcard, with which every matching subject starts.
pub(super) fn literal_prefix(filter: &str) -> &str {
    filter.split(['*', '>']).next().unwrap_or_default()
}
