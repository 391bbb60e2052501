//! A claimed call's record, through which every write of an attempt goes, fenced by its claim.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;
use skillet_engine::{Claim, Interrupted, InvocationId, Journal, Progress, Record};
use skillet_skill::{FileRef, JsonText, Problem};
use skillet_store::{Entry, Error, Wakeups};
use tokio::time::sleep;

use crate::{lease::Confirmed, pull::Shared};

const STORE_RETRY: Duration = Duration::from_millis(100);

pub(crate) struct Claimed {
    pub worker: Arc<Shared>,
    pub claim: Claim,
    pub id: InvocationId,
    pub confirmed: Confirmed,
    deadline: Timestamp,
    /// As last seen, which saves a read before each write.
    entry: Mutex<Entry>,
}

impl Claimed {
    pub fn new(worker: Arc<Shared>, claim: Claim, entry: Entry) -> Self {
        Self {
            worker,
            claim,
            id: entry.record.call.id.clone(),
            confirmed: Confirmed::default(),
            deadline: entry.record.deadline(),
            entry: entry.into(),
        }
    }

    pub fn read<T>(&self, read: impl FnOnce(&Record) -> T) -> T {
        read(&self.entry.lock().record)
    }

    /// The record as it then stands. The work is worth more than the slot, so this outlasts an outage.
    pub async fn change(
        &self,
        change: impl Fn(&Record, &Claim) -> Option<Record> + Sync,
    ) -> Result<Option<Record>, Error> {
        let ledger = &self.worker.store.ledger;
        let seen = self.entry.lock().clone();
        let change = |record: &Record| change(&record.as_claimed_by(&self.claim), &self.claim);
        let stored = self.retry_until(|| ledger.update(seen.clone(), change)).await?;
        Ok(stored.inspect(|entry| self.remember(entry)).map(|entry| entry.record))
    }

    /// For a run that began without storing its claim. If the record has changed since, the claim is stored
    /// already or was lost.
    pub async fn store_claim(&self) -> Result<(), Error> {
        let (ledger, seen) = (&self.worker.store.ledger, self.entry.lock().clone());
        let claim = |record: &Record| {
            record.can_be_claimed_late(&self.claim).then(|| record.as_claimed_by(&self.claim).into_owned())
        };
        if let Some(stored) = self.retry_until(|| ledger.update(seen.clone(), claim)).await? {
            self.remember(&stored);
        }
        Ok(())
    }

    /// Steps run side by side, so a later write may have been stored meanwhile.
    fn remember(&self, stored: &Entry) {
        let mut entry = self.entry.lock();
        if stored.revision > entry.revision {
            *entry = stored.clone();
        }
    }

    pub async fn listen(&self) -> Wakeups {
        let acceptance = self.entry.lock().record.call.acceptance.clone();
        self.worker.store.ledger.listen(&acceptance).await
    }

    pub async fn retry_until<T, F: Future<Output = Result<T, Error>>>(
        &self,
        work: impl Fn() -> F,
    ) -> Result<T, Error> {
        self.worker.retry_until(self.deadline, work).await
    }
}

#[async_trait]
impl Journal for Claimed {
    async fn save(&self, progress: &Progress) -> Result<(), Interrupted> {
        let stored =
            self.change(|record, claim| record.journal(claim, progress)).await.map_err(|_| Interrupted)?;
        stored.filter(|record| record.is_held_by(&self.claim)).map(drop).ok_or(Interrupted)
    }

    async fn put(&self, file: FileRef, output: &JsonText) -> Result<(), Interrupted> {
        let content = Bytes::copy_from_slice(output.as_str().as_bytes());
        self.retry_until(|| self.worker.store.blobs.put_step(&self.id, file, &content))
            .await
            .map_err(|_| Interrupted)
    }

    async fn get(&self, file: FileRef) -> Result<Result<Vec<u8>, Problem>, Interrupted> {
        match self.retry_until(|| self.worker.store.blobs.get_step(&self.id, file)).await {
            Err(Error::Unavailable(_)) => Err(Interrupted),
            read => Ok(read.map(Into::into).map_err(Into::into)),
        }
    }
}

impl Shared {
    /// Tries again through an outage, until the call's deadline or the end of a drain.
    pub(crate) async fn retry_until<T, F: Future<Output = Result<T, Error>>>(
        &self,
        deadline: Timestamp,
        work: impl Fn() -> F,
    ) -> Result<T, Error> {
        loop {
            match work().await {
                Err(Error::Unavailable(_)) if Timestamp::now() < deadline => {
                    self.pause_unless_abandoned().await?
                }
                done => return done,
            }
        }
    }

    pub(crate) async fn pause_unless_abandoned(&self) -> Result<(), Error> {
        let paused = self.abandon.run_until_cancelled(sleep(STORE_RETRY)).await;
        paused.ok_or_else(|| Error::Unavailable("the worker is stopping".into()))
    }
}
