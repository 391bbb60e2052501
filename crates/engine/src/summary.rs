//! A call in a few hundred bytes, for listing and counting calls without reading their data.

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};
use skillet_skill::{Code, Digest, Name, SkillRef, State};

use crate::{
    FORMAT, InvocationId, Phase, Record, StepRecord, StepState, Target, format::FIRST_FORMAT, is_default,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallSummary {
    pub format: u32,
    pub id: InvocationId,
    pub caller: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: Option<String>,
    pub request_id: String,
    pub skill: Name,
    pub version: Version,
    /// Whether the caller named this version, instead of getting the live version or the canary.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_version: bool,
    /// A hash of the session's id, which is enough to tell sessions apart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<u32>,
    pub accepted_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub attempts: u32,
    pub state: State,
    /// Why the call failed, degraded or waits for a person.
    pub cause: Option<Code>,
    /// The steps that have ended. Empty while the call is queued or running.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<StepSummary>,
}

/// A call, or one of its steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepSummary {
    pub path: String,
    /// The version that ran. `None` for a step that calls no skill.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skill: Option<SkillRef>,
    pub state: State,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<Code>,
    pub micros: Option<u64>,
}

impl Record {
    pub fn summary(&self) -> CallSummary {
        let (state, cause) = match &self.phase {
            Phase::NeedsConfirmation => (State::NeedsConfirmation, None),
            Phase::Queued => (State::Queued, None),
            Phase::Running(_) => (State::Running, None),
            Phase::AwaitingHuman => (State::AwaitingHuman, self.ticket.as_ref().map(|ticket| &ticket.cause)),
            Phase::Finished(outcome) => (outcome.ending.state(), outcome.ending.cause()),
        };
        let steps = self.progress.steps.iter().filter(|_| !self.needs_a_job()).filter_map(summarise);
        CallSummary {
            // A reader of format 1 would list the call for every end user of its caller.
            format: if self.call.subject.is_some() { FORMAT } else { FIRST_FORMAT },
            id: self.call.id.clone(),
            caller: self.call.caller.clone(),
            subject: self.call.subject.clone(),
            request_id: self.call.request_id.clone(),
            skill: self.call.pin.name.clone(),
            version: self.call.pin.version.clone(),
            by_version: matches!(&self.call.target, Target::Skill(skill) if skill.contains('@')),
            session: self.call.session_id.as_ref().map(|id| Digest::of(id.as_bytes()).as_number() as u32),
            accepted_at: self.call.accepted_at,
            finished_at: self.outcome().map(|outcome| outcome.finished_at),
            attempts: self.attempts,
            state,
            cause: cause.map(|cause| cause.code.clone()),
            steps: steps.collect(),
        }
    }
}

impl CallSummary {
    /// The call itself, with an empty path, and then its steps.
    pub fn into_steps(self) -> Vec<StepSummary> {
        let whole = StepSummary {
            path: String::new(),
            skill: Some(SkillRef { name: self.skill, version: Some(self.version) }),
            state: self.state,
            cause: self.cause,
            micros: micros(self.accepted_at, self.finished_at),
        };
        [whole].into_iter().chain(self.steps).collect()
    }
}

impl StepSummary {
    /// Whether the skill worked without a fallback. `None` if the skill has not ended, or was cancelled, disabled,
    /// never confirmed or refused its key.
    pub fn worked(&self) -> Option<bool> {
        let stopped = [Code::SKILL_DISABLED, Code::CONFIRMATION_EXPIRED, Code::ALREADY_DONE];
        match self.state {
            _ if self.cause.as_ref().is_some_and(|cause| stopped.contains(cause)) => None,
            State::Succeeded | State::NeedsInput => Some(true),
            State::Degraded | State::Failed | State::AwaitingHuman => Some(false),
            _ => None,
        }
    }
}

fn summarise(step: &StepRecord) -> Option<StepSummary> {
    let (state, cause) = match &step.state {
        StepState::Started => return None,
        StepState::Done { degraded: None, .. } => (State::Succeeded, None),
        StepState::Done { degraded: Some(why), .. } => (State::Degraded, Some(&why.cause)),
        StepState::Failed(cause) if cause.code == Code::NEEDS_INPUT => (State::NeedsInput, Some(cause)),
        StepState::Failed(cause) => (State::Failed, Some(cause)),
    };
    Some(StepSummary {
        path: step.path.clone(),
        skill: step.skill.clone(),
        state,
        cause: cause.map(|cause| cause.code.clone()),
        micros: micros(step.started_at, step.finished_at),
    })
}

fn micros(start: Timestamp, end: Option<Timestamp>) -> Option<u64> {
    Some(end?.duration_since(start).as_micros().try_into().unwrap_or_default())
}
