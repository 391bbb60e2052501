use std::pin::Pin;

/// A worker's right to do a call's irreversible work.
///
/// A worker that froze or was cut off may have lost its call to a person, who may have had the work done
/// again. So whatever lets a write out asks first.
pub trait Lease: Send + Sync {
    /// Whether the right was confirmed so lately that a write may go out without asking again.
    fn is_fresh(&self) -> bool;

    /// Returns once the right is confirmed. If it was lost, this never returns: the worker drops the run.
    fn confirm(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>>;
}
