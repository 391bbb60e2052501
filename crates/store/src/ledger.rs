//! The ledger holds one record for each call, and changes a record only by compare-and-set.

use std::{ops::RangeInclusive, time::Duration};

use async_nats::jetstream::message::PublishMessage;
use metrics::{counter, histogram};
use skillet_engine::{CallSummary, FORMAT, InvocationId, Phase, RECORD_BYTES, Record, SUMMARY_HEADER_BYTES};
use skillet_skill::{Code, JsonText};
use tokio::time::{Instant, sleep};

use crate::{
    Error, Result, Wakeups,
    layout::{self, FINISHED_HEADER, Priority, SUMMARY_HEADER},
    stream::{Stream, call_of, document, to_json},
};

/// On a cluster, the write that won a race can take a moment to become readable.
const RACE_PAUSE: Duration = Duration::from_millis(5);
pub(crate) const RACE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Ledger {
    pub(crate) stream: Stream,
    /// Points at the records that wait for a person, so that listing them reads no others.
    pub(crate) waiting: Stream,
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

/// Whether a write that leaves a call finished or waiting for a person is announced and counted.
#[derive(Clone, Copy, PartialEq)]
enum Announce {
    Yes,
    No,
}

impl Ledger {
    pub async fn get(&self, id: &InvocationId) -> Result<Option<Entry>> {
        let Some(message) = self.stream.find(id).await? else { return Ok(None) };
        Ok(Some(Entry { record: document(&message, FORMAT)?, revision: message.sequence }))
    }

    /// Whether none of these calls has a record. Any replica may answer, so a recent record can be missed.
    pub async fn seem_free(&self, ids: impl Iterator<Item = &InvocationId>) -> bool {
        self.stream.log.seems_to_lack(ids.map(|id| self.stream.subject(id)).collect()).await
    }

    /// Stores a record unless its key is taken. Of any number of concurrent writers, exactly one gets `New`.
    pub async fn create(&self, record: Record) -> Result<Created> {
        let record = record.with_format();
        let deadline = Instant::now() + RACE_TIMEOUT;
        loop {
            let written = self.write(&record, 0, Announce::Yes).await;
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
            pause_for_race(deadline).await?;
        }
    }

    /// Stores `next` if `revision` is still current, and returns `None` if it is not.
    pub async fn replace(&self, revision: u64, next: Record) -> Result<Option<Entry>> {
        let next = next.with_format();
        Ok(self.write(&next, revision, Announce::Yes).await?.map(|revision| Entry { record: next, revision }))
    }

    /// Applies `change`, reading again after each lost race, until its result is stored or it returns `None`.
    /// Returns the record as it then stands, or `None` if it is gone.
    pub async fn update(
        &self,
        entry: Entry,
        change: impl Fn(&Record) -> Option<Record>,
    ) -> Result<Option<Entry>> {
        self.apply(entry, change, Announce::Yes).await
    }

    /// As [`Self::update`], for a change that leaves the call's state as it is. Nobody is woken, and nothing is counted.
    pub async fn amend(
        &self,
        entry: Entry,
        change: impl Fn(&Record) -> Option<Record>,
    ) -> Result<Option<Entry>> {
        self.apply(entry, change, Announce::No).await
    }

    /// Wakes when the call finishes or waits for a person. Listen first and read afterwards, or the moment can be missed.
    pub async fn listen(&self, acceptance: &str) -> Wakeups {
        self.stream.listen(layout::call_wake(acceptance)).await
    }

    /// The first and the last position in use.
    pub async fn extent(&self) -> Result<RangeInclusive<u64>> {
        Ok(self.stream.log.state().await?.extent)
    }

    /// The next record after `position` that waits for a person, and its own position.
    pub async fn next_waiting(&self, mut position: u64) -> Result<Option<(u64, Record)>> {
        while let Some(pointer) = self.waiting.log.next(">", position).await? {
            position = pointer.sequence;
            let Some(id) = call_of(&pointer) else { continue };
            match self.get(&id).await {
                Ok(Some(entry)) if waits_for_a_person(&entry.record) => {
                    return Ok(Some((position, entry.record)));
                }
                Ok(Some(entry)) if entry.record.outcome().is_some() => self.drop_pointer(&id).await?,
                Err(outage @ Error::Unavailable(_)) => return Err(outage),
                Err(error) => tracing::error!("a waiting call cannot be listed: {error}"),
                Ok(_) => {}
            }
        }
        Ok(None)
    }

    /// Removes an ended call from the list of calls that wait for a person.
    pub async fn drop_pointer(&self, id: &InvocationId) -> Result<()> {
        self.waiting.purge(id).await
    }

    /// Removes a call's record, which frees its key.
    pub async fn remove(&self, id: &InvocationId) -> Result<()> {
        self.stream.purge(id).await?;
        self.drop_pointer(id).await
    }

    async fn apply(
        &self,
        mut entry: Entry,
        change: impl Fn(&Record) -> Option<Record>,
        announce: Announce,
    ) -> Result<Option<Entry>> {
        let deadline = Instant::now() + RACE_TIMEOUT;
        while let Some(record) = change(&entry.record).map(Record::with_format) {
            if let Some(revision) = self.write(&record, entry.revision, announce).await? {
                return Ok(Some(Entry { record, revision }));
            }
            pause_for_race(deadline).await?;
            let Some(current) = self.get(&entry.record.call.id).await? else { return Ok(None) };
            entry = current;
        }
        Ok(Some(entry))
    }

    async fn write(&self, record: &Record, revision: u64, announce: Announce) -> Result<Option<u64>> {
        let id = &record.call.id;
        // The pointer is written first: a surplus pointer is skipped, but a missing one would hide a ticket.
        if waits_for_a_person(record) {
            let pointer = PublishMessage::build().expected_last_subject_sequence(0);
            self.waiting.write(id, pointer).await?;
        }
        let mut json = to_json(record);
        if json.len() > RECORD_BYTES {
            json = to_json(&record.shortened());
        }
        let summary = record.summary();
        let mut header = JsonText::new(&summary);
        if header.as_str().len() > SUMMARY_HEADER_BYTES {
            header = JsonText::new(&CallSummary { steps: Vec::new(), ..summary.clone() });
        }
        let mut message =
            PublishMessage::build().payload(json.clone()).header(SUMMARY_HEADER, header.as_str());
        if record.outcome().is_some() {
            // Only a finished record has a lifetime; the server removes it when that ends.
            message = message.ttl(Duration::from_secs(record.call.retention_seconds));
            if !record.progress.has_blobs && record.progress.keys.is_empty() && !record.has_waited() {
                message = message.header(FINISHED_HEADER, "true");
            }
        }
        let message = message.expected_last_subject_sequence(revision);
        let subject = self.stream.subject(id);
        let written = self.stream.log.append_hedged(priority(record, revision), subject, message).await?;
        if written.is_some() && announce == Announce::Yes && !record.needs_a_job() {
            // Nobody can be waiting for a record that is new.
            if revision > 0 {
                // An end user's token is nowhere but in the ledger, which an empty wake-up makes the waiter read.
                let payload = if record.tokens.is_empty() { json } else { Default::default() };
                self.stream.wake_with(layout::call_wake(&record.call.acceptance), payload).await;
            }
            count(record, summary);
        }
        Ok(written)
    }
}

/// Calls are counted here because workers, sweepers and people all end calls, and only one of their writes wins.
fn count(record: &Record, CallSummary { skill, state, cause, accepted_at, finished_at, .. }: CallSummary) {
    // Announcing a ticket writes its record again.
    if finished_at.is_some() || record.open_ticket().is_some_and(|ticket| ticket.notification.attempts == 0) {
        let code = cause.as_ref().map_or("", Code::built_in_name);
        counter!("skillet_calls_total", "skill" => skill.to_string(), "state" => state.as_str(), "code" => code).increment(1);
    }
    if let Some(end) = finished_at.filter(|_| !record.has_waited()) {
        histogram!("skillet_call_duration_seconds", "pool" => record.call.pin.pool.to_string())
            .record(end.duration_since(accepted_at).as_secs_f64().max(0.0));
    }
}

fn priority(record: &Record, previous_revision: u64) -> Priority {
    let has_output = record.outcome().is_some_and(|outcome| outcome.ending.output().is_some());
    match previous_revision {
        0 => Priority::New,
        // This write stops work in doubt, and leads to a ticket if there is no space to verify that work.
        _ if record.phase == Phase::Queued && record.progress.is_verifying() => Priority::Ending,
        _ if record.needs_a_job() || has_output => Priority::Progress,
        _ => Priority::Ending,
    }
}

fn waits_for_a_person(record: &Record) -> bool {
    matches!(record.phase, Phase::AwaitingHuman | Phase::NeedsConfirmation)
}

pub(crate) async fn pause_for_race(deadline: Instant) -> Result<()> {
    sleep(RACE_PAUSE).await;
    if Instant::now() < deadline { Ok(()) } else { Err(Error::unavailable("a write kept losing to others")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_can_be_verified_is_stopped_even_when_storage_is_full() {
        let stopped = include_str!("../../engine/formats/record-2-verifying.json");
        let stopped: Record = serde_json::from_str(stopped).unwrap();
        assert_eq!(priority(&stopped, 1), Priority::Ending);
        assert_eq!(priority(&Record::accept(stopped.call), 1), Priority::Progress);
    }
}
