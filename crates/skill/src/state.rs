//! The states of a call that callers see.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

/// Where a call stands, as its caller sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Rejected,
    NeedsConfirmation,
    #[default]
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
        self.into()
    }

    pub fn has_a_result(self) -> bool {
        matches!(self, Self::Succeeded | Self::Degraded)
    }
}
