//! The form in which every failure is reported, and the codes that Skillet uses.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::text::clip;

const MAX_CHARS: usize = 2000;
const BRIEF_CHARS: usize = 200;

/// A failure that a model can act on: `CODE | what happened | what to do`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{code} | {message} | {fix}")]
pub struct Problem {
    pub code: Code,
    pub message: String,
    pub fix: String,
    pub retry: Retry,
}

impl Problem {
    pub const AUTHORS_FAULT: &str = "This is a fault in the skill. Use another skill, or tell its author.";
    /// The start of the message after a WebAssembly trap. The code may name the trap's cause instead, such as an
    /// outage.
    pub const TRAPPED: &str = "The skill crashed";

    /// Clips both texts, since they may quote a caller or a guest.
    pub fn new(code: Code, message: impl AsRef<str>, fix: impl AsRef<str>, retry: Retry) -> Self {
        let bounded = |text: &str| clip(text, MAX_CHARS).into_owned();
        Self { code, message: bounded(message.as_ref()), fix: bounded(fix.as_ref()), retry }
    }

    /// The same problem with another message.
    pub fn saying(&self, message: impl AsRef<str>) -> Self {
        Self::new(self.code.clone(), message, &self.fix, self.retry)
    }

    /// Shortens the problem enough for a record to hold one for each step.
    pub fn brief(&self) -> Self {
        let brief = |text: &str| clip(text, BRIEF_CHARS).replace(char::is_control, " ");
        Self::new(self.code.clone(), brief(&self.message), brief(&self.fix), self.retry)
    }
}

/// Whether to call again once the fix is applied, and under which `request_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Retry {
    /// Repeat the call with the same id, because nothing was stored or the outcome is unknown.
    SameId,
    /// This id has its final result, but a call with a new id may succeed.
    NewId,
    /// Calling again will not help until a person changes something.
    Never,
}

/// A stable problem code. The set is open, because skills bring codes of their own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
pub struct Code(Cow<'static, str>);

macro_rules! codes {
    ($($name:ident)*) => {
        impl Code {
            $(pub const $name: Code = Code(Cow::Borrowed(stringify!($name)));)*
            /// Every code that Skillet itself gives.
            pub const BUILT_IN: &[&str] = &[$(stringify!($name)),*];
        }
    };
}

codes! {
    PARAM_MISSING PARAM_INVALID REQUEST_INVALID REQUEST_TOO_LARGE SKILL_NOT_FOUND NO_MATCH AMBIGUOUS
    SEVERAL_SKILLS ROUTE_NOT_FOUND EXAMPLE_NOT_FOUND LEARNING_OFF REGRESSION
    FUEL_EXHAUSTED MEMORY_LIMIT STACK_OVERFLOW TIMEOUT OUTPUT_TOO_LARGE INVALID_RESULT CAPABILITY_DENIED
    SKILL_CRASHED SKILL_FAILED SKILL_UNAVAILABLE NEEDS_INPUT NEEDS_HUMAN COMPONENT_INVALID
    SCRATCH_LIMIT HTTP_LIMIT NETWORK_TIMEOUT CIRCUIT_OPEN DATABASE_ERROR DATABASE_UNAVAILABLE LLM_FAILED
    TEMPLATE_FAILED OUTCOME_UNKNOWN NOT_DONE UPSTREAM_REJECTED UPSTREAM_DENIED TOOL_CHANGED TOOL_ERROR
    CANCELLED DEADLINE_EXCEEDED WORKER_LOST CONFIRMATION_EXPIRED SKILL_INTERNAL TICKET_NOT_FOUND TICKET_CLOSED
    REQUEST_ID_CONFLICT OVERLOADED UNAVAILABLE INVOCATION_NOT_FOUND NO_OUTPUT DATA_UNREADABLE RESOURCE_NOT_FOUND
    PATH_NOT_FOUND PACKAGE_INVALID VERSION_CONFLICT COMMAND_FAILED
    SUBJECT_MISSING CREDENTIAL_MISSING CREDENTIAL_REFUSED UNAUTHENTICATED PERMISSION_DENIED RATE_LIMITED FAULTS_OFF FAULT_NOT_FOUND DRILL_FAILED
    ALREADY_DONE KEY_NOT_FOUND KEY_IN_USE
    GATE_FAILED SKILL_DISABLED RELEASE_REFUSED IMPORT_REFUSED CASES_FAILED
    SETTING_MISSING FILE_NOT_FOUND FILE_LIMIT QUOTA_EXCEEDED
}

impl Code {
    /// Parses a code from outside, such as from a guest. It must be up to 64 letters, digits and `_`.
    pub fn parse(text: &str) -> Option<Self> {
        let valid =
            (1..=64).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        valid.then(|| Self(text.to_ascii_uppercase().into()))
    }

    /// The code if it is built in, or else `OTHER`, since a metric's label must have few values.
    pub fn built_in_name(&self) -> &'static str {
        Self::BUILT_IN.iter().find(|name| **name == self.0).unwrap_or(&"OTHER")
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
