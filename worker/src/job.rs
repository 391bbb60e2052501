//! One job, from its delivery to its acknowledgement: claim, run, store, and only then acknowledge.

use std::time::Duration;

use jiff::Timestamp;
use skillet_engine::{Claim, Ending, InvocationId, Outcome, Record, Verdict};
use skillet_store::{Entry, Error, Job, KEEP_ALIVE, Taken};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::{Attempt, Attempted, programs::Loaded, pull::Shared};

const BACK_OFF: Duration = Duration::from_secs(1);
/// Most runs are over by then, and never pay for a subscription.
const UNWATCHED: Duration = Duration::from_millis(100);
const STORE_RETRY: Duration = Duration::from_millis(100);

/// What to tell the queue.
enum Answer {
    Acknowledge,
    HandBack(Duration),
    /// The message is in other hands.
    Nothing,
}

impl Shared {
    pub(crate) async fn handle(&self, taken: Taken) {
        let keep_alive = async {
            loop {
                sleep(KEEP_ALIVE).await;
                taken.keep_alive().await;
            }
        };
        let answer = tokio::select! {
            answer = self.work(&taken) => answer,
            never = keep_alive => never,
        };
        let answer = answer.unwrap_or_else(|error| match error.downcast_ref() {
            Some(Error::Damaged(_)) => {
                tracing::error!("dropping a job that no worker can read: {error:#}");
                Answer::Acknowledge
            }
            _ => {
                tracing::warn!("handing a job back: {error:#}");
                Answer::HandBack(BACK_OFF)
            }
        });
        match answer {
            Answer::Acknowledge => taken.acknowledge().await,
            Answer::HandBack(delay) => taken.hand_back(delay).await,
            Answer::Nothing => {}
        }
    }

    async fn work(&self, taken: &Taken) -> anyhow::Result<Answer> {
        let Job { invocation: id, delivery } = taken.job()?;
        // After an outage the queue offers again what this worker is still running.
        let Some(_in_hand) = self.in_hand.take(delivery.message) else { return Ok(Answer::Nothing) };
        let claim = Claim { owner: format!("{}/{}", self.name, uuid::Uuid::new_v4().simple()), delivery };

        let (entry, loaded) = match self.claim(&id, &claim).await? {
            Ok(claimed) => claimed,
            Err(answer) => return Ok(answer),
        };
        let record = &entry.record;
        tracing::debug!(invocation = %id, skill = %record.call.pin.name, attempt = record.attempts, "attempt started");
        let attempted = tokio::select! {
            biased;
            attempted = self.attempt(record, loaded) => attempted?,
            answer = self.claim_lost(&id, &claim) => return Ok(answer),
            () = self.abandon.cancelled() => {
                self.store.ledger.update(entry.clone(), |record| record.release(&claim)).await?;
                return Ok(Answer::HandBack(Duration::ZERO));
            }
        };

        // The result is worth more than the slot, so storing it outlasts an outage.
        let stored =
            self.persistently(record, || self.store_result(entry.clone(), &claim, &attempted)).await?;
        if matches!(attempted.outcome.ending, Ending::Succeeded { .. }) {
            self.successes.note(&record.call.pin.name, &self.store.feedback);
        }
        Ok(after_claim(stored.as_ref()))
    }

