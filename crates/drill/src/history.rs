//! What a drill saw of each call. `--history` writes it as JSON, so its fields are a format.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use skillet_proto::v1;
use skillet_skill::{Digest, State};

pub(crate) const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub(crate) format: u32,
    pub(crate) calls: Vec<Call>,
    /// How often each invocation's irreversible request reached the drill's server.
    pub(crate) effects: BTreeMap<String, u32>,
    /// Jobs left once every call had ended.
    pub(crate) jobs_left: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Call {
    pub request_id: String,
    pub skill: String,
    pub status: Status,
    /// The code that a router last refused it with.
    pub refusal: Option<String>,
    /// This and `done_ms` count from the start of the drill.
    pub sent_ms: u64,
    /// When the caller stopped asking.
    pub done_ms: Option<u64>,
    /// Each different answer that the caller got, in order.
    pub answers: Vec<Seen>,
    /// After the faults were healed. `None` if the call was not found.
    pub read_back: Option<Seen>,
    /// The output that it must have, where the drill knows the skill.
    pub expected: Option<Digest>,
    /// Whether it must reach the drill's server once to succeed, and never twice.
    pub is_irreversible: bool,
    /// The versions of its skill that reached the drill's server.
    pub ran_as: Vec<String>,
    /// Another request under the same id was not refused.
    pub took_a_conflict: bool,
    pub shown_to_a_stranger: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    /// A router said that it was accepted.
    Ok,
    /// Every try was refused, so nothing may be stored.
    Failed,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub invocation_id: String,
    pub version: String,
    pub state: State,
    pub attempts: u32,
    pub finished_at: Option<String>,
    /// Only its digest, so that a history holds no data.
    pub output: Option<Digest>,
    /// Its code, if it has a code, a message and a fix.
    pub problem: Option<String>,
    /// The rungs of the ladder that were taken.
    pub fallbacks: Vec<String>,
}

impl History {
    pub fn from_json(text: &str) -> anyhow::Result<Self> {
        let history: Self =
            serde_json::from_str(text).context("it is not a file from `skillet drill --history`")?;
        ensure!(
            history.format == FORMAT,
            "it has format {}, and this Skillet reads {FORMAT}",
            history.format
        );
        Ok(history)
    }
}

impl Seen {
    pub fn of(call: &v1::Invocation) -> Self {
        let state = call.state().as_str_name().trim_start_matches("STATE_").to_lowercase();
        let is_whole = |problem: &&v1::Problem| {
            [&problem.code, &problem.message, &problem.fix].iter().all(|part| !part.is_empty())
        };
        Self {
            invocation_id: call.invocation_id.clone(),
            version: call.version.clone(),
            // A state of a later version is taken for one that has not ended.
            state: serde_json::from_value(state.into()).unwrap_or(State::Running),
            attempts: call.attempts,
            finished_at: call.finished_at.map(|at| at.to_string()),
            output: (!call.output_json.is_empty()).then(|| Digest::of(call.output_json.as_bytes())),
            problem: call.problem.as_ref().filter(is_whole).map(|problem| problem.code.clone()),
            fallbacks: call.fallbacks.iter().map(|taken| taken.r#type.clone()).collect(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.is_settled() && !matches!(self.state, State::AwaitingHuman | State::NeedsConfirmation)
    }

    /// Whether nothing more is up to the platform.
    pub fn is_settled(&self) -> bool {
        !matches!(self.state, State::Queued | State::Running)
    }
}

impl Call {
    pub fn all_seen(&self) -> impl DoubleEndedIterator<Item = &Seen> {
        self.answers.iter().chain(&self.read_back)
    }
}
