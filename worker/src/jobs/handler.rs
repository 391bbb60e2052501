//! One job, from its delivery to the reply to the queue: claim the call, run an attempt, store the outcome, and only
//! then acknowledge.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use skillet_engine::{AttemptOutcome, Call, Claim, Interrupted, Record};
use skillet_store::{Error, FaultKind, Job, JobMessage, KEEP_ALIVE, WorkerInfo};
use tokio::time::sleep;
use tracing::Instrument;

use super::{
    admission::{AdmissionControl, Assignment},
    claim::{ClaimOutcome, Claimer},
    claimed::ClaimedCall,
    reply::{BACKOFF, QueueReply},
    runner::AttemptRunner,
    store::{JobStore, time_between},
};
use crate::{executors::MeteredAttempt, limits::JobSlot};

pub(crate) struct JobHandler {
    store: Arc<JobStore>,
    worker: WorkerInfo,
    claimer: Claimer,
    runner: Arc<AttemptRunner>,
    in_flight: InFlight,
    /// How long an attempt runs before its record is watched.
    lease_delay: Duration,
}

impl JobHandler {
    pub fn new(
        store: Arc<JobStore>,
        worker: WorkerInfo,
        admission: Arc<AdmissionControl>,
        runner: Arc<AttemptRunner>,
        lease_delay: Duration,
    ) -> Self {
        let claimer = Claimer { store: store.clone(), admission };
        Self { store, worker, claimer, runner, in_flight: InFlight::default(), lease_delay }
    }

    pub(super) async fn handle(&self, message: JobMessage, mut slot: JobSlot<'_>) {
        let keep_alive = async {
            loop {
                sleep(KEEP_ALIVE).await;
                message.keep_alive().await;
            }
        };
        let mut reply = tokio::select! {
            reply = self.process(&message, &mut slot) => reply,
            never = keep_alive => never,
        };
        if let Err(error) = &reply
            && let Some(Error::Damaged(what)) = error.downcast_ref()
        {
            let letter = message.dead_letter(&self.worker.pool, format!("cannot read {what}"));
            reply = self.claimer.dead_letter(letter).await;
        }
        let reply = reply.unwrap_or_else(|error| {
            tracing::warn!("handing a job back: {error:#}");
            QueueReply::HandBack(BACKOFF)
        });
        match reply {
            QueueReply::Acknowledge => message.acknowledge().await,
            QueueReply::HandBack(delay) => message.hand_back(delay).await,
            QueueReply::Silent => {}
        }
    }

    async fn process(&self, message: &JobMessage, slot: &mut JobSlot<'_>) -> anyhow::Result<QueueReply> {
        slot.acquire().await;
        let Job { invocation: id, delivery, entry } = message.job()?;
        // After an outage the queue redelivers messages that this worker is still working on.
        let Some(_in_flight) = self.in_flight.insert(delivery.message) else { return Ok(QueueReply::Silent) };
        let claim =
            Claim { owner: format!("{}/{}", self.worker.name, uuid::Uuid::new_v4().simple()), delivery };
        let (entry, assignment) = match self.claimer.claim(&id, &claim, entry, slot).await? {
            ClaimOutcome::Claimed { entry, assignment } => (entry, assignment),
            ClaimOutcome::NotClaimed(reply) => return Ok(reply),
        };

        let injections = &self.store.injections;
        let lost_ack = injections.find(&[FaultKind::LoseAck], &entry.record, &entry.record.call.pin.name);
        let record = entry.record.as_claimed_by(&claim).into_owned();
        let span = message.span(&record);
        let claimed = Arc::new(ClaimedCall::new(self.store.clone(), claim, entry));
        let reply = self.run_attempt(claimed, record, assignment).instrument(span).await?;
        if let (QueueReply::Acknowledge, Some(fault)) = (&reply, lost_ack) {
            injections.note_hit(&fault, &id);
            return Ok(QueueReply::Silent);
        }
        Ok(reply)
    }

    async fn run_attempt(
        &self,
        claimed: Arc<ClaimedCall>,
        record: Record,
        assignment: Assignment,
    ) -> anyhow::Result<QueueReply> {
        let call = record.call.clone();
        let queue_wait = time_between(record.queued_at(), self.store.now());
        tracing::debug!(invocation = %call.id, skill = %call.pin.name, attempt = record.attempts, "attempt started");
        if record.attempts == 1 {
            self.runner.queue_waits.record(queue_wait);
        }
        let claim_lost = async {
            sleep(self.lease_delay).await;
            claimed.wait_until_lost().await
        };
        let attempt = tokio::select! {
            biased;
            attempt = self.runner.spawn(claimed.clone(), record, assignment) => attempt?,
            reply = claim_lost => return Ok(reply),
            () = self.store.drain_expired.cancelled() => Err(Interrupted),
        };
        match attempt {
            Ok(attempt) => Ok(self.store_outcome(&claimed, &call, attempt, queue_wait).await?),
            Err(Interrupted) => {
                let stored = claimed.update(|record, claim| record.release(claim, self.store.now())).await?;
                Ok(QueueReply::after_write(stored.as_ref(), Duration::ZERO))
            }
        }
    }

    async fn store_outcome(
        &self,
        claimed: &ClaimedCall,
        call: &Call,
        MeteredAttempt { outcome, progress, meter }: MeteredAttempt,
        queue_wait: Duration,
    ) -> Result<QueueReply, Error> {
        let skill = &call.pin.name;
        let mut delay = Duration::ZERO;
        let stored = match outcome {
            AttemptOutcome::RetryAt(due) => {
                let stored = claimed.update(|record, claim| record.pause(claim, &progress, due)).await?;
                delay = time_between(self.store.now(), due);
                stored
            }
            AttemptOutcome::NeedsHuman(cause) => {
                tracing::warn!(invocation = %call.id, %skill, code = cause.code.built_in_name(), "opening a ticket");
                let escalate = |record: &Record, claim: &Claim| {
                    record.escalate(claim, &progress, &cause, &meter.logs, self.store.now())
                };
                claimed.update(escalate).await?
            }
            AttemptOutcome::Ended { ending, whole_output } => {
                claimed.retry(|| self.store.blobs.put_output(call, &ending, whole_output.as_ref())).await?;
                let outcome = self.runner.conclude(skill, *ending, meter, queue_wait);
                claimed.update(|record, claim| record.finish(claim, &progress, &outcome)).await?
            }
        };
        Ok(QueueReply::after_write(stored.as_ref(), delay))
    }
}

/// The sequence numbers of the queue messages that this worker is working on.
#[derive(Default)]
struct InFlight(Mutex<HashSet<u64>>);

struct InFlightGuard<'a>(&'a InFlight, u64);

impl InFlight {
    /// `None` if the message is already in flight.
    fn insert(&self, message: u64) -> Option<InFlightGuard<'_>> {
        let is_new = self.0.lock().insert(message);
        is_new.then(|| InFlightGuard(self, message))
    }
}

impl Drop for InFlightGuard<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
