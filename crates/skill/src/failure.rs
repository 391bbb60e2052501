//! A problem that arose while a skill ran, classified for the fallback chain.

use std::{num::NonZero, time::Duration};

use itertools::Itertools;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use serde::{Deserialize, Serialize};

use crate::{Code, Grant, Name, Problem, Retry, manifest::StepType};

/// A problem, with what the fallback chain needs to know about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub problem: Problem,
    /// Whether the outcome is unknown: the work may have changed something before it failed.
    pub in_doubt: bool,
    /// Whether an upstream server timed out, whichever problem the skill then reported.
    pub network_timeout: bool,
    /// The delay that an upstream server asked for with `Retry-After`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<NonZero<u32>>,
    /// The types of the steps through which the failure propagated.
    pub within: Vec<StepType>,
    /// Whether the input that was refused was made, at least in part, from the output of an earlier step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub input_came_from_a_step: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    InvalidInput,
    NeedsInput,
    Transient,
    Permanent,
    NeedsHuman,
}

impl Failure {
    pub fn new(kind: FailureKind, problem: Problem) -> Self {
        Self {
            kind,
            problem,
            in_doubt: false,
            network_timeout: false,
            retry_after_seconds: None,
            within: Vec::new(),
            input_came_from_a_step: false,
        }
    }

    pub fn permanent(problem: Problem) -> Self {
        Self::new(FailureKind::Permanent, problem)
    }

    pub fn transient(code: Code, message: impl AsRef<str>) -> Self {
        let (_, fix, retry) = FailureKind::Transient.defaults();
        Self::new(FailureKind::Transient, Problem::new(code, message, fix, retry))
    }

    pub fn of_template(why: impl std::fmt::Display) -> Self {
        let message = format!("A template failed: {why}.");
        Self::permanent(Problem::new(Code::TEMPLATE_FAILED, message, Problem::AUTHORS_FAULT, Retry::Never))
    }

    /// The failure of a skill whose worker lacks some of the grants that it needs.
    pub fn not_granted(skill: &Name, missing: &[Grant]) -> Self {
        let message =
            format!("`{skill}` needs what its worker was not granted: {}.", missing.iter().join(", "));
        let fix = format!("Have an operator start the worker with {}", missing.iter().join(" "));
        Self::permanent(Problem::new(Code::CAPABILITY_DENIED, message, fix, Retry::Never))
    }

    /// The failure of a request that got a 401 or a 403 with an end user's token. `answer` is a sentence that says so.
    pub fn credential_refused(answer: impl AsRef<str>, credential: &Name) -> Self {
        let message =
            format!("The user's token (the credential `{credential}`) was refused. {}", answer.as_ref());
        let fix = "Tell the user that their sign-in has expired, or does not permit this. Do not ask for a token. \
                   Once they have signed in again, call with a new request_id.";
        Self::permanent(Problem::new(Code::CREDENTIAL_REFUSED, message, fix, Retry::NewId))
    }

    /// Sets [`Self::in_doubt`].
    pub fn doubted(self, in_doubt: bool) -> Self {
        Self { in_doubt, ..self }
    }

    /// Records a server's `Retry-After` for the retry policy, and mentions it in the message for the caller.
    pub fn not_before(mut self, retry_after: Option<Duration>) -> Self {
        self.retry_after_seconds =
            retry_after.and_then(|wait| NonZero::new(wait.as_secs_f64().ceil() as u32));
        if let Some(seconds) = self.retry_after_seconds {
            self.problem.message += &format!(" The server asks for a wait of {seconds} s.");
        }
        self
    }

    /// Shortens the problem, as [`Problem::brief`] does.
    pub fn brief(&self) -> Self {
        Self { problem: self.problem.brief(), ..self.clone() }
    }
}

impl FailureKind {
    /// The code, fix and retry advice of a failure that gives none of its own.
    pub fn defaults(self) -> (Code, &'static str, Retry) {
        let (code, retry) = match self {
            Self::InvalidInput => (Code::PARAM_INVALID, Retry::NewId),
            Self::NeedsInput => (Code::NEEDS_INPUT, Retry::NewId),
            Self::Transient => (Code::SKILL_UNAVAILABLE, Retry::NewId),
            Self::Permanent => (Code::SKILL_FAILED, Retry::Never),
            Self::NeedsHuman => (Code::NEEDS_HUMAN, Retry::Never),
        };
        let fix = match self {
            Self::InvalidInput => "Correct the arguments, and call again with a new request_id.",
            Self::NeedsInput => "Ask the user, and call again with a new request_id.",
            Self::Transient => "Call again later with a new request_id.",
            Self::Permanent => "Do not repeat this call. Try another skill.",
            Self::NeedsHuman => "Tell the user that a person has to look into it.",
        };
        (code, fix, retry)
    }
}

/// How long a server asks its client to wait, with the `Retry-After` of RFC 9110. `header` gives a header of the
/// response by its name in lower case.
pub fn retry_after<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    let date = |name| DateTimeParser::new().parse_timestamp(header(name)?).ok();
    header("retry-after")?.trim().parse().map(Duration::from_secs).ok().or_else(|| {
        // A date is on the server's clock, which may differ from this machine's.
        date("retry-after")?.duration_since(date("date").unwrap_or_else(Timestamp::now)).try_into().ok()
    })
}
