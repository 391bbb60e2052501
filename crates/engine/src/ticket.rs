//! A ticket as it is stored in its call's record. A ticket asks a person to decide how a call goes on.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::{Digest, Problem};

use crate::serde_util::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub number: u32,
    pub opened_at: Timestamp,
    pub cause: Problem,
    /// The logs of the attempt that led to the ticket.
    pub logs: String,
    #[serde(rename = "notice")]
    pub notification: Notification,
    pub resolution: Option<Resolution>,
}

/// The delivery state of the webhook that announces a ticket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    pub attempts: u32,
    pub next_at: Option<Timestamp>,
    pub delivered_at: Option<Timestamp>,
    pub last_error: Option<String>,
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
