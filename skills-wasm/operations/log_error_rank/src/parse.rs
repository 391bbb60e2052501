//! Parses one line of an access log.

use std::borrow::Cow;

use crate::{json, text};

// The names that servers, proxies and log collectors give the three fields, in any letter case, most specific
// first.
pub const STATUSES: &[&str] = &[
    "status",
    "status_code",
    "statusCode",
    "response_code",
    "response_status",
    "http_status",
    "DownstreamStatus",
    "EdgeResponseStatus",
    "sc-status",
    "response",
];
pub const METHODS: &[&str] = &[
    "request_method",
    "method",
    "requestMethod",
    "http_method",
    "httpMethod",
    "ClientRequestMethod",
    "cs-method",
    "verb",
];
pub const TARGETS: &[&str] = &[
    "request_uri",
    "requestUri",
    "uri",
    "path",
    "request_path",
    "requestPath",
    "url",
    "request_url",
    "requestUrl",
    "ClientRequestURI",
    "cs-uri-stem",
    "target",
    "original",
    "request",
];

pub struct Request {
    pub method: String,
    pub target: String,
    pub status: u16,
}

pub fn request(line: &str) -> Option<Request> {
    let line = without_colours(line.trim());
    // Docker Compose, Kubernetes and syslog put a name or a time before a program's own line.
    let object = line.find('{').filter(|at| !line[..*at].contains('"'));
    let mut entries = serde_json::Deserializer::from_str(&line[object.unwrap_or(line.len())..]).into_iter();
    match entries.next() {
        Some(Ok(entry)) => {
            json::request(&entry).or_else(|| text::request(&line).filter(|_| object > Some(0)))
        }
        _ => text::request(&line),
    }
}

pub fn from_request_line(line: &str, status: u16) -> Option<Request> {
    let (method, rest) = line.split_once(' ')?;
    request_of(method, rest.rsplit_once(" HTTP/").map_or(rest, |(target, _)| target), status)
}

pub fn request_of(method: &str, target: &str, status: u16) -> Option<Request> {
    is_method(method).then(|| Request { method: method.into(), target: target.into(), status })
}

pub fn is_method(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

pub fn status(text: &str) -> Option<u16> {
    text.trim_end_matches(',').parse().ok().filter(|status| (100..1000).contains(status))
}

/// Removes the terminal colour codes that development servers write.
fn without_colours(line: &str) -> Cow<'_, str> {
    match line.split_once("\x1b[") {
        None => line.into(),
        Some((first, rest)) => {
            let parts = rest.split("\x1b[").map(|part| part.split_once('m').map_or(part, |(_, text)| text));
            [first].into_iter().chain(parts).collect()
        }
    }
}

/// Returns the target's path. With `group_ids`, ids become `:id`, so that `/orders/1` and `/orders/2` count
/// together.
pub fn endpoint(target: &str, group_ids: bool) -> String {
    let path = target.split(['?', '#']).next().unwrap_or_default();
    let path = match path.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => rest.find('/').map_or("/", |at| &rest[at..]),
        _ => path,
    };
    path.split('/')
        .map(|segment| if group_ids && is_id(segment) { ":id" } else { segment })
        .collect::<Vec<_>>()
        .join("/")
}

/// Whether the segment is a number, a UUID or a long hexadecimal string.
fn is_id(segment: &str) -> bool {
    let is_number = !segment.is_empty() && segment.bytes().all(|b| b.is_ascii_digit());
    is_number || segment.len() >= 16 && segment.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-')
}
