use async_trait::async_trait;
use skillet_proto::v1::{
    Invocation, InvokeRequest, ReadOutputResponse, ReadResourceRequest, ReadResourceResponse, RouteRequest,
    RouteResponse, Skill,
};
use skillet_skill::Problem;
use std::time::Duration;

/// The most of an output, a file or a list of skills in one result. Claude Code refuses a result of over 25,000 tokens.
pub const PAGE_BYTES: u32 = 20 << 10;

/// On whose behalf a request is made.
#[derive(Default)]
pub struct Asker {
    /// Over HTTP, the token that came with the request, which is empty if none did.
    pub token: Option<String>,
    pub session_id: String,
    pub traceparent: Option<String>,
}

/// A router, or the same in this process. Calls go by their `request_id`.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Fails if the asker is not let in. An outage is left for the request itself to meet.
    async fn admit(&self, asker: &Asker) -> Result<(), Problem>;
    async fn names(&self, asker: &Asker) -> Result<Vec<String>, Problem>;
    async fn describe(&self, asker: &Asker, skill: &str) -> Result<Skill, Problem>;
    async fn read_resource(
        &self,
        asker: &Asker,
        request: ReadResourceRequest,
    ) -> Result<ReadResourceResponse, Problem>;
    async fn route(&self, asker: &Asker, request: RouteRequest) -> Result<RouteResponse, Problem>;
    async fn invoke(&self, asker: &Asker, request: InvokeRequest) -> Result<Invocation, Problem>;
    async fn get(&self, asker: &Asker, id: &str, wait: Duration) -> Result<Invocation, Problem>;
    async fn confirm(&self, asker: &Asker, id: &str, wait: Duration) -> Result<Invocation, Problem>;
    async fn cancel(&self, asker: &Asker, id: &str) -> Result<Invocation, Problem>;
    async fn read_output(&self, asker: &Asker, id: &str, offset: u64) -> Result<ReadOutputResponse, Problem>;
}
