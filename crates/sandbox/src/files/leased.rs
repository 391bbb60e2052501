//! A stream to a volume's file, whose bytes go out only while the worker's lease is confirmed.

use std::sync::Arc;

use bytes::Bytes;
use skillet_skill::Lease;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

pub(super) struct Leased {
    stream: DynOutputStream,
    lease: Arc<dyn Lease>,
    /// `write` cannot wait, so what comes while the lease is stale waits here for the guest's next poll.
    held: Vec<u8>,
    failed: Option<StreamError>,
}

impl Leased {
    pub fn wrap(stream: DynOutputStream, lease: Arc<dyn Lease>) -> DynOutputStream {
        Box::new(Self { stream, lease, held: Vec::new(), failed: None })
    }

    async fn let_out(&mut self) {
        if !self.held.is_empty() {
            self.lease.confirm().await;
            self.failed = self.stream.write(std::mem::take(&mut self.held).into()).err();
        }
        self.stream.ready().await;
    }
}

#[async_trait::async_trait]
impl OutputStream for Leased {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if !self.held.is_empty() {
            return Err(StreamError::trap("write not permitted: check_write not called first"));
        }
        if self.lease.is_fresh() {
            return self.stream.write(bytes);
        }
        self.held = bytes.into();
        Ok(())
    }

    async fn blocking_write_and_flush(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.let_out().await;
        self.failed.take().map_or(Ok(()), Err)?;
        self.lease.confirm().await;
        self.stream.blocking_write_and_flush(bytes).await
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.stream.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.failed.take().map_or(Ok(()), Err)?;
        if self.held.is_empty() { self.stream.check_write() } else { Ok(0) }
    }

    async fn cancel(&mut self) {
        self.let_out().await;
        self.stream.cancel().await;
    }
}

#[async_trait::async_trait]
impl Pollable for Leased {
    async fn ready(&mut self) {
        self.let_out().await;
    }
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;

    use tokio::sync::watch;
    use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

    use super::*;

    struct Switched(watch::Receiver<bool>);

    impl Lease for Switched {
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
        let (file, (held, lease)) = (MemoryOutputPipe::new(100), watch::channel(true));
        let mut stream = Leased::wrap(Box::new(file.clone()), Arc::new(Switched(lease)));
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
