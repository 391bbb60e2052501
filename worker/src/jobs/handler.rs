//! One job, from its delivery to the reply to the queue: claim the call, run an attempt, store the outcome, and only
//! then acknowledge.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use skillet_engine::{AttemptOutcome, Claim, Interrupted, Record};
use skillet_store::{Error, FaultKind, JobMessage, KEEP_ALIVE};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    admission::{AdmissionControl, Assignment, BACKOFF},
    claim::{ClaimOutcome, QueueReply},
    claimed::ClaimedCall,
    runner::AttemptRunner,
};
use crate::{
    executors::MeteredAttempt,
    limits::JobSlot,
    store::{WorkerStore, time_between},
};

pub(crate) struct JobHandler {
    store: Arc<WorkerStore>,
    admission: Arc<AdmissionControl>,
    runner: Arc<AttemptRunner>,
    /// The sequence numbers of the queue messages that this worker is working on.
    in_flight: Mutex<HashSet<u64>>,
    /// How long an attempt runs before its record is watched.
    lease_delay: Duration,
}

impl JobHandler {
    pub fn new(admission: Arc<AdmissionControl>, runner: Arc<AttemptRunner>, lease_delay: Duration) -> Self {
        Self { store: admission.store.clone(), admission, runner, in_flight: Mutex::default(), lease_delay }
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
            let letter =
                message.dead_letter(&self.admission.membership.own.pool, &format!("cannot read {what}"));
            reply = self.admission.dead_letter(letter).await;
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
        let job = message.job()?;
        let delivery = job.delivery;
        // After an outage the queue redelivers messages that this worker is still working on.
        if !self.in_flight.lock().insert(delivery.message) {
            return Ok(QueueReply::Silent);
        }
        scopeguard::defer! { self.in_flight.lock().remove(&delivery.message); }
        let owner = format!("{}/{}", self.admission.membership.own.name, uuid::Uuid::new_v4().simple());
        let claim = Claim { owner, delivery };
        let (entry, assignment) = match self.admission.claim(job, &claim, slot).await? {
            ClaimOutcome::Claimed { entry, assignment } => (entry, assignment),
            ClaimOutcome::NotClaimed(reply) => return Ok(reply),
        };

        let injections = &self.store.injections;
        let lost_ack = injections.find(&[FaultKind::LoseAck], &entry.record, &entry.record.call.pin.name);
        let record = entry.record.as_claimed_by(&claim).into_owned();
        let span = message.span(&record);
        let claimed = Arc::new(ClaimedCall::new(self.store.clone(), claim, entry));
        let reply = self.run_attempt(&claimed, record, assignment).instrument(span).await?;
        if let (QueueReply::Acknowledge, Some(fault)) = (&reply, lost_ack) {
            injections.note_hit(&fault, &claimed.call.id);
            return Ok(QueueReply::Silent);
        }
        Ok(reply)
    }

    async fn run_attempt(
        &self,
        claimed: &Arc<ClaimedCall>,
        record: Record,
        assignment: Assignment,
    ) -> anyhow::Result<QueueReply> {
        let call = &claimed.call;
        let queue_wait = time_between(record.queued_at(), self.store.now());
        tracing::debug!(invocation = %call.id, skill = %call.pin.name, attempt = record.attempts, "attempt started");
        if record.attempts == 1 {
            self.runner.queue_waits.record(queue_wait);
        }
        let claim_lost = async {
            sleep(self.lease_delay).await;
            claimed.wait_until_lost().await
        };
        let run = self.runner.clone().run(claimed.clone(), record, assignment).in_current_span();
        let attempt = tokio::select! {
            biased;
            attempt = AbortOnDropHandle::new(self.runner.guards.threads.normal.spawn(run)) => attempt?,
            reply = claim_lost => return Ok(reply),
            () = self.store.drain_expired.cancelled() => Err(Interrupted),
        };
        match attempt {
            Ok(attempt) => Ok(self.store_outcome(claimed, attempt, queue_wait).await?),
            Err(Interrupted) => {
                let stored = claimed.update(|record, claim| record.release(claim, self.store.now())).await?;
                Ok(QueueReply::after_write(stored.as_ref(), Duration::ZERO))
            }
        }
    }

    async fn store_outcome(
        &self,
        claimed: &ClaimedCall,
        MeteredAttempt { outcome, progress, meter }: MeteredAttempt,
        queue_wait: Duration,
    ) -> Result<QueueReply, Error> {
        let call = &claimed.call;
        let skill = &call.pin.name;
        let stored = match outcome {
            AttemptOutcome::RetryAt(due) => {
                let pause = |record: &Record, claim: &Claim| {
                    Some(record.pause(claim, &progress, due)?.keeping_logs(record, &meter.logs))
                };
                let stored = claimed.update(pause).await?;
                return Ok(QueueReply::after_write(stored.as_ref(), time_between(self.store.now(), due)));
            }
            AttemptOutcome::NeedsConfirmation(asked) => {
                let (demand, step) = &*asked;
                claimed
                    .update(|record, claim| record.ask(claim, &progress, demand, step, self.store.now()))
                    .await?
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
        Ok(QueueReply::after_write(stored.as_ref(), Duration::ZERO))
    }
}
