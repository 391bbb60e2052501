use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};
use skillet_skill::{Digest, Effects, JsonText, Name, PackageRef, arguments::Repair};

use crate::{InvocationId, Outcome, Target};

/// The format of stored records. A process leaves alone any record of a newer format, and drops
/// fields it does not know when it rewrites one, so a field that must survive needs a new format.
pub const FORMAT: u32 = 1;

/// Everything known about one accepted call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub call: Call,
    /// Counts the jobs published for this call. Only the newest may claim it.
    pub dispatch: u32,
    pub dispatched_at: Timestamp,
    pub attempts: u32,
    /// Attempts whose worker fell silent.
    pub crashes: u32,
    pub phase: Phase,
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
    /// Lets a router recognise its own write after a timeout.
    pub acceptance: String,
    pub pin: Pin,
    pub arguments: JsonText,
    pub repairs: Vec<Repair>,
    pub accepted_at: Timestamp,
    pub deadline: Timestamp,
    pub retention_seconds: u64,
}

/// The exact package that a call runs, whatever is published later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub name: Name,
    pub version: Version,
    pub pool: Name,
    pub effects: Effects,
    pub package: PackageRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Queued,
    Running(Claim),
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
    pub fn accept(call: Call) -> Self {
        Self {
            format: FORMAT,
            dispatch: 1,
            dispatched_at: call.accepted_at,
            attempts: 0,
            crashes: 0,
            phase: Phase::Queued,
            call,
        }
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
