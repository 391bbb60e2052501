//! How far the webhook has got with announcing something that waits for a person.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The delivery state of the webhook that announces a ticket or a request for confirmation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    pub attempts: u32,
    pub next_at: Option<Timestamp>,
    pub delivered_at: Option<Timestamp>,
    pub last_error: Option<String>,
}
