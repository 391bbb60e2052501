//! What the MCP server needs from wherever the skills are.

use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use skillet_proto::v1::{
    Invocation, InvokeRequest, ReadOutputResponse, ReadResourceRequest, ReadResourceResponse, RouteRequest,
    RouteResponse, Skill,
};
use skillet_skill::Problem;

/// The limit on an output, a file or a list of skills in one result. Claude Code refuses a result of over 25,000 tokens.
pub const PAGE_BYTES: u32 = 20 << 10;

/// On whose behalf a request is made.
#[derive(Default)]
pub struct Requester {
    /// Over HTTP, the token that came with the request, which is empty if none did.
    pub token: Option<String>,
    pub session_id: String,
    pub traceparent: Option<String>,
}

impl Requester {
    pub(crate) fn from_headers(headers: &HeaderMap) -> Self {
        let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let credentials = text("authorization").and_then(|value| value.trim().split_once(' '));
        let token = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        Self {
            token: Some(token.map_or("", |(_, token)| token.trim()).into()),
            session_id: text("skillet-session").unwrap_or_default().into(),
            traceparent: text("traceparent").map(Into::into),
        }
    }
}

/// A router, or a folder of skills that run in this process. Each `id` is a `request_id`.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Fails only if authentication fails. An outage passes, so that the request itself reports it to the model.
    async fn admit(&self, requester: &Requester) -> Result<(), Problem>;
    /// Returns the names of the skills that can be called.
    async fn names(&self, requester: &Requester) -> Result<Vec<String>, Problem>;
    async fn describe(&self, requester: &Requester, skill: &str) -> Result<Skill, Problem>;
    async fn read_resource(
        &self,
        requester: &Requester,
        request: ReadResourceRequest,
    ) -> Result<ReadResourceResponse, Problem>;
    async fn route(&self, requester: &Requester, request: RouteRequest) -> Result<RouteResponse, Problem>;
    async fn invoke(&self, requester: &Requester, request: InvokeRequest) -> Result<Invocation, Problem>;
    async fn get(&self, requester: &Requester, id: &str, wait: Duration) -> Result<Invocation, Problem>;
    async fn confirm(&self, requester: &Requester, id: &str, wait: Duration) -> Result<Invocation, Problem>;
    async fn cancel(&self, requester: &Requester, id: &str) -> Result<Invocation, Problem>;
    async fn read_output(
        &self,
        requester: &Requester,
        id: &str,
        offset: u64,
    ) -> Result<ReadOutputResponse, Problem>;
}
