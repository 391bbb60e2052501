//! The end user comes from whoever runs the MCP client, and never from a tool's arguments, so no model can set it.

use axum::http::HeaderMap;
use skillet_skill::{Code, Problem, Retry, subject};

const HEADER: &str = "skillet-subject";

/// The subject of one HTTP request. A header that cannot be read is an error, since without it the request would
/// act for the caller as a whole.
pub fn of_request(headers: &HeaderMap) -> Result<Option<&str>, Problem> {
    let refuse = |why: &str| {
        let fix = "Send it once, with the end user's id in UTF-8.";
        Problem::new(Code::REQUEST_INVALID, format!("The header Skillet-Subject {why}."), fix, Retry::SameId)
    };
    let mut values = headers.get_all(HEADER).iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.next().is_some() {
        return Err(refuse("is repeated"));
    }
    let text = str::from_utf8(value.as_bytes()).map_err(|_| refuse("is not UTF-8"))?;
    subject::check(text).map(|()| Some(text))
}
