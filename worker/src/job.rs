//! One job, from its delivery to its acknowledgement: claim, run, store, and only then acknowledge.
//!
//! Nobody can tell whether a sealed skill ran, so its first attempt starts at once, and stores its claim together
//! with its result unless that takes long.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use metrics::counter;
use skillet_engine::{
    Attempt, Attempted, Call, Claim, Ending, Interrupted, InvocationId, Outcome, Phase, Progress, Record,
    Verdict,
};
use skillet_skill::{Name, Problem};
use skillet_store::{DeadLetter, Entry, Error, FaultKind, Job, JobMessage, KEEP_ALIVE};
use tokio::{sync::OwnedSemaphorePermit, time::sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{
    host::{Meter, Workbench},
    journal::Claimed,
    pull::Shared,
    ready::Prepared,
    shares::Turn,
    slots::Seat,
};

const BACK_OFF: Duration = Duration::from_secs(1);
/// Most runs are over by then, and pay neither for a subscription nor for a claim that can be stored late.
const UNWATCHED: Duration = Duration::from_millis(100);

/// What a claimed call runs with, or the problem that it ends with.
type Outfit = Result<(Prepared, Turns), Problem>;
/// Its skill's turn, and for a suspect the worker's one place for those.
type Turns = (Option<Turn>, Option<OwnedSemaphorePermit>);

/// What to tell the queue.
enum Answer {
    Acknowledge,
    HandBack(Duration),
    /// The message is in other hands.
    Nothing,
}

impl Shared {
    pub(crate) async fn handle(self: &Arc<Self>, taken: JobMessage, mut seat: Seat<'_>) {
        let keep_alive = async {
            loop {
                sleep(KEEP_ALIVE).await;
                taken.keep_alive().await;
            }
        };
        let answer = tokio::select! {
            answer = self.work(&taken, &mut seat) => answer,
            never = keep_alive => never,
        };
        let answer = match answer {
            Err(ref error) if let Some(Error::Damaged(what)) = error.downcast_ref() => {
                self.bury(taken.dead_letter(&self.membership.own.pool, format!("cannot read {what}"))).await
            }
            other => other,
        };
        let answer = answer.unwrap_or_else(|error| {
            tracing::warn!("handing a job back: {error:#}");
            Answer::HandBack(BACK_OFF)
        });
        match answer {
            Answer::Acknowledge => taken.acknowledge().await,
            Answer::HandBack(delay) => taken.hand_back(delay).await,
            Answer::Nothing => {}
        }
    }

    async fn bury(&self, letter: DeadLetter) -> anyhow::Result<Answer> {
        self.store.dead_letters.add(&letter).await?;
        tracing::error!(dead_letter = letter.id, "a job was set aside: {}", letter.detail);
        Ok(Answer::Acknowledge)
    }

    async fn work(self: &Arc<Self>, taken: &JobMessage, seat: &mut Seat<'_>) -> anyhow::Result<Answer> {
        seat.take().await;
        let Job { invocation: id, delivery, entry } = taken.job()?;
        // After an outage the queue offers again what this worker is still running.
        let Some(_in_hand) = self.in_hand.take(delivery.message) else { return Ok(Answer::Nothing) };
        let claim = Claim {
            owner: format!("{}/{}", self.membership.own.name, uuid::Uuid::new_v4().simple()),
            delivery,
        };

        let (entry, outfit) = match self.claim(&id, &claim, entry, seat).await? {
            Ok(claimed) => claimed,
            Err(answer) => return Ok(answer),
        };
        let record = &entry.record;
        let loses_its_ack = self.store.injections.find(&[FaultKind::LoseAck], record, &record.call.pin.name);
        let record = record.as_claimed_by(&claim).into_owned();
        let span = taken.span(&record);
        let claimed = Arc::new(Claimed::new(self.clone(), claim, entry));
        match (self.run(claimed, record, outfit).instrument(span).await?, loses_its_ack) {
            (Answer::Acknowledge, Some(fault)) => {
                self.store.injections.note_hit(&fault, &id);
                Ok(Answer::Nothing)
            }
            (answer, _) => Ok(answer),
        }
    }

    async fn run(&self, claimed: Arc<Claimed>, record: Record, outfit: Outfit) -> anyhow::Result<Answer> {
        let (id, skill, queue_wait) = (record.call.id.clone(), record.call.pin.name.clone(), waited(&record));
        tracing::debug!(invocation = %id, %skill, attempt = record.attempts, "attempt started");
        if record.attempts == 1 {
            self.queue_waits.record(queue_wait);
        }
        let attempt = attempt(claimed.clone(), record, outfit).in_current_span();
        let attempt = AbortOnDropHandle::new(self.threads.front.spawn(attempt));
        let attempted = tokio::select! {
            biased;
            attempted = attempt => attempted?,
            answer = self.claim_lost(&claimed) => return Ok(answer),
            () = self.abandon.cancelled() => Err(Interrupted),
        };
        let Ok((record, attempted, progress, meter)) = attempted else {
            let released = claimed.change(|record, claim| record.release(claim, Timestamp::now())).await?;
            return Ok(after_own_write(released.as_ref(), Duration::ZERO));
        };

        let (stored, pause) = match attempted {
            Attempted::RetryAt(due) => {
                let stored = claimed.change(|record, claim| record.pause(claim, &progress, due)).await?;
                (stored, due.duration_since(Timestamp::now()).try_into().unwrap_or_default())
            }
            Attempted::NeedsAPerson(cause) => {
                tracing::warn!(invocation = %id, %skill, code = cause.code.built_in_name(), "opening a ticket");
                let escalate = |record: &Record, claim: &Claim| {
                    record.escalate(claim, &progress, &cause, &meter.logs, Timestamp::now())
                };
                (claimed.change(escalate).await?, Duration::ZERO)
            }
            Attempted::Ended(ending, whole) => {
                claimed
                    .retry_until(|| self.store.blobs.put_output(&record.call, &ending, whole.as_ref()))
                    .await?;
                let outcome = self.conclude(&skill, *ending, meter, queue_wait);
                (
                    claimed.change(|record, claim| record.finish(claim, &progress, &outcome)).await?,
                    Duration::ZERO,
                )
            }
        };
        Ok(after_own_write(stored.as_ref(), pause))
    }

    pub(crate) fn conclude(
        &self,
        skill: &Name,
        ending: Ending,
        meter: Meter,
        queue_wait: Duration,
    ) -> Outcome {
        if matches!(ending, Ending::Succeeded { .. }) {
            self.successes.note(skill, &self.store.feedback);
        }
        meter.into_outcome(ending, queue_wait)
    }

    /// The stored record and its skills, or the answer that ends this delivery.
    async fn claim(
        &self,
        id: &InvocationId,
        claim: &Claim,
        carried: Option<Entry>,
        seat: &mut Seat<'_>,
    ) -> anyhow::Result<Result<(Entry, Outfit), Answer>> {
        let mut may_be_stale = carried.is_some();
        let mut seen = if may_be_stale { carried } else { self.store.ledger.get(id).await? };
        loop {
            let Some(entry) = seen else { return Ok(Err(Answer::Acknowledge)) };
            let written = match entry.record.on_delivery(claim, Timestamp::now()) {
                Verdict::Discard if entry.record.killed_its_workers() => {
                    return self.bury(DeadLetter::of_crash_loop(&entry.record)).await.map(Err);
                }
                Verdict::Discard => return Ok(Err(Answer::Acknowledge)),
                Verdict::Leave => return Ok(Err(Answer::Nothing)),
                Verdict::Wait(pause) => return Ok(Err(Answer::HandBack(pause))),
                Verdict::Resume => {
                    return Ok(self.outfit(&entry.record, true, seat).await?.map(|outfit| (entry, outfit)));
                }
                Verdict::End(ended) => self.store.ledger.replace(entry.revision, ended).await,
                Verdict::Claim(claimed) => {
                    let outfit = match self.outfit(&claimed, false, seat).await? {
                        Ok(outfit) => outfit,
                        Err(answer) => return Ok(Err(answer)),
                    };
                    if entry.record.may_run_unclaimed(claim)
                        && outfit.as_ref().is_ok_and(|(prepared, _)| prepared.plan.is_pure())
                    {
                        return Ok(Ok((entry, outfit)));
                    }
                    match self.store.ledger.replace(entry.revision, claimed).await {
                        Ok(Some(stored)) => {
                            count_takeover(&entry.record, &stored.record);
                            return Ok(Ok((stored, outfit)));
                        }
                        not_known_stored => not_known_stored,
                    }
                }
            };
            let deadline = entry.record.deadline();
            seen = match written {
                Ok(Some(stored)) => {
                    count_takeover(&entry.record, &stored.record);
                    Some(stored)
                }
                Ok(None) if std::mem::take(&mut may_be_stale) => self.store.ledger.get(id).await?,
                Err(error) if Timestamp::now() >= deadline => return Err(error.into()),
                // A write that timed out may have been stored, so the record decides.
                Ok(None) | Err(_) => {
                    self.pause_unless_abandoned().await?;
                    self.retry_until(deadline, || self.store.ledger.get(id)).await?
                }
            };
        }
    }

    /// Unless the call is `claimed` already, it goes back to the queue if this is not the worker or the time for it.
    async fn outfit(
        &self,
        record: &Record,
        claimed: bool,
        seat: &mut Seat<'_>,
    ) -> anyhow::Result<Result<Outfit, Answer>> {
        let Call { pin, skills, .. } = &*record.call;
        // The pause grows with the wait and with the backlog, so that a long one is not read over and over.
        let later = || {
            let pause = (waited(record) / 4).clamp(Duration::from_millis(50), Duration::from_secs(5));
            let pause = pause.mul_f64(0.5 + fastrand::f64()).max(self.shares.book_return(&pin.name));
            Ok(Err(Answer::HandBack(pause)))
        };
        // A newer worker can read what became of the skill.
        if skills.values().chain([pin]).any(|pin| self.registry.history(&pin.name).unreadable.is_some())
            && !claimed
        {
            return later();
        }
        if let Err(disabled) = self.registry.history(&pin.name).check_enabled(&pin.version) {
            return Ok(Ok(Err(disabled)));
        }
        if !claimed && let Some(pause) = self.injected_delay(record) {
            return Ok(Err(Answer::HandBack(pause)));
        }
        let prepared = match self.programs.prepare(pin, skills, claimed).await? {
            Some(Ok(prepared)) => prepared,
            Some(Err(problem)) => return Ok(Ok(Err(problem))),
            None => return Ok(Err(Answer::HandBack(BACK_OFF.max(self.shares.book_return(&pin.name))))),
        };
        if !claimed && self.membership.has_a_better_peer(&prepared.plan).await {
            return Ok(Err(Answer::HandBack(BACK_OFF.mul_f64(0.05 + fastrand::f64() / 4.0))));
        }
        let alone = record.is_a_suspect().then(|| self.suspects.clone().try_acquire_owned().ok());
        if !claimed && matches!(alone, Some(None)) {
            return later();
        }
        match self.shares.take(&prepared.plan.root, seat).await {
            // The place may have come free only because a drain has run out of time.
            _ if !claimed && self.abandon.is_cancelled() => Ok(Err(Answer::HandBack(Duration::ZERO))),
            None if !claimed => later(),
            turn => Ok(Ok(Ok((prepared, (turn, alone.flatten()))))),
        }
    }

    /// What is left of it.
    fn injected_delay(&self, record: &Record) -> Option<Duration> {
        let fault = self.store.injections.find(&[FaultKind::DelayJob], record, &record.call.pin.name)?;
        // A little at a time, since the fault can be ended early.
        let left = fault.delay().checked_sub(waited(record))?.min(BACK_OFF);
        self.store.injections.note_hit(&fault, &record.call.id);
        Some(left)
    }

    /// Returns once the call was cancelled, timed out or taken over.
    async fn claim_lost(&self, claimed: &Claimed) -> Answer {
        let Claimed { id, claim, .. } = claimed;
        sleep(UNWATCHED).await;
        // If this fails, the attempt's own write will too.
        let _ = claimed.store_claim().await;
        let mut wakeups = claimed.listen().await;
        loop {
            if let Ok(entry) = self.store.ledger.get(id).await
                && !entry.as_ref().is_some_and(|entry| entry.record.as_claimed_by(claim).is_held_by(claim))
            {
                tracing::debug!(invocation = %id, "attempt stopped");
                return after_claim(entry.as_ref().map(|entry| &entry.record));
            }
            wakeups.next().await;
        }
    }
}

async fn attempt(
    claimed: Arc<Claimed>,
    record: Record,
    outfit: Outfit,
) -> Result<(Record, Attempted, Progress, Meter), Interrupted> {
    let progress = record.progress.clone();
    let (prepared, _turns) = match outfit {
        Ok(outfit) => outfit,
        Err(problem) => {
            return Ok((
                record,
                Attempted::Ended(Ending::Failed(problem).into(), None),
                progress,
                Meter::default(),
            ));
        }
    };
    let (worker, call) = (&claimed.worker, &record.call);
    let host = Workbench::new(&worker.tools, &prepared, &call.id)
        .in_a_fleet(worker, &call.caller, Some(&record))
        .under(claimed.clone())
        .logging_writes(claimed.clone());
    let attempt = Attempt {
        id: &call.id,
        plan: &prepared.plan,
        arguments: &call.arguments,
        number: record.attempts,
        deadline: record.deadline(),
        host: &host,
        journal: &*claimed,
    };
    let (attempted, progress) = attempt.run(progress).await?;
    let meter = host.into_meter();
    Ok((record, attempted, progress, meter))
}

fn count_takeover(before: &Record, after: &Record) {
    if after.crashes > before.crashes {
        counter!("skillet_takeovers_total").increment(1);
    }
}

/// Since its job was last queued.
fn waited(record: &Record) -> Duration {
    time_since(record.queued_at())
}

/// Zero if a router's clock is ahead.
pub(crate) fn time_since(then: Timestamp) -> Duration {
    Timestamp::now().duration_since(then).try_into().unwrap_or_default()
}

/// Acknowledgements are not fenced, so one is sent only when the call needs its job no more.
fn after_claim(record: Option<&Record>) -> Answer {
    if record.is_some_and(Record::needs_a_job) { Answer::Nothing } else { Answer::Acknowledge }
}

fn after_own_write(record: Option<&Record>, pause: Duration) -> Answer {
    if record.is_some_and(|record| record.phase == Phase::Queued) {
        Answer::HandBack(pause)
    } else {
        after_claim(record)
    }
}
