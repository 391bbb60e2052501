//! Padding in a stream of its own, which holds storage in NATS until accepted calls need it.
//!
//! A client is not told a single server's `max_file_store`, and a server that has reached that limit refuses every
//! write, even one that would end a call. Removing padding is then the only way to free storage. The padding that is
//! left also tells every router and worker how full NATS is.

use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;
use tokio::time::timeout;

use super::raw_stream::{RawStream, StreamInfo, WriteError};
use crate::{
    Error, Result,
    layout::{self, Priority},
    stream::POLL,
};

const CHUNK_BYTES: u64 = 256 << 10;
/// NATS can pass its limit by one message, so a part of less than 1 MiB might free nothing.
const MIN_CHUNKS: u64 = 4;
const MAX_CHUNKS: u64 = 512;
/// The part for results grows to a quarter of the bytes that calls have stored.
const STORED_PER_RESERVED: u64 = 4;
/// New calls are admitted again only if this much fits beside the reserve.
const MARGIN_CHUNKS: u64 = 2;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Part {
    Results,
    Endings,
}

pub(super) struct Reserve(pub RawStream);

impl Part {
    /// The lowest priority that may still write once this part is released.
    pub fn threshold_without(self) -> Priority {
        match self {
            Self::Results => Priority::Progress,
            Self::Endings => Priority::Ending,
        }
    }

    fn subject(self, kind: &str) -> String {
        format!("{}.{self}.{kind}", layout::RESERVE)
    }

    /// A part counts only once it has been filled, which a marker message records.
    fn is_complete(self, info: &StreamInfo) -> bool {
        info.count(&self.subject("whole")) > 0
    }
}

impl Reserve {
    pub async fn info(&self) -> Result<Option<StreamInfo>> {
        self.0.info(Some(">")).await
    }

    /// The lowest priority that may write, judged by the padding that is left.
    pub fn threshold(info: &StreamInfo) -> Priority {
        let missing = [Part::Endings, Part::Results].into_iter().find(|part| !part.is_complete(info));
        missing.filter(|_| is_padded(info)).map_or(Priority::New, Part::threshold_without)
    }

    pub fn bytes_for_results(info: &StreamInfo) -> u64 {
        info.count(&Part::Results.subject("chunk")) * CHUNK_BYTES
    }

    /// Whether [`Self::fill`] has work to do, while calls have `stored` bytes.
    pub fn lacks(info: &StreamInfo, part: Part, stored: u64) -> bool {
        is_padded(info)
            && (!part.is_complete(info) || info.count(&part.subject("chunk")) < chunks(part, stored))
    }

    /// Fills a part, or releases all of it if it does not fit. Several processes may do this at once.
    pub async fn fill(&self, part: Part, stored: u64) -> Result<()> {
        let (chunk, mut least) = (part.subject("chunk"), 0);
        let was_complete = loop {
            let info = self.info().await?.ok_or_else(|| Error::unavailable("the reserve is gone"))?;
            match info.count(&chunk) {
                count if count < least => return Err(Error::unavailable("the reserve was needed")),
                count if count >= chunks(part, stored) => break part.is_complete(&info),
                count => least = count + 1,
            }
            self.put(part, &chunk, CHUNK_BYTES).await?;
        };
        if was_complete {
            return Ok(());
        }
        if part == Part::Results {
            for _ in 0..MARGIN_CHUNKS {
                self.put(part, &part.subject("margin"), CHUNK_BYTES).await?;
            }
        }
        self.put(part, &part.subject("whole"), 0).await?;
        self.remove(part.subject("margin")).await
    }

    pub async fn release(&self, part: Part) -> Result<()> {
        self.remove(part.subject("*")).await
    }

    /// Removes padding, and tells every process that the reserve has changed.
    async fn remove(&self, subjects: String) -> Result<()> {
        self.0.purge(subjects).await?;
        let _ = timeout(POLL, self.0.client.publish(layout::RESERVE_WAKE, Bytes::new())).await;
        Ok(())
    }

    async fn put(&self, part: Part, subject: &str, bytes: u64) -> Result<()> {
        let padding = PublishMessage::build().payload(vec![0; bytes as usize].into());
        let written = self.0.send(subject.into(), padding).await;
        if matches!(written, Err(WriteError::Full)) {
            self.release(part).await?;
        }
        written.map(drop).map_err(Into::into)
    }
}

/// Where every stream has a limit of its own, removing padding from one would free nothing for another. A cluster
/// that is full cannot agree to remove any.
fn is_padded(info: &StreamInfo) -> bool {
    info.quota().is_none() && info.config.num_replicas == 1
}

fn chunks(part: Part, stored: u64) -> u64 {
    match part {
        Part::Results => (stored / STORED_PER_RESERVED / CHUNK_BYTES).clamp(MIN_CHUNKS, MAX_CHUNKS),
        Part::Endings => MIN_CHUNKS,
    }
}
