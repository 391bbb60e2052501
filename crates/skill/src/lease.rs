//! The check that fences off a worker which has lost its call.

use std::pin::Pin;

/// A worker's right to do a call's irreversible work.
///
/// A worker that froze or was cut off may have lost its call to a person, who may have had the work done again. Code
/// that lets a write leave the worker must therefore confirm the lease first.
pub trait Lease: Send + Sync {
    /// Whether the lease was confirmed so recently that a write may go out without confirming it again.
    fn is_fresh(&self) -> bool;

    /// Returns once the lease is confirmed. If the lease was lost, this never returns, and the worker drops the run.
    fn confirm(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>>;
}
