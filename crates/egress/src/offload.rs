//! Keeps large messages off the thread that serves every call.

use std::{future::pending, panic::resume_unwind};

use tokio::task::{JoinError, spawn_blocking};

const SMALL_BYTES: usize = 32 << 10;

/// Does `work`, which reads `bytes` of text, on another thread if the text is large.
pub async fn offload<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes <= SMALL_BYTES {
        return work();
    }
    match spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down, and will drop this task.
        Err(Err(_)) => pending().await,
    }
}
