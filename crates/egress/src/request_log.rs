//! Where a run with effects notes its requests, so that a ticket can show them.

use std::sync::Arc;

use async_trait::async_trait;
use http::StatusCode;
use skillet_skill::{Origin, Redactor, RequestResult, SentRequest};
use url::Position;

use crate::Error;

/// The requests of one call. A change is stored with the call's next write.
#[async_trait]
pub trait RequestLog: Send + Sync {
    /// Notes a request that `step` is about to send, and returns its number.
    fn add(&self, step: &str, request: SentRequest) -> u32;

    fn finish(&self, number: u32, result: RequestResult);

    /// Removes a request that was not sent after all.
    fn withdraw(&self, number: u32);

    /// Stores the log now. If the worker has lost its lease, this never returns, and the worker drops the run.
    async fn store(&self);
}

/// Notes the requests of one session.
pub(crate) struct RequestRecorder {
    pub log: Arc<dyn RequestLog>,
    pub step: String,
    pub redactor: Redactor,
}

impl RequestRecorder {
    /// The request is shown with the `origin` that the skill asked for, wherever the operator has sent that.
    pub fn add(&self, origin: &Origin, request: &reqwest::Request) -> u32 {
        let url = format!("{origin}{}", &request.url()[Position::BeforePath..]);
        let headers = request.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        self.log.add(
            &self.step,
            SentRequest::http(request.method().as_str(), &url, headers, body, &self.redactor),
        )
    }
}

/// Says how a request ended, in words that hold nothing of the request or its response.
pub fn request_result(reply: Result<StatusCode, &Error>) -> RequestResult {
    let summary = match reply {
        Ok(status) => format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default()),
        Err(Error::Internal(_) | Error::RequestBody(_)) => "internal error".into(),
        Err(error) => error.to_string(),
    };
    RequestResult { status: reply.ok().map(|status| status.as_u16()), summary: summary.trim_end().into() }
}
