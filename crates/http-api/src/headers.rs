//! The request headers of the HTTP API and of MCP. They come from the application, so no model can set or see them.

use std::collections::HashMap;

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use skillet_skill::{Code, Problem, Retry, subject};

/// The rest of the header's name is the credential's name.
const CREDENTIAL_PREFIX: &str = "skillet-credential-";
const KNOWN: [&str; 5] =
    ["idempotency-key", "skillet-subject", "skillet-subject-encoded", "skillet-session", "skillet-context"];

/// The end user of a request. A header that cannot be read is an error, since without it the request would act for the
/// caller as a whole.
///
/// HTTP drops the spaces around a value, and clients disagree on how to send text beyond ASCII. So there is a second
/// header for a percent-encoded subject. With one header for both, a user named `%41` would act as `A`.
pub fn subject(headers: &HeaderMap) -> Result<Option<String>, Problem> {
    const ENCODED: &str = "Skillet-Subject-Encoded";
    headers.keys().try_for_each(|name| check_spelling(name.as_str()))?;
    let subject = match (single(headers, "Skillet-Subject")?, single(headers, ENCODED)?) {
        (None, None) => return Ok(None),
        (Some(plain), None) => plain.into(),
        (None, Some(encoded)) => {
            percent_decode_str(encoded).decode_utf8().map_err(|_| refusal(ENCODED, "is not UTF-8"))?
        }
        (Some(_), Some(_)) => return Err(refusal(ENCODED, "repeats Skillet-Subject")),
    };
    subject::check(&subject).map(|()| Some(subject.into_owned()))
}

/// The key may be in double quotes, as the IETF's draft writes it, or bare, as most clients do.
pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Problem> {
    const NAME: &str = "Idempotency-Key";
    let Some(value) = single(headers, NAME)? else { return Ok(None) };
    let key = serde_json::from_str(value).unwrap_or_else(|_| value.to_owned());
    if key.is_empty() { Err(refusal(NAME, "is empty")) } else { Ok(Some(key)) }
}

/// End users' tokens. A header that is repeated or is not text gives a token that the call service refuses.
pub fn credentials(headers: &HeaderMap) -> HashMap<String, String> {
    let credentials = headers.keys().filter_map(|header| {
        let name = header.as_str().strip_prefix(CREDENTIAL_PREFIX)?;
        let values = headers.get_all(header).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        Some((name.to_owned(), Vec::from_iter(values).join(", ")))
    });
    credentials.collect()
}

/// The headers of a download. The type is never the file's own, so that no browser renders what a user uploaded.
pub fn attachment(name: &str, bytes: u64) -> [(http::HeaderName, String); 3] {
    let name = percent_encoding::utf8_percent_encode(name, skillet_skill::text::NOT_UNRESERVED);
    [
        (http::header::CONTENT_TYPE, "application/octet-stream".into()),
        (http::header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (http::header::CONTENT_LENGTH, bytes.to_string()),
    ]
}

/// To ignore a misspelt header would run a call again, or for the wrong user.
fn check_spelling(name: &str) -> Result<(), Problem> {
    let bare = name.strip_prefix("x-").unwrap_or(name);
    let is_meant_for_us = ["skillet-", "skillet_", "idempoten"].iter().any(|start| bare.starts_with(start));
    if !is_meant_for_us || KNOWN.contains(&name) || name.starts_with(CREDENTIAL_PREFIX) {
        return Ok(());
    }
    let fix = format!("Use one of {} and {CREDENTIAL_PREFIX}NAME.", KNOWN.join(", "));
    Err(Problem::new(Code::REQUEST_INVALID, format!("There is no header {name}."), fix, Retry::SameId))
}

fn single<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Problem> {
    let mut values = headers.get_all(name).iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.next().is_some() {
        return Err(refusal(name, "is repeated"));
    }
    str::from_utf8(value.as_bytes()).map(Some).map_err(|_| refusal(name, "is not UTF-8"))
}

fn refusal(name: &str, why: &str) -> Problem {
    let fix = "Send it once, with a value in UTF-8.";
    Problem::new(Code::REQUEST_INVALID, format!("The header {name} {why}."), fix, Retry::SameId)
}
