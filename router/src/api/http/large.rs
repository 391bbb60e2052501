//! Handles requests with large bodies on threads of their own, since parsing one would stall every other call.

use axum::{
    body::HttpBody,
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use tokio::runtime::{Builder, Handle};
use tokio_util::task::AbortOnDropHandle;

use super::Error;
use crate::problems::interrupted;

const SMALL_BODY_BYTES: u64 = 16 << 10;

/// The runtime lasts as long as the process, because tasks that a request starts there outlive the request.
pub(super) fn runtime() -> std::io::Result<Handle> {
    let runtime =
        Builder::new_multi_thread().worker_threads(2).thread_name("large-requests").enable_all().build()?;
    Ok(Box::leak(Box::new(runtime)).handle().clone())
}

pub(super) async fn offload(
    State(runtime): State<Handle>,
    request: Request,
    next: Next,
) -> Result<Response, Error> {
    if request.body().size_hint().upper().is_some_and(|bytes| bytes <= SMALL_BODY_BYTES) {
        return Ok(next.run(request).await);
    }
    Ok(AbortOnDropHandle::new(runtime.spawn(next.run(request))).await.map_err(interrupted)?)
}
