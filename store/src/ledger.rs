//! One record per call, changed only by compare-and-set.

use std::time::Duration;

use skillet_engine::{FORMAT, InvocationId, Record};
use tokio::time::{Instant, sleep};

use crate::{
    Error, Reminders, Wakeups, layout,
    stream::{Stream, decode, encode},
};

/// Lets the sweeper pass over a finished record without reading it.
pub(crate) const FINISHED_HEADER: &str = "Skillet-Finished";
/// On a cluster, the write that won a race can take a moment to become readable.
const RACE_PAUSE: Duration = Duration::from_millis(5);
const RACE_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Ledger {
    stream: Stream,
}

/// A record, and the revision that a change to it must be based on.
#[derive(Clone, Debug)]
pub struct Entry {
    pub record: Record,
    pub revision: u64,
}

pub enum Created {
    New(Entry),
    Existing(Entry),
}

impl Ledger {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream }
    }

    pub async fn get(&self, id: &InvocationId) -> Result<Option<Entry>, Error> {
        let subject = subject(id);
        let Some(message) = self.stream.last(&subject).await? else { return Ok(None) };
        Ok(Some(Entry { record: decode(&subject, &message.payload, FORMAT)?, revision: message.sequence }))
    }

    /// Stores a record unless its key is taken. Of any number of racers, one gets `New`.
    pub async fn create(&self, record: Record) -> Result<Created, Error> {
        let give_up = Instant::now() + RACE_PATIENCE;
        loop {
            let written = self.write(&record, 0).await;
            if let Ok(Some(revision)) = written {
                return Ok(Created::New(Entry { record, revision }));
            }
            match self.get(&record.call.id).await? {
                Some(entry) if entry.record.call.acceptance == record.call.acceptance => {
                    return Ok(Created::New(entry));
                }
                Some(entry) => return Ok(Created::Existing(entry)),
                None => written.map(drop)?,
            }
            pause_for_race(give_up).await?;
        }
    }

    /// Stores `next` if `revision` is still current; `None` if it is not.
    pub async fn replace(&self, revision: u64, next: Record) -> Result<Option<Entry>, Error> {
        Ok(self.write(&next, revision).await?.map(|revision| Entry { record: next, revision }))
    }

    /// Applies `change`, reading again after each lost race, until it is stored or declines.
    /// Returns the record as it then stands, or `None` if it is gone.
    pub async fn update(
        &self,
        mut entry: Entry,
        change: impl Fn(&Record) -> Option<Record>,
    ) -> Result<Option<Entry>, Error> {
        let give_up = Instant::now() + RACE_PATIENCE;
        while let Some(next) = change(&entry.record) {
            if let Some(stored) = self.replace(entry.revision, next).await? {
                return Ok(Some(stored));
            }
            pause_for_race(give_up).await?;
            let Some(current) = self.get(&entry.record.call.id).await? else { return Ok(None) };
            entry = current;
        }
        Ok(Some(entry))
    }

    /// Wakes when the call finishes. Listen first and read afterwards, or the moment can be missed.
    pub async fn listen(&self, id: &InvocationId) -> Wakeups {
        self.stream.listen(layout::finished_wake(id)).await
    }

    pub async fn reminders(&self) -> Result<Reminders, Error> {
        Reminders::open(&self.stream).await
    }

    async fn write(&self, record: &Record, revision: u64) -> Result<Option<u64>, Error> {
        let finished = record.outcome().is_some();
        let mut message = encode(record).expected_last_subject_sequence(revision);
        if finished {
            // Only a finished record has a lifetime; the server removes it when that ends.
            message = message
                .header(FINISHED_HEADER, "true")
                .ttl(Duration::from_secs(record.call.retention_seconds));
        }
        let written = self.stream.write(subject(&record.call.id), message).await?;
        if finished && written.is_some() {
            self.stream.wake(layout::finished_wake(&record.call.id)).await;
        }
        Ok(written)
    }
}

fn subject(id: &InvocationId) -> String {
    format!("{}.{id}", layout::LEDGER)
}

async fn pause_for_race(give_up: Instant) -> Result<(), Error> {
    sleep(RACE_PAUSE).await;
    if Instant::now() < give_up { Ok(()) } else { Err(Error::unavailable("a write kept losing to others")) }
}
