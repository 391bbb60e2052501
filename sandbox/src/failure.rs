use serde::Deserialize;
use skillet_skill::{Code, Problem, Retry};

use crate::program::world::exports::skillet::skill::handler;

/// How a run failed.
#[derive(Debug)]
pub enum Failure {
    Failed(Problem),
    NeedsInput(Problem),
}

/// A failure in the guest's own words, from either kind of component.
#[derive(Deserialize)]
pub(crate) struct Reported {
    pub kind: Kind,
    #[serde(default)]
    code: String,
    pub message: String,
    #[serde(default)]
    fix: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    InvalidInput,
    NeedsInput,
    Transient,
    Permanent,
    NeedsHuman,
}

impl From<handler::Failure> for Reported {
    fn from(handler::Failure { kind, code, message, fix }: handler::Failure) -> Self {
        let kind = match kind {
            handler::FailureKind::InvalidInput => Kind::InvalidInput,
            handler::FailureKind::NeedsInput => Kind::NeedsInput,
            handler::FailureKind::Transient => Kind::Transient,
            handler::FailureKind::Permanent => Kind::Permanent,
            handler::FailureKind::NeedsHuman => Kind::NeedsHuman,
        };
        Self { kind, code, message, fix }
    }
}

impl From<Reported> for Failure {
    fn from(reported: Reported) -> Self {
        let (code, fix, retry) = match reported.kind {
            Kind::InvalidInput => (
                Code::PARAM_INVALID,
                "Correct the arguments, and call again with a new request_id.",
                Retry::NewId,
            ),
            Kind::NeedsInput => {
                (Code::NEEDS_INPUT, "Ask the user, and call again with a new request_id.", Retry::NewId)
            }
            Kind::Transient => {
                (Code::SKILL_UNAVAILABLE, "Call again later with a new request_id.", Retry::NewId)
            }
            Kind::Permanent => {
                (Code::SKILL_FAILED, "Do not repeat this call. Try another skill.", Retry::Never)
            }
            Kind::NeedsHuman => {
                (Code::NEEDS_HUMAN, "Tell the user that a person has to look into it.", Retry::Never)
            }
        };
        let fix = if reported.fix.trim().is_empty() { fix } else { &reported.fix };
        let problem =
            Problem::new(Code::parse(&reported.code).unwrap_or(code), &reported.message, fix, retry);
        if reported.kind == Kind::NeedsInput { Self::NeedsInput(problem) } else { Self::Failed(problem) }
    }
}
