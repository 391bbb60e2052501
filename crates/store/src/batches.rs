//! Group commit. A lone server that syncs every write does so one message at a time, but takes only a few
//! syncs for an atomic batch of any length. So the writes that come while one is being stored go together.

use std::time::Duration;

use async_nats::jetstream::message::PublishMessage;
use futures::future::join_all;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use crate::{
    Error,
    stream::{Stream, bounded},
    write::Written,
};

/// A batch costs as many syncs as four single writes.
const FEWEST: usize = 6;
const MOST: usize = 128;
/// A round that hangs holds up the next only this long.
const TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Batches(mpsc::UnboundedSender<Write>);

struct Write {
    subject: String,
    message: PublishMessage,
    answer: oneshot::Sender<Written>,
}

impl Batches {
    pub fn start(stream: Stream) -> Self {
        let (sender, mut waiting) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut round = Vec::new();
            while waiting.recv_many(&mut round, MOST).await > 0 {
                let wanted = round.drain(..).filter(|write: &Write| !write.answer.is_closed()).collect();
                let _ = timeout(TIMEOUT, tokio::spawn(store(stream.clone(), wanted))).await;
            }
        });
        Self(sender)
    }

    /// As [`Stream::send`].
    pub async fn write(&self, subject: String, message: PublishMessage) -> Written {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send(Write { subject, message, answer });
        bounded(async { answered.await.map_err(Error::unavailable) }).await?
    }
}

async fn store(stream: Stream, round: Vec<Write>) {
    // NATS refuses a whole batch for one lost compare-and-set, and then each write must speak for itself.
    if round.len() >= FEWEST
        && let Ok(Some(last)) = together(&stream, &round).await
    {
        for (sequence, write) in ((last + 1).saturating_sub(round.len() as u64)..).zip(round) {
            let _ = write.answer.send(Ok(Some(sequence)));
        }
        return;
    }
    let alone = async |write: Write| write.answer.send(stream.send(write.subject, write.message).await);
    join_all(round.into_iter().map(alone)).await;
}

async fn together(stream: &Stream, round: &[Write]) -> Written {
    let id = uuid::Uuid::new_v4().simple().to_string();
    for (number, Write { subject, message, .. }) in (1usize..).zip(round) {
        let message =
            message.clone().header("Nats-Batch-Id", &*id).header("Nats-Batch-Sequence", number.to_string());
        if number == round.len() {
            return stream.send(subject.clone(), message.header("Nats-Batch-Commit", "1")).await;
        }
        let message = message.outbound_message(subject.clone());
        let sent = stream.client.publish_with_headers(
            message.subject,
            message.headers.unwrap_or_default(),
            message.payload,
        );
        bounded(async { sent.await.map_err(Error::unavailable) }).await?;
    }
    Ok(None)
}
