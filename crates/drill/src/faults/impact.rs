//! What each kind of fault reports about itself.

use std::collections::HashSet;

use crate::{
    load::Checkpoint,
    report::{Bystanders, Overload},
};

#[derive(Default)]
pub(super) struct Impact {
    pub target: String,
    pub start: Checkpoint,
    /// Recovery is timed from here: when a process was killed or paused, or when a lasting fault ended.
    pub end: Checkpoint,
    /// How many calls, processes or connections the fault hit.
    pub hits: usize,
    /// The ids of the calls that the fault hit. `None` stands for every call that was in flight.
    pub invocations: Option<HashSet<String>>,
    pub overload: Option<Overload>,
    pub bystanders: Option<Bystanders>,
}
