//! One line of an access log.

use serde_json::Value;

pub struct Request {
    pub method: String,
    pub target: String,
    pub status: u16,
}

pub fn request(line: &str) -> Option<Request> {
    let line = line.trim();
    if line.starts_with('{') { from_json(&serde_json::from_str(line).ok()?) } else { from_text(line) }
}

/// The first quoted request line with a status after it, whatever fields stand before. nginx escapes
/// quotes inside a field, so a user agent cannot pass for one.
fn from_text(line: &str) -> Option<Request> {
    let mut parts = line.split('"').skip(1);
    while let (Some(quoted), Some(after)) = (parts.next(), parts.next()) {
        let status = after.split_whitespace().next().and_then(status);
        if let Some(request) = status.and_then(|status| from_request_line(quoted, status)) {
            return Some(request);
        }
    }
    None
}

fn from_json(entry: &Value) -> Option<Request> {
    let text = |keys: &[&str]| keys.iter().find_map(|key| entry[key].as_str());
    // Docker wraps each line of a container's output.
    if let Some(inner) = text(&["log"]) {
        return request(inner);
    }
    let status = status(entry.get("status")?.to_string().trim_matches('"'))?;
    text(&["request"]).and_then(|line| from_request_line(line, status)).or_else(|| {
        let (method, target) = (text(&["request_method", "method"])?, text(&["request_uri", "uri", "path"])?);
        Some(Request { method: method.into(), target: target.into(), status })
    })
}

fn from_request_line(line: &str, status: u16) -> Option<Request> {
    let (method, rest) = line.split_once(' ')?;
    let target = rest.rsplit_once(" HTTP/").map_or(rest, |(target, _)| target);
    let is_method = !method.is_empty() && method.bytes().all(|b| b.is_ascii_uppercase());
    is_method.then(|| Request { method: method.into(), target: target.into(), status })
}

fn status(text: &str) -> Option<u16> {
    text.parse().ok().filter(|status| (100..1000).contains(status))
}

/// The path alone, with ids as `:id` if asked, so that `/orders/1` and `/orders/2` count together.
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

/// A number, a UUID or a long hex string.
fn is_id(segment: &str) -> bool {
    let is_number = !segment.is_empty() && segment.bytes().all(|b| b.is_ascii_digit());
    is_number || segment.len() >= 16 && segment.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-')
}
