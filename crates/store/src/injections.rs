//! Faults that an operator has injected. A process applies them only while it runs [`Injections::follow`].

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use async_nats::jetstream::message::PublishMessage;
use jiff::Timestamp;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use skillet_engine::{InvocationId, Record};
use skillet_skill::{Digest, Name};
use uuid::Uuid;

use crate::{
    Error, Health, layout,
    stream::{Stream, decode, encode},
};

const FORMAT: u32 = 1;
const PREFIX: &str = "flt_";
/// How long a fault is kept after its end, so that a drill can read which calls it hit.
const RETENTION: Duration = Duration::from_secs(3600);
const MAX_HITS_PER_PROCESS: u32 = 200;
const MAX_HITS_READ: usize = 1000;

#[derive(Clone)]
pub struct Injections {
    stream: Stream,
    /// The active faults by id, each with how often this process has applied it.
    followed: Arc<RwLock<BTreeMap<String, (Injection, AtomicU32)>>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Injection {
    format: u32,
    pub id: String,
    pub kind: FaultKind,
    pub scope: Scope,
    delay_millis: u64,
    pub status: u16,
    pub by: String,
    pub until: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    DelayJob,
    DuplicateJob,
    DropJob,
    CorruptJob,
    LoseAck,
    UpstreamError,
    UpstreamTimeout,
    SlowSkill,
    MissingGrant,
}

/// A fault hits the work that matches all of these fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scope {
    pub skill: Option<Name>,
    pub pool: Option<Name>,
    pub caller: Option<String>,
    /// The fraction of calls that is hit. A call that is hit is hit in each of its attempts.
    pub share: f64,
    /// Limits the fault to this many of a call's first attempts.
    pub attempts: Option<u32>,
}

impl Injection {
    pub fn new(
        kind: FaultKind,
        scope: Scope,
        delay: Duration,
        status: u16,
        by: String,
        until: Timestamp,
    ) -> Self {
        let id = format!("{PREFIX}{}", Uuid::new_v4().simple());
        Self { format: FORMAT, id, kind, scope, delay_millis: delay.as_millis() as u64, status, by, until }
    }

    pub fn delay(&self) -> Duration {
        Duration::from_millis(self.delay_millis)
    }

    pub fn is_active(&self) -> bool {
        Timestamp::now() < self.until
    }

    fn covers(&self, Record { call, attempts, .. }: &Record, skill: &Name) -> bool {
        let Scope { skill: only, pool, caller, share, attempts: max_attempts } = &self.scope;
        let bucket = || Digest::of_fields([&self.id, &call.id.to_string()]).as_number() % 10_000;
        self.is_active()
            && only.as_ref().is_none_or(|only| only == skill)
            && pool.as_ref().is_none_or(|pool| *pool == call.pin.pool)
            && caller.as_ref().is_none_or(|caller| *caller == call.caller)
            && max_attempts.is_none_or(|max| *attempts <= max)
            && (bucket() as f64) < share * 10_000.0
    }

    fn lifetime(&self) -> Duration {
        let left: Duration = self.until.duration_since(Timestamp::now()).try_into().unwrap_or_default();
        Duration::from_secs((left + RETENTION).as_secs())
    }
}

