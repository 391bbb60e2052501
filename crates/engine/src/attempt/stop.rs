//! How a part of a call ends: with an output, or with a reason to stop that passes up through the steps around it.

use jiff::Timestamp;
use skillet_skill::{Code, Demand, Failure, FailureKind, Problem, manifest::Step};

use super::host::Interrupted;
use crate::{Degraded, Progress, StepCall, StepState};

pub(super) type StepResult<T> = Result<Produced<T>, Stop>;

pub(super) struct Produced<T> {
    pub output: T,
    /// Present if the output, or a part of it, comes from a fallback skill.
    pub degraded: Option<Degraded>,
}

/// Why a part of the call gave no output.
#[derive(derive_more::From)]
pub(super) enum Stop {
    NeedsConfirmation(Box<(Demand, StepCall)>),
    RetryAt(Timestamp),
    #[from]
    Failed(Failure),
    NeedsHuman(Problem),
    Interrupted,
}

impl Stop {
    /// Chooses which stop a parallel group reports when two of its branches have stopped.
    pub fn more_severe(self, other: Self) -> Self {
        let severity = |stop: &Self| match stop {
            // A person is asked only once the other branches have gone as far as they can.
            Self::NeedsConfirmation(_) => 0,
            Self::RetryAt(_) => 1,
            Self::Failed(_) => 2,
            Self::NeedsHuman(cause) => 3 + u8::from(cause.code == Code::OUTCOME_UNKNOWN),
            Self::Interrupted => 5,
        };
        match (self, other) {
            (Self::RetryAt(one), Self::RetryAt(other)) => Self::RetryAt(one.min(other)),
            (one, other) if severity(&other) > severity(&one) => other,
            (one, _) => one,
        }
    }

    /// Adds the step's name to the message. A question for the user is left as the skill asked it.
    pub fn in_step(self, step: &Step) -> Self {
        let is_located = |problem: &Problem| step.kind().is_group() || problem.code == Code::OUTCOME_UNKNOWN;
        let locate = |problem: Problem| match is_located(&problem) {
            true => problem,
            false => problem.saying(format!("Step `{}`: {}", step.name, problem.message)),
        };
        match self {
            Self::Failed(mut failure) if failure.kind != FailureKind::NeedsInput => {
                failure.within.push(step.kind());
                failure.input_came_from_a_step |=
                    failure.kind == FailureKind::InvalidInput && step.reads_other_steps();
                Self::Failed(Failure { problem: locate(failure.problem), ..failure })
            }
            Self::NeedsHuman(cause) => Self::NeedsHuman(locate(cause)),
            other => other,
        }
    }
}

impl Progress {
    /// Records how a step ended, without its output. A step that will be run again stays started.
    pub(super) fn record_result<T>(&mut self, path: &str, result: &Result<T, Stop>, now: Timestamp) {
        let state = match result {
            Ok(_) => StepState::Done { output: None, degraded: None },
            Err(Stop::Failed(Failure { problem, .. }) | Stop::NeedsHuman(problem)) => {
                StepState::Failed(problem.brief())
            }
            Err(Stop::NeedsConfirmation(asked)) if asked.1.path == path => return self.take_back_start(path),
            Err(Stop::NeedsConfirmation(_) | Stop::RetryAt(_) | Stop::Interrupted) => return,
        };
        self.set_state(path, state, now);
    }
}

impl From<Interrupted> for Stop {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}
