//! Padding in a stream of its own, which holds room in NATS until accepted calls need it.
//!
//! A client is not told a lone server's `max_file_store`, and a server that has reached it refuses every write, even one
//! that would end a call. Removing padding is the one way to make room then. What is left of the padding also tells
//! every router and worker how full NATS is.

use async_nats::jetstream::message::PublishMessage;

use crate::{Error, layout, report::Report, room::Need, stream::Stream};

const CHUNK_BYTES: u64 = 256 << 10;
/// NATS can pass its limit by one message, so a part of less than 1 MiB might free nothing.
const LEAST_CHUNKS: u64 = 4;
const MOST_CHUNKS: u64 = 512;
/// The part for results grows to one byte for this many that calls have stored.
const STORED_PER_RESERVED: u64 = 4;
/// New calls are let in again only if this much fits beside the reserve.
const MARGIN_CHUNKS: u64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Results,
    Endings,
}

pub(crate) struct Reserve {
    pub stream: Stream,
}

impl Part {
    /// The least need that is still met once this part is given up.
    pub fn threshold_without(self) -> Need {
        match self {
            Self::Results => Need::Progress,
            Self::Endings => Need::Ending,
        }
    }

    fn subject(self, kind: &str) -> String {
        let name = match self {
            Self::Results => "results",
            Self::Endings => "endings",
        };
        format!("{}.{name}.{kind}", layout::RESERVE)
    }

    /// A part counts only once it has been filled, which a marker says.
    fn is_whole(self, report: &Report) -> bool {
        report.count(&self.subject("whole")) > 0
    }
}

impl Reserve {
    pub async fn report(&self) -> Result<Option<Report>, Error> {
        self.stream.report(Some(">")).await
    }

    /// The least need that the padding leaves room for.
    pub fn threshold(report: &Report) -> Need {
        let missing = [Part::Endings, Part::Results].into_iter().find(|part| !part.is_whole(report));
        missing.filter(|_| is_padded(report)).map_or(Need::New, Part::threshold_without)
    }

    /// Whether [`Self::fill`] has work to do, while calls have `stored` bytes.
    pub fn lacks(report: &Report, part: Part, stored: u64) -> bool {
        is_padded(report)
            && (!part.is_whole(report) || report.count(&part.subject("chunk")) < chunks(part, stored))
    }

    /// Fills a part, or else gives all of it up. Several processes may do this at once.
    pub async fn fill(&self, part: Part, stored: u64) -> Result<(), Error> {
        let (chunk, mut least) = (part.subject("chunk"), 0);
        let was_whole = loop {
            let report = self.report().await?.ok_or_else(|| Error::unavailable("the reserve is gone"))?;
            match report.count(&chunk) {
                count if count < least => return Err(Error::unavailable("the reserve was needed")),
                count if count >= chunks(part, stored) => break part.is_whole(&report),
                count => least = count + 1,
            }
            self.put(part, &chunk, CHUNK_BYTES).await?;
        };
        if was_whole {
            return Ok(());
        }
        if part == Part::Results {
            for _ in 0..MARGIN_CHUNKS {
                self.put(part, &part.subject("margin"), CHUNK_BYTES).await?;
            }
        }
        self.put(part, &part.subject("whole"), 0).await?;
        self.stream.purge(part.subject("margin")).await?;
        self.stream.wake(layout::RESERVE_WAKE.into()).await;
        Ok(())
    }

    pub async fn release(&self, part: Part) -> Result<(), Error> {
        self.stream.purge(part.subject("*")).await?;
        self.stream.wake(layout::RESERVE_WAKE.into()).await;
        Ok(())
    }

    async fn put(&self, part: Part, subject: &str, bytes: u64) -> Result<(), Error> {
        let padding = PublishMessage::build().payload(vec![0; bytes as usize].into());
        match self.stream.send(subject.into(), padding).await {
            Ok(_) => Ok(()),
            Err(refusal) => {
                if refusal.is_full() {
                    self.release(part).await?;
                }
                Err(refusal.into())
            }
        }
    }
}

/// Where every stream has a limit of its own, padding in one would make no room in another. A cluster that is full
/// cannot agree to remove any.
fn is_padded(report: &Report) -> bool {
    report.quota().is_none() && report.config.num_replicas == 1
}

fn chunks(part: Part, stored: u64) -> u64 {
    match part {
        Part::Results => (stored / STORED_PER_RESERVED / CHUNK_BYTES).clamp(LEAST_CHUNKS, MOST_CHUNKS),
        Part::Endings => LEAST_CHUNKS,
    }
}
