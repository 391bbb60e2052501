//! Reads the summaries of calls from the headers of their records, so that NATS sends no arguments or outputs.

use std::{sync::Arc, time::Duration};

use async_nats::jetstream::{
    consumer::{AckPolicy, DeliverPolicy, pull},
    message::StreamMessage,
};
use futures::TryStreamExt;
use jiff::Timestamp;
use skillet_engine::{CallSummary, FORMAT};

use crate::{
    Ledger, Result,
    backend::Consumer,
    layout::SUMMARY_HEADER,
    stream::{bounded, decode, stored_at},
};

const BATCH: usize = 2000;
/// If a process dies, NATS removes its consumer after this long.
const ABANDONED: Duration = Duration::from_secs(30);

/// Goes through the ledger in the order of the calls' latest changes.
pub struct CallSummaries(Arc<dyn Consumer>);

pub enum Start {
    Position(u64),
    Time(Timestamp),
}

/// A call's summary, with the position and the time of its record's latest write.
pub struct Listed {
    pub position: u64,
    pub changed_at: Timestamp,
    pub summary: CallSummary,
}

impl Listed {
    fn read(message: &StreamMessage) -> Option<Self> {
        let header = message.headers.get(SUMMARY_HEADER)?.as_str();
        let summary = decode(SUMMARY_HEADER, header.as_bytes(), FORMAT).ok()?;
        Some(Self { position: message.sequence, changed_at: stored_at(message), summary })
    }
}

impl Ledger {
    /// Returns the summary of the call at this position, and the number of bytes that were read for it. There is no
    /// summary if the call has changed since, or has expired.
    ///
    /// This reads the whole record, but needs no consumer. To start a consumer, NATS goes through every key of the ledger.
    pub async fn summary_at(&self, position: u64) -> Result<(Option<Listed>, usize)> {
        let message = self.stream.log.at(position).await?;
        Ok(message.map_or((None, 0), |message| (Listed::read(&message), message.payload.len())))
    }

    pub async fn summaries(&self, start: Start) -> Result<CallSummaries> {
        let deliver_policy = match start {
            Start::Position(position) => DeliverPolicy::ByStartSequence { start_sequence: position.max(1) },
            Start::Time(time) => {
                let since_epoch = time.max(Timestamp::UNIX_EPOCH).as_duration().unsigned_abs();
                DeliverPolicy::ByStartTime { start_time: (std::time::UNIX_EPOCH + since_epoch).into() }
            }
        };
        let config = pull::Config {
            deliver_policy,
            headers_only: true,
            ack_policy: AckPolicy::None,
            memory_storage: true,
            num_replicas: 1,
            inactive_threshold: ABANDONED,
            ..pull::Config::default()
        };
        self.stream.log.consumer(config).await.map(CallSummaries)
    }
}

impl CallSummaries {
    /// Returns the next batch of summaries, and whether more are waiting.
    pub async fn next(&self) -> Result<(Vec<Listed>, bool)> {
        let fetch = async { self.0.clone().fetch(BATCH, None).await?.try_collect().await };
        let batch: Vec<_> = bounded(fetch).await?;
        let listed = batch.iter().filter_map(|delivered| Listed::read(&delivered.message)).collect();
        Ok((listed, batch.last().is_some_and(|last| last.has_more)))
    }

    /// Passes each summary up to the position `last` to `each`. This ends however busy the ledger is.
    pub async fn until(self, last: u64, mut each: impl FnMut(Listed)) -> Result<()> {
        loop {
            let (listed, more) = self.next().await?;
            let ended = !more || listed.last().is_some_and(|call| call.position >= last);
            listed.into_iter().filter(|call| call.position <= last).for_each(&mut each);
            if ended {
                return Ok(());
            }
        }
    }
}
