//! Group commit. A single server that syncs every write does so one message at a time, but needs only a few syncs for
//! an atomic batch of any length. So the writes that arrive while one batch is being stored form the next batch.

use std::time::Duration;

use async_nats::jetstream::message::{OutboundMessage, PublishMessage};
use futures::future::join_all;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::raw_stream::{RawStream, Written, request};

/// A batch costs as many syncs as four single writes.
const MIN_WRITES: usize = 6;
const MAX_WRITES: usize = 128;
/// A batch that hangs delays the next batch only this long.
const TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Batches(mpsc::UnboundedSender<Write>);

struct Write {
    subject: String,
    message: PublishMessage,
    reply: oneshot::Sender<Written>,
}

impl Batches {
    pub fn start(stream: RawStream) -> Self {
        let (sender, mut waiting) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while waiting.recv_many(&mut batch, MAX_WRITES).await > 0 {
                let wanted = batch.drain(..).filter(|write: &Write| !write.reply.is_closed()).collect();
                let _ = timeout(TIMEOUT, tokio::spawn(store(stream.clone(), wanted))).await;
            }
        });
        Self(sender)
    }

    /// As [`RawStream::send`].
    pub async fn write(&self, subject: String, message: PublishMessage) -> Written {
        let (reply, replied) = oneshot::channel();
        let _ = self.0.send(Write { subject, message, reply });
        request(replied).await?
    }
}

async fn store(stream: RawStream, batch: Vec<Write>) {
    // NATS refuses a whole batch if one compare-and-set fails, and the writes are then sent singly.
    if batch.len() >= MIN_WRITES
        && let Ok(Some(last)) = send_atomically(&stream, &batch).await
    {
        for (sequence, write) in ((last + 1).saturating_sub(batch.len() as u64)..).zip(batch) {
            let _ = write.reply.send(Ok(Some(sequence)));
        }
        return;
    }
    let alone = async |write: Write| write.reply.send(stream.send(write.subject, write.message).await);
    join_all(batch.into_iter().map(alone)).await;
}

async fn send_atomically(stream: &RawStream, batch: &[Write]) -> Written {
    let id = uuid::Uuid::new_v4().simple().to_string();
    for (number, Write { subject, message, .. }) in (1usize..).zip(batch) {
        let message =
            message.clone().header("Nats-Batch-Id", &*id).header("Nats-Batch-Sequence", number.to_string());
        if number == batch.len() {
            return stream.send(subject.clone(), message.header("Nats-Batch-Commit", "1")).await;
        }
        let OutboundMessage { subject, headers, payload } = message.outbound_message(subject.clone());
        request(stream.client.publish_with_headers(subject, headers.unwrap_or_default(), payload)).await?;
    }
    Ok(None)
}
