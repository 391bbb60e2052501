//! What a drill saw of each call. `--history` writes it as JSON, so the field names must not change.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use skillet_proto::v1;
use skillet_skill::{Code, Digest, Effects, State};

pub(crate) const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub(crate) format: u32,
    pub(crate) calls: Vec<CallHistory>,
    /// How often each invocation's irreversible request reached the drill's upstream.
    pub(crate) effects: BTreeMap<String, u32>,
    /// The jobs still queued once every call had ended.
    pub(crate) jobs_left: u64,
    /// The number of effects under each key that has any. `None` if no check counted them.
    #[serde(default)]
    pub(crate) counted: Option<BTreeMap<String, u32>>,
    /// Why the scenario's check gave no counts.
    #[serde(default)]
    pub(crate) check_failure: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct CallHistory {
    pub request_id: String,
    pub skill: String,
    pub status: Acceptance,
    /// The code that a router last refused the call with.
    pub refusal: Option<String>,
    /// When the call was first sent. All times count from the start of the drill.
    pub sent_ms: u64,
    /// When the caller stopped asking.
    pub done_ms: Option<u64>,
    /// Each different answer that the caller got, in order.
    pub answers: Vec<Observation>,
    /// The call as it was read after the last fault. `None` if it was not found.
    pub read_back: Option<Observation>,
    /// The digest of the output that the call must have, if the skill is the drill's own.
    pub expected: Option<Digest>,
    /// Whether the call must reach the upstream once to succeed, and never twice.
    pub is_irreversible: bool,
    /// The versions of the call's skill that reached the upstream.
    pub ran_as: Vec<String>,
    /// Whether a different request under the same id was accepted.
    pub took_a_conflict: bool,
    /// Whether another caller could read the call.
    pub shown_to_a_stranger: bool,
    /// The effects that the skill declares.
    #[serde(default)]
    pub effects: Effects,
    /// The name under which the call's effect is counted.
    #[serde(default)]
    pub key: Option<String>,
    /// The `once` keys that a router showed for the call.
    #[serde(default)]
    pub once_keys: Vec<OnceKey>,
    /// What an `ALREADY_DONE` rejection said of the call that held the key.
    #[serde(default)]
    pub holder: Option<Holder>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OnceKey {
    pub skill: String,
    pub key: String,
    /// Empty for the key of the skill that was called.
    pub step: String,
    /// Whether the call has ended, and still holds the key.
    pub kept: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Holder {
    /// Such as `done` or `in_progress`.
    pub state: String,
    pub is_outside_the_drill: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Acceptance {
    /// A router said that the call was accepted.
    Ok,
    /// Every attempt was refused, so nothing may be stored.
    Failed,
    /// An attempt got no answer, so the call may or may not be stored.
    #[default]
    Unknown,
}

/// A call as one answer showed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub invocation_id: String,
    pub version: String,
    pub state: State,
    pub attempts: u32,
    pub finished_at: Option<String>,
    /// Only the output's digest, so that a history holds no data.
    pub output: Option<Digest>,
    /// The problem's code, if the problem has a code, a message and a fix.
    pub problem: Option<String>,
    /// The type of each fallback that was taken.
    pub fallbacks: Vec<String>,
}

impl History {
    pub fn from_json(text: &str) -> anyhow::Result<Self> {
        let history: Self =
            serde_json::from_str(text).context("it is not a file from `skillet drill --history`")?;
        let format = history.format;
        ensure!(format == FORMAT, "it has format {format}, and this Skillet reads {FORMAT}");
        Ok(history)
    }
}

impl OnceKey {
    pub fn all_of(call: &v1::Invocation) -> Vec<Self> {
        let keys = call.once_keys.iter().cloned();
        keys.map(|v1::OnceKey { skill, key, step, kept, .. }| Self { skill, key, step, kept }).collect()
    }
}

impl Observation {
    pub fn of(call: &v1::Invocation) -> Self {
        let is_complete = |problem: &&v1::Problem| {
            [&problem.code, &problem.message, &problem.fix].iter().all(|part| !part.is_empty())
        };
        Self {
            invocation_id: call.invocation_id.clone(),
            version: call.version.clone(),
            // A state that only a newer Skillet has counts as unfinished.
            state: call.state().label().parse().unwrap_or(State::Running),
            attempts: call.attempts,
            finished_at: call.finished_at.map(|at| at.to_string()),
            output: (!call.output_json.is_empty()).then(|| Digest::of(call.output_json.as_bytes())),
            problem: call.problem.as_ref().filter(is_complete).map(|problem| problem.code.clone()),
            fallbacks: call.fallbacks.iter().map(|taken| taken.r#type.clone()).collect(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.is_settled() && !matches!(self.state, State::AwaitingHuman | State::NeedsConfirmation)
    }

    /// Whether the call has ended or waits for a person, so that Skillet has nothing more to do for now.
    pub fn is_settled(&self) -> bool {
        !matches!(self.state, State::Queued | State::Running)
    }
}

impl CallHistory {
    pub fn observations(&self) -> impl DoubleEndedIterator<Item = &Observation> {
        self.answers.iter().chain(&self.read_back)
    }

    pub fn has_succeeded(&self) -> bool {
        self.observations().any(|seen| seen.state == State::Succeeded)
    }

    /// Whether a router refused the call because another call held its `once` key.
    pub fn was_already_done(&self) -> bool {
        self.refusal.as_deref() == Some(Code::ALREADY_DONE.as_str())
    }

    /// A call that was sent at 5 ms, and had this state at 30 ms.
    #[cfg(test)]
    pub fn example(state: State) -> Self {
        let mut call = History::from_json(include_str!("../formats/history-1.json")).unwrap().calls.remove(0);
        call.answers.iter_mut().skip(1).chain(&mut call.read_back).for_each(|seen| seen.state = state);
        if state == State::Rejected {
            (call.status, call.answers, call.read_back) = (Acceptance::Failed, Vec::new(), None);
        }
        call
    }

    /// Returns the last answer in which the call had ended or was waiting for a person.
    pub fn settled_answer(&self) -> Option<&Observation> {
        self.answers.iter().rfind(|answer| answer.is_settled())
    }
}
