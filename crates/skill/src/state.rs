//! The states of a call that callers see.

use serde::{Deserialize, Serialize};

/// Where a call stands, as its caller sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Rejected,
    NeedsConfirmation,
    Queued,
    Running,
    AwaitingHuman,
    Succeeded,
    Degraded,
    Failed,
    Cancelled,
    NeedsInput,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rejected => "rejected",
            Self::NeedsConfirmation => "needs_confirmation",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::AwaitingHuman => "awaiting_human",
            Self::Succeeded => "succeeded",
            Self::Degraded => "degraded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::NeedsInput => "needs_input",
        }
    }

    pub fn has_a_result(self) -> bool {
        matches!(self, Self::Succeeded | Self::Degraded)
    }
}
