//! An error response from an endpoint.

use std::{fmt, time::Duration};

use reqwest::StatusCode;
use serde_json::Value;
use skillet_skill::text::clip;

const EXPLANATION_CHARS: usize = 400;
const TOO_LONG: [&str; 5] = ["context length", "context size", "context window", "input length", "too long"];

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) struct ApiError {
    pub status: StatusCode,
    /// The server's message, on one line and with the API key redacted.
    pub explanation: String,
    pub retry_after: Option<Duration>,
}

impl ApiError {
    pub fn new(status: StatusCode, retry_after: Option<Duration>, body: &[u8], key: Option<&str>) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let places = ["/error/message", "/0/error/message", "/error", "/message", "/detail", "/detail/0/msg"];
        let message = places.into_iter().find_map(|place| json.pointer(place)?.as_str());
        let text = message.map_or_else(|| String::from_utf8_lossy(body), Into::into);
        let text = key.into_iter().fold(text.into_owned(), |text, key| text.replace(key, "[key]"));
        let explanation = clip(text.trim(), EXPLANATION_CHARS).replace(char::is_control, " ");
        Self { status, explanation, retry_after }
    }

    /// Returns the API error in `error`, if it is about one request's content rather than the server or the account.
    pub fn of_request(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref().filter(|api_error: &&Self| api_error.is_request_error())
    }

    pub fn is_request_error(&self) -> bool {
        matches!(self.status.as_u16(), 400 | 413 | 422)
    }

    pub fn is_account_error(&self) -> bool {
        matches!(self.status.as_u16(), 401..=404 | 429)
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        let explanation = self.explanation.to_lowercase();
        words.iter().any(|word| explanation.contains(word))
    }

    pub fn says_too_long(&self) -> bool {
        self.status == StatusCode::PAYLOAD_TOO_LARGE || self.mentions(&TOO_LONG)
    }
}

/// Callers see this text, so it includes the server's message only if that is about the caller's own request.
impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the server answered {}", self.status)?;
        if self.is_request_error() && !self.explanation.is_empty() {
            write!(f, ": {}", self.explanation.trim_end_matches('.'))?;
        }
        if let Some(wait) = self.retry_after {
            write!(f, ", and asks to wait {} s", wait.as_secs_f64().ceil())?;
        }
        f.write_str(match self.status.as_u16() {
            401 | 403 => "; check the key",
            404 => "; check the model's name, and that the URL is the API's base, which often ends in /v1",
            _ => "",
        })
    }
}
