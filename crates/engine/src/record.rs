use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};
use skillet_skill::{Confirm, Digest, Effects, JsonText, Name, PackageRef, SkillRef, arguments::Repair};

use crate::{Cancellation, Confirmation, InvocationId, Outcome, Progress, Target, Ticket};

/// The format of stored records. A process leaves alone any record of a newer format, and drops
/// fields it does not know when it rewrites one, so a field that must survive needs a new format.
pub const FORMAT: u32 = 1;

/// Everything known about one accepted call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub call: Arc<Call>,
    /// Counts the jobs published for this call. Only the newest may claim it.
    pub dispatch: u32,
    pub dispatched_at: Timestamp,
    pub attempts: u32,
    /// Attempts whose worker fell silent.
    pub crashes: u32,
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "is_default")]
    pub progress: Progress,
    /// The end of a pause between attempts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_before: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirmation: Option<Confirmation>,
    /// The latest one, open or not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ticket: Option<Box<Ticket>>,
    /// Those before it, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_tickets: Vec<Ticket>,
    /// The latest one, whether it ended the call or led to a ticket.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancellation: Option<Cancellation>,
    /// Digests of the HTTP writes that idempotent steps have sent, by the step's path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes: BTreeMap<String, Vec<String>>,
}

/// What is fixed at acceptance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: InvocationId,
    pub caller: String,
    pub request_id: String,
    pub session_id: Option<String>,
    pub target: Target,
    /// The routing decision that the call follows from.
    pub route_id: Option<String>,
    pub fingerprint: Digest,
    /// Lets a router recognise its own write after a timeout, and says where the result is announced.
    pub acceptance: String,
    pub pin: Pin,
    /// The skills that it calls or degrades to, by the way that manifests name them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skills: BTreeMap<SkillRef, Pin>,
    pub arguments: JsonText,
    pub repairs: Vec<Repair>,
    pub accepted_at: Timestamp,
    /// As first set. See [`Record::deadline`].
    pub deadline: Timestamp,
    pub retention_seconds: u64,
    /// The W3C trace context of its acceptance, which each of its jobs continues.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace: BTreeMap<String, String>,
}

/// The exact package that a call runs, whatever is published later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub name: Name,
    pub version: Version,
    pub pool: Name,
    /// This and `confirm` include what the skill inherited when the pin was made.
    pub effects: Effects,
    #[serde(default, skip_serializing_if = "is_default")]
    pub confirm: Confirm,
    pub package: PackageRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    NeedsConfirmation,
    Queued,
    Running(Claim),
    AwaitingHuman,
    Finished(Box<Outcome>),
}

/// The right to store a call's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// Names the worker and is never used twice, even if the queue repeats a delivery count.
    pub owner: String,
    pub delivery: Delivery,
}

/// One handing of a job to a worker.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub dispatch: u32,
    /// The message's place in the queue; copies of one job differ here.
    pub message: u64,
    /// How often this message has been delivered.
    pub count: u64,
}

impl Record {
    pub fn accept(call: impl Into<Arc<Call>>) -> Self {
        let call = call.into();
        Self {
            format: FORMAT,
            dispatch: 1,
            dispatched_at: call.accepted_at,
            attempts: 0,
            crashes: 0,
            phase: if call.pin.confirm == Confirm::None { Phase::Queued } else { Phase::NeedsConfirmation },
            progress: Progress::default(),
            not_before: None,
            confirmation: None,
            ticket: None,
            earlier_tickets: Vec::new(),
            cancellation: None,
            writes: BTreeMap::new(),
            call,
        }
    }

    /// A call gets its whole time again once a person has let it go on.
    pub fn deadline(&self) -> Timestamp {
        let resolved = self.ticket.as_ref().and_then(|ticket| Some(ticket.resolution.as_ref()?.at));
        let allowed = self.call.deadline.duration_since(self.call.accepted_at);
        match resolved.max(self.confirmation.as_ref().map(|confirmation| confirmation.at)) {
            Some(at) => at.checked_add(allowed).unwrap_or(Timestamp::MAX),
            None => self.call.deadline,
        }
    }

    /// When its wait for a worker began: at its acceptance, or when a person last let it go on.
    pub fn queued_at(&self) -> Timestamp {
        if self.has_waited() { self.dispatched_at } else { self.call.accepted_at }
    }

    /// Whether it is a worker's turn.
    pub fn needs_a_job(&self) -> bool {
        matches!(self.phase, Phase::Queued | Phase::Running(_))
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        match &self.phase {
            Phase::Finished(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub fn is_held_by(&self, claim: &Claim) -> bool {
        matches!(&self.phase, Phase::Running(holder) if holder == claim)
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
