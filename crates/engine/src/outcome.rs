//! The result of a call, as it is stored in the record.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::{Code, Cut, FileRef, JsonText, Name, Problem, Retry, State, StoredFile, output::Output};

/// The one result of a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    pub finished_at: Timestamp,
    /// Absent when no attempt ran to its end.
    pub usage: Option<Usage>,
    pub logs: String,
    /// The files that come back with the output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<StoredFile>,
}

/// A terminal state, with its output or its problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Succeeded { output: StoredOutput, summary: String },
    Degraded { output: StoredOutput, summary: String, why: Degraded },
    Failed(Problem),
    NeedsInput(Problem),
    Cancelled,
}

/// Why a result comes from a fallback skill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Degraded {
    /// The fallback skill.
    pub skill: Name,
    pub message: String,
    pub cause: Problem,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredOutput {
    pub json: JsonText,
    /// Present when `json` is only a shortened form.
    pub shortened: Option<Shortened>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortened {
    pub whole: FileRef,
    pub cuts: Vec<Cut>,
}

/// The resources used by the call's last attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub fuel: u64,
    pub peak_memory_bytes: u64,
    pub queue_wait_micros: u64,
    pub run_micros: u64,
}

impl Outcome {
    pub fn without_a_run(ending: Ending, now: Timestamp) -> Self {
        Self { ending, finished_at: now, usage: None, logs: String::new(), files: Vec::new() }
    }
}

impl Degraded {
    /// Adds another reason to the message, since several steps of one call can degrade.
    pub(crate) fn merge(mut self, other: Self) -> Self {
        if !self.message.contains(&other.message) && self.message.len() < 600 {
            self.message = format!("{} {}", self.message, other.message);
        }
        self
    }
}

impl Ending {
    /// Also returns the whole output if the ending holds a shortened form. The caller stores the whole as a blob.
    pub fn with_output(output: Output, why: Option<Degraded>) -> (Self, Option<JsonText>) {
        let Output { whole, shortened, summary } = output;
        let (output, whole) = match shortened {
            None => (StoredOutput { json: whole, shortened: None }, None),
            Some((json, cuts)) => {
                let shortened = Shortened { whole: FileRef::of(whole.as_str().as_bytes()), cuts };
                (StoredOutput { json, shortened: Some(shortened) }, Some(whole))
            }
        };
        let ending = match why {
            None => Self::Succeeded { output, summary },
            // The summary carries the warning, because a model may read nothing else.
            Some(why) => Self::Degraded { output, summary: format!("{} {summary}", why.message), why },
        };
        (ending, whole)
    }

    pub fn state(&self) -> State {
        match self {
            Self::Succeeded { .. } => State::Succeeded,
            Self::Degraded { .. } => State::Degraded,
            Self::Failed(_) => State::Failed,
            Self::NeedsInput(_) => State::NeedsInput,
            Self::Cancelled => State::Cancelled,
        }
    }

    pub fn cause(&self) -> Option<&Problem> {
        match self {
            Self::Degraded { why, .. } => Some(&why.cause),
            Self::Failed(problem) | Self::NeedsInput(problem) => Some(problem),
            Self::Succeeded { .. } | Self::Cancelled => None,
        }
    }

    pub fn output(&self) -> Option<&StoredOutput> {
        match self {
            Self::Succeeded { output, .. } | Self::Degraded { output, .. } => Some(output),
            _ => None,
        }
    }

    pub fn problem(&self) -> Option<Problem> {
        match self {
            Self::Succeeded { .. } | Self::Degraded { .. } => None,
            Self::Failed(problem) | Self::NeedsInput(problem) => Some(problem.clone()),
            Self::Cancelled => Some(Problem::new(
                Code::CANCELLED,
                "The call was cancelled before it finished.",
                "Do not call again unless the user asks for it. If they do, use a new request_id.",
                Retry::NewId,
            )),
        }
    }
}
