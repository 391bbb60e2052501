//! Stores business keys. `skillet_engine::KeyRecord` has the rules, and each change here is one compare-and-set.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use skillet_engine::{Call, Hold, KEY_FORMAT, KeyRecord, NotReleased, OnceKey, Record, Taking};
use skillet_skill::{Digest, Name};
use tokio::time::Instant;

use crate::{
    Health, Ledger, Result,
    layout::Priority,
    ledger::{RACE_TIMEOUT, pause_for_race},
    stream::{Stream, document, encode},
};

#[derive(Clone)]
pub struct Keys {
    pub(crate) stream: Stream,
    pub(crate) ledger: Ledger,
    pub(crate) clock: Arc<dyn Health>,
}

/// A key as it was read.
pub struct KeyEntry {
    pub record: KeyRecord,
    /// The call that took the key last, while that call is stored.
    pub call: Option<Record>,
    /// `None` if the key is free.
    pub hold: Option<Hold>,
    revision: u64,
}

impl Keys {
    pub async fn get(&self, key: &OnceKey) -> Result<KeyEntry> {
        let (record, revision) = match self.stream.find(subject(key)).await? {
            Some(message) => (document(&message, KEY_FORMAT)?, message.sequence),
            None => (KeyRecord::unused(key.clone()), 0),
        };
        let found = match record.holder() {
            Some(id) => self.ledger.get(id).await?,
            None => None,
        };
        let call = found.map(|entry| entry.record).filter(|found| record.names(&found.call));
        Ok(KeyEntry { hold: record.hold(call.as_ref(), self.clock.now()), record, call, revision })
    }

    /// The skills that have a record of this key.
    pub async fn skills_with(&self, key: &str) -> Result<Vec<Name>> {
        let found = self.stream.scan(&format!("{}.*", Digest::of(key.as_bytes())), 0, usize::MAX).await?;
        Ok(found.iter().filter_map(|message| message.subject.rsplit('.').next()?.parse().ok()).collect())
    }

    /// Takes the key for `call`. If another call holds it, returns the hold, and that call if it is stored.
    pub async fn take(
        &self,
        key: &OnceKey,
        call: &Call,
        how: Taking,
    ) -> Result<Option<(Hold, Option<Record>)>> {
        let priority = if how == Taking::Reserve { Priority::New } else { Priority::Progress };
        let taken = self.change(key, priority, |stored, found, now| stored.take(call, how, found, now));
        Ok(taken.await?.map(|(hold, entry)| (hold, entry.call)))
    }

    /// Stores what a call that has ended did under its keys. It is safe to repeat.
    pub async fn settle(&self, ended: &Record) -> Result<()> {
        for used in ended.progress.keys.iter().filter(|_| ended.outcome().is_some()) {
            let settle =
                |stored: &KeyRecord, found: Option<&Record>, now| stored.settle(ended, found, now).ok_or(());
            self.change(&used.key, Priority::Ending, settle).await?;
        }
        Ok(())
    }

    /// Returns why the key was not released, if it was not.
    pub async fn release(
        &self,
        key: &OnceKey,
        request_id: &str,
        by: &str,
        reason: &str,
    ) -> Result<Option<NotReleased>> {
        let released = self.change(key, Priority::Ending, |stored, found, now| {
            stored.release([request_id, by, reason], found, now)
        });
        Ok(released.await?.map(|(why, _)| why))
    }

    /// Stores what `decide` gives, and reads again after each lost race. If `decide` refuses, returns its refusal and
    /// what it saw.
    async fn change<Refusal>(
        &self,
        key: &OnceKey,
        priority: Priority,
        decide: impl Fn(&KeyRecord, Option<&Record>, Timestamp) -> Result<KeyRecord, Refusal>,
    ) -> Result<Option<(Refusal, KeyEntry)>> {
        let deadline = Instant::now() + RACE_TIMEOUT;
        loop {
            let entry = self.get(key).await?;
            let now = self.clock.now();
            let next = match decide(&entry.record, entry.call.as_ref(), now) {
                Ok(next) => next,
                Err(refusal) => return Ok(Some((refusal, entry))),
            };
            let mut message = encode(&next).expected_last_subject_sequence(entry.revision);
            if let Some(lifetime) = next.lifetime(now) {
                message = message.ttl(Duration::from_secs(lifetime.as_secs()));
            }
            if self
                .stream
                .log
                .append_hedged(priority, self.stream.subject(subject(key)), message)
                .await?
                .is_some()
            {
                return Ok(None);
            }
            pause_for_race(deadline).await?;
        }
    }
}

/// A key is a user's text, so only its digest goes into a subject.
fn subject(OnceKey { skill, key }: &OnceKey) -> String {
    format!("{}.{skill}", Digest::of(key.as_bytes()))
}
