//! The guarantees that a history can break.

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Violation {
    pub invariant: Invariant,
    pub request_id: Option<String>,
    /// The key that the finding is about, if it is about one.
    pub key: Option<String>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Invariant {
    LostCall,
    TwoResults,
    WrongResult,
    ConflictTaken,
    DuplicateRefused,
    RefusedButStored,
    VersionChanged,
    DoubledEffect,
    MissingEffect,
    UnreportedEffect,
    StrayEffect,
    ShownToAStranger,
    FailureWithoutAProblem,
    QueueNotDrained,
    RanTwice,
    RefusedButNotDone,
}
