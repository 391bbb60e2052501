//! What people have done to a call, in order. An entry is never changed or dropped.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::{Confirm, Digest};

use crate::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intervention {
    Confirm(Answer),
    Decline(Answer),
    Cancel(Signature),
    Resolve { ticket: u32, opened_at: Timestamp, resolution: Resolution },
}

/// Who acted, when and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub by: String,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
}

/// The answer to one request for confirmation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub number: u32,
    pub asked_of: Confirm,
    pub asked_at: Timestamp,
    /// `None` if the request was for the whole call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<String>,
    pub signature: Signature,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    /// `output`, `fail`, `rerun`, `step_output`, or `restore` if a restore from backup replaced the ticket.
    pub action: String,
    /// Tells a repeat of this resolution from a different resolution.
    pub fingerprint: Digest,
    /// The step whose output was given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<String>,
    pub note: String,
    pub by: String,
    pub at: Timestamp,
}

impl Intervention {
    pub fn at(&self) -> Timestamp {
        match self {
            Self::Confirm(answer) | Self::Decline(answer) => answer.signature.at,
            Self::Cancel(signature) => signature.at,
            Self::Resolve { resolution, .. } => resolution.at,
        }
    }

    pub fn confirmation(&self) -> Option<&Answer> {
        if let Self::Confirm(answer) = self { Some(answer) } else { None }
    }
}
