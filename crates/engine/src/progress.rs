//! The journal of a call: how far its steps and ladders have come, so that any worker can go on from there.
//!
//! A path names a place in the call: empty for the skill itself, `fetch` for one of its steps,
//! `fetch/parse` for a step of the skill that `fetch` calls, and `degrade:other` for a degrade target.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::{Failure, FileRef, JsonText, Manifest, Problem, SkillRef, manifest::StepType};

use crate::{Degraded, record::is_default};

/// A larger output of a step is stored beside the record.
pub(crate) const INLINE_BYTES: usize = 2048;
pub(crate) const DEGRADE: &str = "degrade:";
const MOST_FALLBACKS: usize = 24;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// In the order they first started.
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Vec<StepRecord>,
    /// The latest rungs that were taken, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub fallbacks: Vec<Fallback>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) ladders: BTreeMap<String, Climb>,
    /// Irreversible work that has been started.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) markers: BTreeMap<String, Marker>,
    /// Irreversible work that may have taken effect, and why. There is no reason once a person has had it run again.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) doubts: BTreeMap<String, Option<String>>,
    /// Whether anything was stored beside the record, to be removed when the call ends.
    #[serde(skip_serializing_if = "is_default")]
    pub has_blobs: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepRecord {
    pub path: String,
    pub kind: StepType,
    /// The very version that it calls, if it calls a skill.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skill: Option<SkillRef>,
    /// How often it was started.
    pub runs: u32,
    /// This and the rest are of its latest run.
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub state: StepState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Started,
    /// The output is absent for a group, and once the call has ended.
    Done {
        output: Option<Kept>,
        degraded: Option<Degraded>,
    },
    Failed(Problem),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    Inline(JsonText),
    Blob(FileRef),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fallback {
    pub rung: Rung,
    pub path: String,
    pub at: Timestamp,
    pub cause: Problem,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rung {
    Retry,
    Degrade,
    Human,
}

/// Where one skill stands on its ladder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Climb {
    Retrying { failures: u32, not_before: Timestamp },
    Degrading { rung: usize, cause: Failure },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Marker {
    /// It may have taken effect, or not.
    Open,
    Done,
    Failed(Failure),
}

impl StepRecord {
    /// Its output is not kept: it is stored as that of the skill that it stands in for.
    pub fn is_degrade(&self) -> bool {
        self.path.rsplit('/').next().is_some_and(|name| name.starts_with(DEGRADE))
    }
}

impl Kept {
    pub fn of(output: &JsonText) -> Self {
        match output.as_str().as_bytes() {
            large if large.len() > INLINE_BYTES => Self::Blob(FileRef::of(large)),
            _ => Self::Inline(output.clone()),
        }
    }
}

impl Progress {
    pub fn step(&self, path: &str) -> Option<&StepRecord> {
        self.steps.iter().find(|step| step.path == path)
    }

    /// Counts this run of the step, and returns its number.
    pub(crate) fn start(
        &mut self,
        path: &str,
        kind: StepType,
        calls: Option<&Manifest>,
        now: Timestamp,
    ) -> u32 {
        let runs = self.step(path).map_or(1, |step| step.runs + 1);
        let started = StepRecord {
            path: path.into(),
            kind,
            skill: calls
                .map(|skill| SkillRef { name: skill.name.clone(), version: Some(skill.version.clone()) }),
            runs,
            started_at: now,
            finished_at: None,
            state: StepState::Started,
        };
        match self.steps.iter_mut().find(|step| step.path == path) {
            Some(step) => *step = started,
            None => self.steps.push(started),
        }
        runs
    }

    pub(crate) fn end(&mut self, path: &str, state: StepState, now: Timestamp) {
        if let StepState::Done { output, .. } = &state {
            self.has_blobs |= matches!(output, Some(Kept::Blob(_)));
            let within = self.markers.iter_mut().filter(|(marked, _)| is_within(marked, path));
            within
                .filter(|(_, marker)| **marker == Marker::Open)
                .for_each(|(_, marker)| *marker = Marker::Done);
            self.doubts.retain(|doubted, _| !is_within(doubted, path));
        }
        self.time(path, state, now);
    }

    /// Leaves markers open: work counts as done only in the write that keeps its output.
    pub(crate) fn time(&mut self, path: &str, state: StepState, now: Timestamp) {
        if let Some(step) = self.steps.iter_mut().find(|step| step.path == path) {
            (step.state, step.finished_at) = (state, Some(now));
        }
    }

    pub(crate) fn note(&mut self, rung: Rung, path: &str, cause: &Problem, at: Timestamp) {
        self.fallbacks.push(Fallback { rung, path: path.into(), at, cause: cause.brief() });
        self.fallbacks.drain(..self.fallbacks.len().saturating_sub(MOST_FALLBACKS));
    }

    pub(crate) fn has_marker(&self, within: &str, wanted: impl Fn(&Marker) -> bool) -> bool {
        self.markers.iter().any(|(path, marker)| is_within(path, within) && wanted(marker))
    }

    /// Sends skills back to the top of their ladders. One whose stand-in may have done irreversible work
    /// stays with that stand-in, since its own work might do the same again.
    pub(crate) fn reset_ladders(&mut self, within: &str) {
        let mut ladders = std::mem::take(&mut self.ladders);
        ladders.retain(|path, climb| {
            let committed = matches!(climb, Climb::Degrading { .. }) && self.may_have_acted(path);
            committed || !is_within(path, within)
        });
        self.ladders = ladders;
    }

    /// What an ended call keeps: timings and causes, but no data of its steps.
    pub fn closed(mut self) -> Self {
        self.markers.retain(|_, marker| *marker == Marker::Done);
        self.doubts.clear();
        self.ladders.clear();
        for step in &mut self.steps {
            if let StepState::Done { output, .. } = &mut step.state {
                *output = None;
            }
        }
        self
    }
}

pub(crate) fn child_path(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}/{name}") }
}

pub(crate) fn is_within(path: &str, outer: &str) -> bool {
    outer.is_empty() || path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