impl Injections {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream, followed: Arc::default() }
    }

    pub async fn put(&self, injection: &Injection) -> Result<(), Error> {
        self.stream.write(subject(&injection.id), encode(injection).ttl(injection.lifetime())).await?;
        self.stream.wake(layout::FAULTS_WAKE.into()).await;
        Ok(())
    }

    pub async fn get(&self, id: &str) -> Result<Option<Injection>, Error> {
        let Some(number) = id.strip_prefix(PREFIX).and_then(|rest| rest.parse::<Uuid>().ok()) else {
            return Ok(None);
        };
        let message = self.stream.last(&subject(&format!("{PREFIX}{}", number.simple()))).await?;
        message.map(|message| decode(&message.subject, &message.payload, FORMAT)).transpose()
    }

    /// Returns the faults stored after `position`, ended or not, and the position to go on from.
    pub async fn after(&self, mut position: u64) -> Result<(Vec<Injection>, u64), Error> {
        let mut found = Vec::new();
        while let Some(message) = self.stream.next(&subject("*"), position).await? {
            position = message.sequence;
            found.extend(decode(&message.subject, &message.payload, FORMAT));
        }
        Ok((found, position))
    }

    /// A sample of the calls that a fault was applied to.
    pub async fn hits(&self, injection: &Injection) -> Result<Vec<InvocationId>, Error> {
        let (subjects, mut calls, mut position) = (hit_subject(injection, "*"), Vec::new(), 0);
        while calls.len() < MAX_HITS_READ
            && let Some(hit) = self.stream.next(&subjects, position).await?
        {
            position = hit.sequence;
            calls.extend(hit.subject.rsplit('.').next().and_then(InvocationId::parse));
        }
        Ok(calls)
    }

    /// Keeps this process's list of active faults up to date. [`Self::find`] finds faults only while this runs.
    pub async fn follow(self, health: Arc<dyn Health>) {
        let (mut wakeups, mut position) = (self.stream.listen(layout::FAULTS_WAKE.into()).await, 0);
        let mut epoch = health.epoch();
        loop {
            if std::mem::replace(&mut epoch, health.epoch()) != epoch {
                position = 0;
            }
            let changed;
            (changed, position) = self.after(position).await.unwrap_or((Vec::new(), position));
            {
                let mut followed = self.followed.write();
                for injection in changed {
                    if injection.is_active() {
                        tracing::warn!(
                            fault = injection.id,
                            by = injection.by,
                            "an injected fault is active: {:?}",
                            injection.kind
                        );
                    }
                    followed.insert(injection.id.clone(), (injection, AtomicU32::new(0)));
                }
                followed.retain(|_, (injection, _)| injection.is_active());
                metrics::gauge!("skillet_faults_active").set(followed.len() as f64);
            }
            wakeups.next().await;
        }
    }

    /// A fault of one of these kinds that covers the work of `skill` in this call.
    pub fn find(&self, kinds: &[FaultKind], record: &Record, skill: &Name) -> Option<Injection> {
        let followed = self.followed.read();
        let mut all = followed.values().map(|(injection, _)| injection);
        all.find(|injection| kinds.contains(&injection.kind) && injection.covers(record, skill)).cloned()
    }

    /// Whether a fault of any kind covers the skill that was called.
    pub fn covers(&self, record: &Record) -> bool {
        self.followed.read().values().any(|(injection, _)| injection.covers(record, &record.call.pin.name))
    }

    /// As [`Self::find`], and records the hit. The caller must then apply the fault.
    pub fn apply(&self, kinds: &[FaultKind], record: &Record, skill: &Name) -> Option<Injection> {
        self.find(kinds, record, skill).inspect(|injection| self.note_hit(injection, &record.call.id))
    }

    pub fn note_hit(&self, injection: &Injection, call: &InvocationId) {
        let noted = self.followed.read().get(&injection.id).map_or(0, |(_, hits)| hits.fetch_add(1, Relaxed));
        if noted < MAX_HITS_PER_PROCESS {
            let (stream, subject) = (self.stream.clone(), hit_subject(injection, &call.to_string()));
            let hit = PublishMessage::build().ttl(injection.lifetime()).expected_last_subject_sequence(0);
            tokio::spawn(async move { stream.write(subject, hit).await });
        }
    }
}

fn subject(id: &str) -> String {
    format!("{}.rules.{id}", layout::FAULTS)
}

fn hit_subject(injection: &Injection, call: &str) -> String {
    format!("{}.hits.{}.{call}", layout::FAULTS, injection.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let stored = include_str!("../formats/injection-1.json").trim();
        let injection: Injection = decode("s", stored.as_bytes(), FORMAT).unwrap();
        assert_eq!(serde_json::to_string(&injection).unwrap(), stored);
    }
}
