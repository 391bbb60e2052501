//! Faults that an operator has injected. A process applies them only while it runs [`Injections::follow`].

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_nats::jetstream::message::PublishMessage;
use jiff::Timestamp;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use skillet_engine::{InvocationId, Record};
use skillet_skill::{Digest, Name};
use uuid::Uuid;

use crate::{
    Health, Result, layout,
    stream::{Stream, call_of, document},
};

const FORMAT: u32 = 1;
const PREFIX: &str = "flt_";
/// How long a fault is kept after its end, so that a drill can read which calls it hit.
const RETENTION: Duration = Duration::from_secs(3600);
const MAX_HITS_PER_PROCESS: u32 = 200;
const MAX_HITS_READ: usize = 1000;

#[derive(Clone)]
pub struct Injections {
    pub(crate) stream: Stream,
    /// The active faults by id, each with how often this process has applied it.
    pub(crate) followed: Arc<RwLock<BTreeMap<String, (Injection, u32)>>>,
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
    DropReply,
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
    /// Whether `DropReply` hits reads as well as writes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reads: bool,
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
        let Scope { skill: only, pool, caller, share, attempts: max_attempts, .. } = &self.scope;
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
    pub async fn put(&self, injection: &Injection) -> Result<()> {
        self.stream.put(format!("rules.{}", injection.id), injection, injection.lifetime()).await?;
        self.stream.wake(layout::FAULTS_WAKE).await;
        Ok(())
    }

    pub async fn get(&self, id: &str) -> Result<Option<Injection>> {
        let Some(Ok(number)) = id.strip_prefix(PREFIX).map(Uuid::parse_str) else { return Ok(None) };
        self.stream.get(format!("rules.{PREFIX}{}", number.simple()), FORMAT).await
    }

    /// Returns the faults stored after `position`, ended or not, and the position to go on from.
    pub async fn after(&self, position: u64) -> Result<(Vec<Injection>, u64)> {
        let messages = self.stream.scan("rules.*", position, usize::MAX).await?;
        let found = messages.iter().flat_map(|message| document(message, FORMAT)).collect();
        Ok((found, messages.last().map_or(position, |last| last.sequence)))
    }

    /// A sample of the calls that a fault was applied to.
    pub async fn hits(&self, injection: &Injection) -> Result<Vec<InvocationId>> {
        let hits = self.stream.scan(&format!("hits.{}.*", injection.id), 0, MAX_HITS_READ).await?;
        Ok(hits.iter().filter_map(call_of).collect())
    }

    /// Keeps this process's list of active faults up to date. [`Self::find`] finds faults only while this runs.
    pub async fn follow(self, health: Arc<dyn Health>) {
        let mut wakeups = self.stream.listen(layout::FAULTS_WAKE).await;
        let (mut epoch, mut position) = (health.epoch(), 0);
        loop {
            if std::mem::replace(&mut epoch, health.epoch()) != epoch {
                position = 0;
            }
            let changed;
            (changed, position) = self.after(position).await.unwrap_or((Vec::new(), position));
            self.update_followed(changed);
            wakeups.next().await;
        }
    }

    fn update_followed(&self, changed: Vec<Injection>) {
        let mut followed = self.followed.write();
        for fault in changed {
            if fault.is_active() {
                tracing::warn!(
                    fault = fault.id,
                    by = fault.by,
                    "an injected fault is active: {:?}",
                    fault.kind
                );
            }
            followed.insert(fault.id.clone(), (fault, 0));
        }
        followed.retain(|_, (fault, _)| fault.is_active());
        metrics::gauge!("skillet_faults_active").set(followed.len() as f64);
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
        let count = |(_, hits): &mut (_, u32)| std::mem::replace(hits, hits.saturating_add(1));
        let earlier_hits = self.followed.write().get_mut(&injection.id).map_or(0, count);
        if earlier_hits < MAX_HITS_PER_PROCESS {
            let (stream, key) = (self.stream.clone(), format!("hits.{}.{call}", injection.id));
            let hit = PublishMessage::build().ttl(injection.lifetime()).expected_last_subject_sequence(0);
            tokio::spawn(async move { stream.write(key, hit).await });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::decode;

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let stored = include_str!("../formats/injection-1.json").trim();
        let injection: Injection = decode("s", stored.as_bytes(), FORMAT).unwrap();
        assert_eq!(serde_json::to_string(&injection).unwrap(), stored);
    }
}
