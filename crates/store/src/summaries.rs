//! Reads the outlines of calls from the headers of their records, so that NATS sends no arguments or outputs.

use std::{ops::RangeInclusive, time::Duration};

use async_nats::{
    HeaderMap,
    jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
};
use futures::TryStreamExt;
use jiff::Timestamp;
use skillet_engine::{CallSummary, FORMAT};

use crate::{
    Error,
    stream::{Stream, batch_size, bounded, decode},
};

pub(crate) const SUMMARY_HEADER: &str = "Skillet-Call";
const BATCH: usize = 2000;
/// NATS removes the reader of a process that died after this.
const ABANDONED: Duration = Duration::from_secs(30);

/// Goes through the ledger in the order of the calls' latest changes.
pub struct CallSummaries {
    stream: Stream,
    consumer: PullConsumer,
}

pub enum Start {
    Position(u64),
    Time(Timestamp),
}

pub struct Listed {
    pub position: u64,
    pub changed_at: Timestamp,
    pub outline: CallSummary,
}

impl Listed {
    fn read(headers: &HeaderMap, position: u64, stored_at_nanos: i128) -> Option<Self> {
        let outline =
            decode(SUMMARY_HEADER, headers.get(SUMMARY_HEADER)?.as_str().as_bytes(), FORMAT).ok()?;
        Some(Self {
            position,
            changed_at: Timestamp::from_nanosecond(stored_at_nanos).unwrap_or_default(),
            outline,
        })
    }

    /// Reads the whole record, but needs no consumer. To start one, NATS goes through every key of the ledger.
    pub(crate) async fn at(stream: &Stream, position: u64) -> Result<(Option<Self>, usize), Error> {
        let Some(message) = stream.at(position).await? else { return Ok((None, 0)) };
        Ok((
            Self::read(&message.headers, position, message.time.unix_timestamp_nanos()),
            message.payload.len(),
        ))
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
        let consumer =
            bounded(async { stream.handle.create_consumer(config).await.map_err(Error::unavailable) })
                .await?;
        Ok(Self { stream: stream.clone(), consumer })
    }

    /// The next few, and whether more are waiting.
    pub async fn next(&self) -> Result<(Vec<Listed>, bool), Error> {
        bounded(async {
            let mut batch = self
                .consumer
                .fetch()
                .max_messages(batch_size(&self.consumer, BATCH))
                .messages()
                .await
                .map_err(Error::unavailable)?;
            let (mut listed, mut more) = (Vec::new(), false);
            while let Some(message) = batch.try_next().await.map_err(Error::unavailable)? {
                let info = message.info().map_err(Error::unavailable)?;
                more = info.pending > 0;
                let read = |headers| {
                    Listed::read(headers, info.stream_sequence, info.published.unix_timestamp_nanos())
                };
                listed.extend(message.headers.as_ref().and_then(read));
            }
            Ok((listed, more))
        })
        .await
    }

    /// Ends at `last`, however busy the ledger is.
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

    /// The first and last positions in use.
    pub(crate) async fn extent(stream: &Stream) -> Result<RangeInclusive<u64>, Error> {
        let info = bounded(async { stream.handle.get_info().await.map_err(Error::unavailable) }).await?;
        Ok(info.state.first_sequence..=info.state.last_sequence)
    }
}

impl Drop for CallSummaries {
    fn drop(&mut self) {
        let (stream, name) = (self.stream.clone(), self.consumer.cached_info().name.clone());
        tokio::spawn(async move { stream.handle.delete_consumer(&name).await.is_ok() });
    }
}
