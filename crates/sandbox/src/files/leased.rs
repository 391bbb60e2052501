//! A stream to a file in a volume, which writes only while the worker's lease is confirmed.

use std::sync::Arc;

use bytes::Bytes;
use skillet_skill::Lease;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

pub(super) struct LeasedStream {
    stream: DynOutputStream,
    lease: Arc<dyn Lease>,
    /// Bytes written while the lease was stale. `write` cannot wait, so they stay here until the guest's next poll.
    buffered: Vec<u8>,
    failed: Option<StreamError>,
}

impl LeasedStream {
    pub fn wrap(stream: DynOutputStream, lease: Arc<dyn Lease>) -> DynOutputStream {
        Box::new(Self { stream, lease, buffered: Vec::new(), failed: None })
    }

    async fn write_buffered(&mut self) {
        if !self.buffered.is_empty() {
            self.lease.confirm().await;
            self.failed = self.stream.write(std::mem::take(&mut self.buffered).into()).err();
        }
        self.stream.ready().await;
    }
}

#[async_trait::async_trait]
impl OutputStream for LeasedStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if !self.buffered.is_empty() {
            return Err(StreamError::trap("write not permitted: check_write not called first"));
        }
        if self.lease.is_fresh() {
            return self.stream.write(bytes);
        }
        self.buffered = bytes.into();
        Ok(())
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.write_buffered().await;
        self.failed.take().map_or(Ok(()), Err)?;
        self.lease.confirm().await;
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
        self.write_buffered().await;
        self.stream.cancel().await;
    }
}

#[async_trait::async_trait]
impl Pollable for LeasedStream {
    async fn ready(&mut self) {
        self.write_buffered().await;
    }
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
        let mut stream = LeasedStream::wrap(Box::new(file.clone()), Arc::new(SwitchedLease(lease)));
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
