use std::time::Duration;

use jiff::Timestamp;
use skillet_skill::{Code, Problem, Retry};

use crate::{Claim, Ending, Outcome, Phase, Record};

/// A call that has lost this many workers is taken to be what kills them.
pub const MAX_CRASHES: u32 = 5;
/// Time for a router to publish the job of a record it has just stored.
const DISPATCH_GRACE: Duration = Duration::from_secs(2);
const LONGEST_SWEEP_PAUSE: Duration = Duration::from_secs(60);

/// What a worker does with a delivery.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// Store this record, then run.
    Claim(Record),
    /// The claim is stored already, by a write whose answer was lost: run.
    Resume,
    /// Store this record, then acknowledge.
    End(Record),
    /// The message is of no use to anyone: acknowledge.
    Discard,
    /// A later delivery of this message holds the claim. Acknowledging would take its job away.
    Leave,
}

/// What the sweeper does with a record.
#[derive(Debug, PartialEq)]
pub enum Sweep {
    Done,
    /// Store this record, and withdraw its job.
    Expire(Record),
    /// Store this record, then publish its job.
    Redispatch(Record),
    LookAgainIn(Duration),
}

impl Record {
    pub fn on_delivery(&self, claim: &Claim, now: Timestamp) -> Verdict {
        let offered = claim.delivery;
        let mut crashes = self.crashes;
        match &self.phase {
            Phase::Finished(_) => return Verdict::Discard,
            Phase::Running(holder) if holder == claim => return Verdict::Resume,
            _ if offered.dispatch != self.dispatch => return Verdict::Discard,
            Phase::Queued => {}
            Phase::Running(Claim { delivery: held, .. }) => {
                if held.dispatch == offered.dispatch && held.message != offered.message {
                    return Verdict::Discard;
                }
                if held.dispatch == offered.dispatch && offered.count <= held.count {
                    return Verdict::Leave;
                }
                crashes += 1;
            }
        }
        let next = Self { crashes, ..self.clone() };
        if now >= self.call.deadline {
            Verdict::End(next.ended(Ending::Failed(self.deadline_exceeded()), now))
        } else if crashes >= MAX_CRASHES {
            Verdict::End(next.ended(Ending::Failed(workers_lost()), now))
        } else {
            Verdict::Claim(Self { attempts: self.attempts + 1, phase: Phase::Running(claim.clone()), ..next })
        }
    }

    /// `None` when the claim was lost.
    pub fn finish(&self, claim: &Claim, outcome: &Outcome) -> Option<Self> {
        self.is_held_by(claim)
            .then(|| Self { phase: Phase::Finished(outcome.clone().into()), ..self.clone() })
    }

    /// Hands a call back unfinished, which is not counted as a crash. `None` when the claim was lost.
    pub fn release(&self, claim: &Claim) -> Option<Self> {
        self.is_held_by(claim).then(|| Self { phase: Phase::Queued, ..self.clone() })
    }

    /// `None` when the call has its result already.
    pub fn cancel(&self, now: Timestamp) -> Option<Self> {
        self.outcome().is_none().then(|| self.clone().ended(Ending::Cancelled, now))
    }

    /// `job_queued` says whether the queue holds the job of this record's dispatch, taken or not.
    pub fn sweep(&self, job_queued: bool, now: Timestamp) -> Sweep {
        if self.outcome().is_some() {
            return Sweep::Done;
        }
        if now >= self.call.deadline {
            return Sweep::Expire(self.clone().ended(Ending::Failed(self.deadline_exceeded()), now));
        }
        let age = Duration::try_from(now.duration_since(self.dispatched_at)).unwrap_or_default();
        if !job_queued && age >= DISPATCH_GRACE {
            return Sweep::Redispatch(Self {
                dispatch: self.dispatch + 1,
                dispatched_at: now,
                ..self.clone()
            });
        }
        // The pause grows with age, so that a long backlog is cheap to watch.
        let pause = (age / 2).clamp(DISPATCH_GRACE, LONGEST_SWEEP_PAUSE);
        Sweep::LookAgainIn(pause.min(self.call.deadline.duration_since(now).unsigned_abs()))
    }

    fn ended(self, ending: Ending, now: Timestamp) -> Self {
        Self { phase: Phase::Finished(Outcome::without_a_run(ending, now).into()), ..self }
    }

    fn deadline_exceeded(&self) -> Problem {
        let allowed = self.call.deadline.duration_since(self.call.accepted_at);
        let pool = &self.call.pin.pool;
        let (message, fix) = match self.attempts {
            0 => (
                format!("No worker of pool `{pool}` started the call within its deadline of {allowed:#}."),
                format!(
                    "Have an operator start or add workers for pool `{pool}`, then call again with a new request_id."
                ),
            ),
            _ => (
                format!("The call started, but did not finish within its deadline of {allowed:#}."),
                "Call again with a new request_id and a longer deadline.".into(),
            ),
        };
        Problem::new(Code::DEADLINE_EXCEEDED, message, fix, Retry::NewId)
    }
}

fn workers_lost() -> Problem {
    let message = format!("{MAX_CRASHES} workers in turn died or fell silent while running this call.");
    Problem::new(
        Code::WORKER_LOST,
        message,
        "Have an operator read the workers' logs before this call is repeated.",
        Retry::Never,
    )
}
