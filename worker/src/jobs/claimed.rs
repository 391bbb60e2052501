//! The record of a call that this worker has claimed. Every write of an attempt goes through here, and is fenced by
//! the claim.

use std::{pin::Pin, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;
use skillet_engine::{Call, Claim, Interrupted, Journal, Progress, ReadError, Record};
use skillet_sandbox::WriteLog;
use skillet_skill::{FileRef, JsonText, Lease};
use skillet_store::{Entry, Error};

use super::{lease::LeaseCheck, reply::QueueReply, store::JobStore};

pub(super) struct ClaimedCall {
    store: Arc<JobStore>,
    claim: Claim,
    call: Arc<Call>,
    deadline: Timestamp,
    /// The record as last seen, which saves a read before each write.
    entry: Mutex<Entry>,
    lease: LeaseCheck,
}

impl ClaimedCall {
    pub fn new(store: Arc<JobStore>, claim: Claim, entry: Entry) -> Self {
        Self {
            store,
            claim,
            call: entry.record.call.clone(),
            deadline: entry.record.deadline(),
            entry: entry.into(),
            lease: LeaseCheck::default(),
        }
    }

    /// Applies a transition, and returns the record as it then stands, or `None` if the record is gone.
    pub async fn update(
        &self,
        transition: impl Fn(&Record, &Claim) -> Option<Record> + Sync,
    ) -> Result<Option<Record>, Error> {
        self.write(|record| transition(&record.as_claimed_by(&self.claim), &self.claim)).await
    }

    /// Repeats `operation` through an outage, until the call's deadline: finished work is worth more than its slot.
    pub async fn retry<T, F: Future<Output = Result<T, Error>>>(
        &self,
        operation: impl Fn() -> F,
    ) -> Result<T, Error> {
        self.store.retry_until(self.deadline, operation).await
    }

    /// Returns once the call has been cancelled, has expired or has been taken over.
    pub async fn wait_until_lost(&self) -> QueueReply {
        let Self { store, claim, call, .. } = self;
        // An attempt that started unclaimed stores its claim now. If that fails, the attempt's own write will fail too.
        let claim_late = |record: &Record| {
            record.can_be_claimed_late(claim).then(|| record.as_claimed_by(claim).into_owned())
        };
        let _ = self.write(claim_late).await;
        let mut wakeups = store.ledger.listen(&call.acceptance).await;
        loop {
            if let Ok(entry) = store.ledger.get(&call.id).await
                && !entry.as_ref().is_some_and(|entry| entry.record.as_claimed_by(claim).is_held_by(claim))
            {
                tracing::debug!(invocation = %call.id, "attempt stopped");
                return QueueReply::without_claim(entry.as_ref().map(|entry| &entry.record));
            }
            wakeups.next().await;
        }
    }

    /// Applies a transition, and says whether this worker still holds the claim.
    async fn update_if_held(&self, transition: impl Fn(&Record, &Claim) -> Option<Record> + Sync) -> bool {
        matches!(self.update(transition).await, Ok(Some(record)) if record.is_held_by(&self.claim))
    }

    async fn write(
        &self,
        change: impl Fn(&Record) -> Option<Record> + Sync,
    ) -> Result<Option<Record>, Error> {
        let seen = self.entry.lock().clone();
        let stored = self.retry(|| self.store.ledger.update(seen.clone(), &change)).await?;
        let Some(stored) = stored else { return Ok(None) };
        let mut entry = self.entry.lock();
        // Steps run in parallel, so a later write may have been stored meanwhile.
        if stored.revision > entry.revision {
            *entry = stored.clone();
        }
        Ok(Some(stored.record))
    }
}

#[async_trait]
impl Journal for ClaimedCall {
    async fn save(&self, progress: &Progress) -> Result<(), Interrupted> {
        let is_held = self.update_if_held(|record, claim| record.journal(claim, progress)).await;
        is_held.then_some(()).ok_or(Interrupted)
    }

    async fn put(&self, file: FileRef, output: &JsonText) -> Result<(), Interrupted> {
        let content = Bytes::copy_from_slice(output.as_str().as_bytes());
        self.retry(|| self.store.blobs.put_step(&self.call.id, file, &content)).await.map_err(|_| Interrupted)
    }

    async fn get(&self, file: FileRef) -> Result<Vec<u8>, ReadError> {
        match self.retry(|| self.store.blobs.get_step(&self.call.id, file)).await {
            Ok(content) => Ok(content.into()),
            Err(Error::Unavailable(_)) => Err(ReadError::Interrupted),
            Err(error) => Err(ReadError::Unreadable(error.into())),
        }
    }
}

#[async_trait]
impl WriteLog for ClaimedCall {
    fn entries(&self, step: &str) -> Vec<String> {
        self.entry.lock().record.writes.get(step).cloned().unwrap_or_default()
    }

    async fn add(&self, step: &str, entry: &str) -> bool {
        self.update_if_held(|record, claim| record.log_write(claim, step, entry)).await
    }

    async fn remove(&self, step: &str, entry: &str) {
        // A failure is harmless: an entry that stays can only make a later attempt more careful.
        let _ = self.update(|record, claim| record.forget_write(claim, step, entry)).await;
    }
}

impl Lease for ClaimedCall {
    fn is_fresh(&self) -> bool {
        self.lease.is_fresh()
    }

    fn confirm(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(self.lease.confirm(&self.store.ledger, &self.call.id, &self.claim))
    }
}
