//! What a change to a file must pass first: the quota in a scratch folder, and the worker's lease in a volume.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use skillet_skill::Lease;
use wasmtime_wasi::p2::{
    DynOutputStream, OutputStream, Pollable, StreamError, StreamResult,
    bindings::filesystem::types::ErrorCode,
};

use crate::denial::{Denial, LastDenial};

/// What an empty file or folder counts towards the quota.
pub(super) const ENTRY_BYTES: u64 = 4096;

pub(super) enum Guard {
    None,
    Quota(ScratchQuota),
    Lease(Arc<dyn Lease>),
}

impl Guard {
    pub fn spend(&self, bytes: u64) -> Result<(), ErrorCode> {
        if let Self::Quota(quota) = self { quota.spend(bytes) } else { Ok(()) }
    }

    pub async fn confirm_lease(&self) {
        if let Self::Lease(lease) = self {
            lease.confirm().await;
        }
    }

    pub fn wrap(self, stream: DynOutputStream) -> DynOutputStream {
        Box::new(GuardedStream { stream, guard: self, buffered: Vec::new(), failed: None })
    }
}

/// Counts the bytes written. Removing a file refunds nothing, so the quota also bounds the wear on the disk.
#[derive(Clone)]
pub(super) struct ScratchQuota {
    limit: u64,
    left: Arc<AtomicU64>,
    last_denial: LastDenial,
    denial: fn(u64) -> Denial,
}

impl ScratchQuota {
    pub fn new(limit: u64, last_denial: LastDenial, denial: fn(u64) -> Denial) -> Self {
        Self { limit, left: AtomicU64::new(limit).into(), last_denial, denial }
    }

    pub fn spend(&self, bytes: u64) -> Result<(), ErrorCode> {
        self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).map(drop).map_err(|_| {
            self.last_denial.set((self.denial)(self.limit));
            ErrorCode::InsufficientSpace
        })
    }

    /// Whether nothing has been spent, apart from the current attempt to create a file.
    pub fn is_untouched(&self) -> bool {
        self.limit - self.left.load(Relaxed) <= ENTRY_BYTES
    }
}

struct GuardedStream {
    stream: DynOutputStream,
    guard: Guard,
    /// Bytes written while the lease was stale. `write` cannot wait, so they stay here until the guest's next poll.
    buffered: Vec<u8>,
    failed: Option<StreamError>,
}

#[async_trait::async_trait]
impl OutputStream for GuardedStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if !self.buffered.is_empty() {
            return Err(StreamError::trap("write not permitted: check_write not called first"));
        }
        self.guard.spend(bytes.len() as u64).map_err(no_space)?;
        if matches!(&self.guard, Guard::Lease(lease) if !lease.is_fresh()) {
            self.buffered = bytes.into();
            return Ok(());
        }
        self.stream.write(bytes)
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.ready().await;
        self.failed.take().map_or(Ok(()), Err)?;
        self.guard.spend(bytes.len() as u64).map_err(no_space)?;
        self.guard.confirm_lease().await;
        self.stream.blocking_write_and_flush(bytes).await
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.stream.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.failed.take().map_or(Ok(()), Err)?;
        if self.buffered.is_empty() { self.stream.check_write() } else { Ok(0) }
    }

    async fn cancel(&mut self) {
        self.ready().await;
        self.stream.cancel().await;
    }
}

#[async_trait::async_trait]
impl Pollable for GuardedStream {
    async fn ready(&mut self) {
        if !self.buffered.is_empty() {
            self.guard.confirm_lease().await;
            self.failed = self.stream.write(std::mem::take(&mut self.buffered).into()).err();
        }
        self.stream.ready().await;
    }
}

fn no_space(_: ErrorCode) -> StreamError {
    StreamError::LastOperationFailed(io::Error::from(rustix::io::Errno::NOSPC).into())
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;

    use tokio::sync::watch;
    use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

    use super::*;

    struct SwitchedLease(watch::Receiver<bool>);

    impl Lease for SwitchedLease {
        fn is_fresh(&self) -> bool {
            *self.0.borrow()
        }

        fn confirm(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
            Box::pin(async { drop(self.0.clone().wait_for(|held| *held).await) })
        }
    }

    async fn waits(work: impl Future) -> bool {
        tokio::select! {
            biased;
            _ = work => false,
            () = std::future::ready(()) => true,
        }
    }

    #[tokio::test]
    async fn bytes_wait_for_the_lease_and_keep_their_order() {
        let file = MemoryOutputPipe::new(100);
        let (held, lease) = watch::channel(true);
        let mut stream = Guard::Lease(Arc::new(SwitchedLease(lease))).wrap(Box::new(file.clone()));
        stream.write("a".into()).unwrap();
        held.send_replace(false);
        assert!(waits(stream.blocking_write_and_flush("x".into())).await);
        stream.write("b".into()).unwrap();
        assert!(waits(stream.ready()).await);
        assert_eq!((stream.check_write().unwrap(), file.contents()), (0, "a".into()));

        held.send_replace(true);
        stream.blocking_write_and_flush("c".into()).await.unwrap();
        assert_eq!(file.contents(), "abc");
    }
}
