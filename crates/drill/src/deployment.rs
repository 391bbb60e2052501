//! The routers that a drill talks to.
//!
//! The drill's load makes single attempts with [`attempt`], so that the history has every answer and every silence.
//! Only its bookkeeping, such as reading calls back, retries across routers.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::anyhow;
use backon::{ConstantBuilder, Retryable};
use skillet_client::{Client, Rpc, problem_in};
use skillet_proto::v1::{self, get_invocation_request::Id};
use skillet_skill::Code;
use tokio::time::{Instant, sleep, timeout};
use tonic::Status;

/// Bounds one attempt, because a paused router never answers.
pub(crate) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a router may wait for a result. It is below `ATTEMPT_TIMEOUT`, so a healthy router answers in time.
pub(crate) const WAIT: prost_types::Duration = prost_types::Duration { seconds: 1, nanos: 500_000_000 };
pub(crate) const RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Deployment {
    pub routers: Vec<Client>,
    /// A client with a second caller's token, which only the drill's own cluster has.
    pub other_caller: Option<Client>,
    /// How long the drill waits for anything before it gives up.
    pub timeout: Duration,
    next_router: AtomicUsize,
}

impl Deployment {
    pub fn new(routers: Vec<Client>, other_caller: Option<Client>, timeout: Duration) -> Self {
        Self { routers, other_caller, timeout, next_router: AtomicUsize::new(0) }
    }

    pub fn router(&self, number: usize) -> &Client {
        &self.routers[number % self.routers.len()]
    }

    pub async fn send<R: Rpc>(&self, request: R) -> anyhow::Result<R::Response> {
        self.failover(request, self.timeout).await.map_err(to_error)
    }

    /// Tries the routers in turn, until one gives an answer that is neither an outage nor overload.
    pub async fn failover<R: Rpc>(&self, request: R, per_attempt: Duration) -> Result<R::Response, Status> {
        let deadline = Instant::now() + self.timeout;
        let try_next = || {
            let router = self.router(self.next_router.fetch_add(1, Relaxed));
            within(per_attempt, router.send_once(request.clone()))
        };
        let backoff = ConstantBuilder::new().with_delay(RETRY_DELAY).without_max_times();
        try_next.retry(backoff).when(|status| is_transient(status) && Instant::now() < deadline).await
    }

    pub async fn find_call(&self, request_id: &str) -> anyhow::Result<Option<v1::Invocation>> {
        let found = self.failover(get(Id::RequestId(request_id.into()), None), ATTEMPT_TIMEOUT).await;
        ignoring(Code::INVOCATION_NOT_FOUND, found)
    }

    pub async fn cancel(&self, invocation_id: String) -> anyhow::Result<v1::Invocation> {
        let id = Some(v1::cancel_request::Id::InvocationId(invocation_id));
        self.send(v1::CancelRequest { id, ..Default::default() }).await
    }

    /// Returns the number of jobs that wait or run, in all pools.
    pub async fn jobs(&self) -> anyhow::Result<u64> {
        Ok(self.send(v1::ListPoolsRequest {}).await?.pools.iter().map(|pool| pool.jobs).sum())
    }
}

/// Sends the request once, to one router.
pub(crate) async fn attempt<R: Rpc>(router: &Client, request: R) -> Result<R::Response, Status> {
    within(ATTEMPT_TIMEOUT, router.send_once(request)).await
}

pub(crate) fn get(id: Id, wait: Option<prost_types::Duration>) -> v1::GetInvocationRequest {
    v1::GetInvocationRequest { id: Some(id), wait, ..Default::default() }
}

/// Returns the problem code that a router refused a request with, or `None` if no router answered.
pub(crate) fn refusal(status: &Status) -> Option<Code> {
    problem_in(status).map(|problem| problem.code)
}

/// Turns a refusal with the code `expected` into `None`.
pub(crate) fn ignoring<T>(expected: Code, result: Result<T, Status>) -> anyhow::Result<Option<T>> {
    match result {
        Err(status) if refusal(&status) == Some(expected) => Ok(None),
        result => result.map(Some).map_err(to_error),
    }
}

pub(crate) fn to_error(status: Status) -> anyhow::Error {
    anyhow!("{}", status.message())
}

/// Repeats `check` until it returns something or `timeout` has passed.
pub(crate) async fn poll<T>(timeout: Duration, check: impl AsyncFn() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + timeout;
    loop {
        match check().await {
            None if Instant::now() < deadline => sleep(RETRY_DELAY).await,
            found => return found,
        }
    }
}

async fn within<T>(limit: Duration, rpc: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
    timeout(limit, rpc).await.unwrap_or_else(|_| Err(Status::unavailable("no answer")))
}

fn is_transient(status: &Status) -> bool {
    matches!(status.code(), tonic::Code::Unavailable | tonic::Code::ResourceExhausted)
        || refusal(status).is_none()
}
