//! Reads the summaries of calls from the headers of their records, so that NATS sends no arguments or outputs.

use std::{sync::Arc, time::Duration};

use async_nats::{
    HeaderMap,
    jetstream::consumer::{AckPolicy, DeliverPolicy, pull},
};
use futures::TryStreamExt;
use jiff::Timestamp;
use skillet_engine::{CallSummary, FORMAT};

use crate::{
    Error,
    backend::Consumer,
    stream::{Stream, bounded, decode},
};

pub(crate) const SUMMARY_HEADER: &str = "Skillet-Call";
const BATCH: usize = 2000;
/// If a process dies, NATS removes its consumer after this long.
const ABANDONED: Duration = Duration::from_secs(30);

/// Goes through the ledger in the order of the calls' latest changes.
pub struct CallSummaries {
    consumer: Arc<dyn Consumer>,
}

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
    fn read(headers: &HeaderMap, position: u64, changed_at: Timestamp) -> Option<Self> {
        let summary =
            decode(SUMMARY_HEADER, headers.get(SUMMARY_HEADER)?.as_str().as_bytes(), FORMAT).ok()?;
        Some(Self { position, changed_at, summary })
    }

    /// Reads the whole record, but needs no consumer. To start a consumer, NATS goes through every key of the ledger.
    pub(crate) async fn at(stream: &Stream, position: u64) -> Result<(Option<Self>, usize), Error> {
        let Some(message) = stream.at(position).await? else { return Ok((None, 0)) };
        let changed_at = Timestamp::from_nanosecond(message.time.unix_timestamp_nanos()).unwrap_or_default();
        Ok((Self::read(&message.headers, position, changed_at), message.payload.len()))
    }
}

impl CallSummaries {
    pub(crate) async fn open(stream: &Stream, start: Start) -> Result<Self, Error> {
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
        Ok(Self { consumer: stream.consumer(config).await? })
    }

    /// Returns the next batch of summaries, and whether more are waiting.
    pub async fn next(&self) -> Result<(Vec<Listed>, bool), Error> {
        bounded(async {
            let mut batch = self.consumer.fetch(BATCH, None).await?;
            let mut listed = Vec::new();
            let mut more = false;
            while let Some(delivered) = batch.try_next().await? {
                more = delivered.has_more;
                let read = |headers| Listed::read(headers, delivered.sequence, delivered.stored_at);
                listed.extend(delivered.message.headers.as_ref().and_then(read));
            }
            Ok((listed, more))
        })
        .await
    }

    /// Passes each summary up to the position `last` to `each`. This ends however busy the ledger is.
    pub async fn until(self, last: u64, mut each: impl FnMut(Listed)) -> Result<(), Error> {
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