    /// The claimed record and its skill, or the answer that ends this delivery.
    async fn claim(
        &self,
        id: &InvocationId,
        claim: &Claim,
    ) -> anyhow::Result<Result<(Entry, Loaded), Answer>> {
        let mut seen = self.store.ledger.get(id).await?;
        loop {
            let Some(entry) = seen else { return Ok(Err(Answer::Acknowledge)) };
            let written = match entry.record.on_delivery(claim, Timestamp::now()) {
                Verdict::Discard => return Ok(Err(Answer::Acknowledge)),
                Verdict::Leave => return Ok(Err(Answer::Nothing)),
                Verdict::Resume => {
                    let loaded = self.programs.get(&entry.record.call.pin).await?;
                    return Ok(Ok((entry, loaded)));
                }
                Verdict::End(ended) => self.store.ledger.replace(entry.revision, ended).await,
                Verdict::Claim(claimed) => {
                    let Some(loaded) = self.programs.get_soon(&claimed.call.pin).await else {
                        return Ok(Err(Answer::HandBack(BACK_OFF)));
                    };
                    let loaded = loaded?;
                    match self.store.ledger.replace(entry.revision, claimed).await {
                        Ok(Some(entry)) => return Ok(Ok((entry, loaded))),
                        not_known_stored => not_known_stored,
                    }
                }
            };
            seen = match written {
                Ok(Some(entry)) => Some(entry),
                Err(error) if Timestamp::now() >= entry.record.call.deadline => return Err(error.into()),
                // A write that timed out may have been stored, so the record decides.
                Ok(None) | Err(_) => {
                    self.pause_unless_abandoned().await?;
                    self.persistently(&entry.record, || self.store.ledger.get(id)).await?
                }
            };
        }
    }

    async fn attempt(&self, record: &Record, loaded: Loaded) -> anyhow::Result<Attempted> {
        let now = Timestamp::now();
        let ready = match loaded {
            Ok(ready) => ready,
            Err(problem) => {
                return Ok(Attempted {
                    outcome: Outcome::without_a_run(Ending::Failed(problem), now),
                    whole_output: None,
                });
            }
        };
        let attempt = Attempt {
            manifest: ready.manifest,
            program: ready.program,
            arguments: record.call.arguments.clone(),
            idempotency_key: record.call.id.to_string(),
            number: record.attempts,
            queue_wait: now.duration_since(record.call.accepted_at).try_into().unwrap_or_default(),
        };
        // A stopped guest needs a moment to leave its place in the pool, so it holds this until it has.
        let slot = self.sandbox_slots.clone().acquire_owned().await?;
        let sandbox = self.sandbox.clone();
        let run = async move {
            let _slot = slot;
            attempt.run(&sandbox).await
        };
        Ok(AbortOnDropHandle::new(self.guests.spawn(run)).await?)
    }

    /// Returns once the call was cancelled, timed out or taken over.
    async fn claim_lost(&self, id: &InvocationId, claim: &Claim) -> Answer {
        sleep(UNWATCHED).await;
        let mut wakeups = self.store.ledger.listen(id).await;
        loop {
            if let Ok(entry) = self.store.ledger.get(id).await
                && !entry.as_ref().is_some_and(|entry| entry.record.is_held_by(claim))
            {
                tracing::debug!(invocation = %id, "attempt stopped");
                return after_claim(entry.as_ref());
            }
            wakeups.next().await;
        }
    }

    async fn store_result(
        &self,
        entry: Entry,
        claim: &Claim,
        attempted: &Attempted,
    ) -> Result<Option<Entry>, Error> {
        if let (Ending::Succeeded { output, .. }, Some(content)) =
            (&attempted.outcome.ending, &attempted.whole_output)
            && let Some(shortened) = &output.shortened
        {
            self.store.blobs.put_output(&entry.record.call, shortened.whole, content).await?;
        }
        self.store.ledger.update(entry, |record| record.finish(claim, &attempted.outcome)).await
    }

    /// Tries again through an outage, until the call's deadline or the end of a drain.
    async fn persistently<T, F: Future<Output = Result<T, Error>>>(
        &self,
        record: &Record,
        work: impl Fn() -> F,
    ) -> Result<T, Error> {
        loop {
            match work().await {
                Err(Error::Unavailable(_)) if Timestamp::now() < record.call.deadline => {
                    self.pause_unless_abandoned().await?
                }
                done => return done,
            }
        }
    }

    async fn pause_unless_abandoned(&self) -> Result<(), Error> {
        let paused = self.abandon.run_until_cancelled(sleep(STORE_RETRY)).await;
        paused.ok_or_else(|| Error::Unavailable("the worker is stopping".into()))
    }
}

/// Acknowledgements are not fenced, so one is sent only when the call needs its job no more.
fn after_claim(entry: Option<&Entry>) -> Answer {
    if entry.is_none_or(|entry| entry.record.outcome().is_some()) {
        Answer::Acknowledge
    } else {
        Answer::Nothing
    }
}
