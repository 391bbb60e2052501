//! Carries out canary, promote, rollback, disable and enable.

use std::sync::Arc;

use itertools::Itertools;
use prost::Message;
use skillet_registry::{
    Action, Actor, Audience, Change, ChangeOutcome, Event, History, ReleaseCommand, Source,
};
use skillet_skill::{Digest, Name, Problem, SkillRef};

use super::{ChangeOptions, Registry, change::Proposal, gates};
use crate::{
    access::Caller,
    problems::{check_id, invalid},
};

/// [`ReleaseCommand`] explains the fields that it shares.
#[derive(Default)]
pub(crate) struct ReleaseRequest {
    pub intent: Intent,
    pub request_id: Option<String>,
    pub expected_role: Option<String>,
    pub expected_revision: Option<u64>,
    pub change: ChangeOptions,
}

/// The part of a request that a retry must repeat, as its caller gave it. An event stores the digest of its Protobuf
/// encoding, so the tags and the numbers of [`Verb`] are a stored format, whichever API the request came through.
#[derive(Message)]
pub(crate) struct Intent {
    #[prost(string, tag = "1")]
    pub skill: String,
    #[prost(enumeration = "Verb", tag = "2")]
    pub action: i32,
    #[prost(message, optional, tag = "3")]
    pub audience: Option<AskedAudience>,
    #[prost(bool, tag = "7")]
    pub keep_percent: bool,
    #[prost(bool, tag = "8")]
    pub keep_callers: bool,
}

#[derive(Message)]
pub(crate) struct AskedAudience {
    #[prost(double, tag = "1")]
    pub percent: f64,
    #[prost(string, repeated, tag = "2")]
    pub callers: Vec<String>,
}

/// The numbers are also those of `Action` in `skillet.v1`.
#[derive(Clone, Copy, Debug, prost::Enumeration)]
pub(crate) enum Verb {
    Unspecified = 0,
    Canary = 1,
    Promote = 2,
    Rollback = 3,
    Disable = 4,
    Enable = 5,
}

pub(crate) struct Released {
    pub skill: Name,
    /// The event that the command made, now or on an earlier attempt, as its caller may read it.
    pub event: Option<Event>,
    /// Whether this request stored the event. It is false for a replay and a dry run.
    pub is_stored: bool,
    /// What to do if nothing changed and the caller may have meant something else, or what to roll back next.
    pub advice: Option<String>,
    /// The skill's history afterwards.
    pub history: Arc<History>,
}

impl Registry {
    pub(crate) async fn release(&self, by: &Caller, request: ReleaseRequest) -> Result<Released, Problem> {
        let ReleaseRequest { mut intent, request_id, expected_role, expected_revision, change } = request;
        let target = self.catalogue.canonical(&intent.skill, &by.scope).await?;
        intent.skill = target.to_string();
        let fingerprint = Digest::of(&intent.encode_to_vec());
        let action = intent.into_action()?;
        check_id("request_id", request_id.as_deref().unwrap_or_default())?;
        let command =
            ReleaseCommand { target, action, request_id, fingerprint, expected_role, expected_revision };
        let overrides = &change.authorised_overrides(by)?;
        let skill = &command.target.name;
        let mut version = None;
        let decide = |history: &History, actor: Actor| {
            version = version.take().or_else(|| command.version_in(history));
            command.decide(history, version.as_ref(), actor)
        };
        let proposal = Proposal { by, skill, overrides, dry_run: change.dry_run, package: None };
        let (outcome, _) = self.change(proposal, decide).await?;
        let is_stored = matches!(outcome, ChangeOutcome::Changed(_)) && !change.dry_run;
        let (event, advice) = match outcome {
            ChangeOutcome::Changed(event) => {
                (Some(gates::redact(&event, &by.scope)), self.rollback_advice(by, &event))
            }
            ChangeOutcome::Replayed(event) => (Some(gates::redact(&event, &by.scope)), None),
            ChangeOutcome::Unchanged { advice } => (None, advice),
            ChangeOutcome::Refused(refusal) => return Err(refusal),
        };
        Ok(Released {
            skill: skill.clone(),
            event,
            is_stored,
            advice,
            history: self.catalogue.history(skill),
        })
    }

    /// A rollback runs no cases, so it at least names the live skills that were published together with the version.
    fn rollback_advice(&self, by: &Caller, event: &Event) -> Option<String> {
        let Change::RolledBack { skill, from, .. } = &event.change else { return None };
        let withdrawn = SkillRef { name: skill.clone(), version: Some(from.clone()) };
        let history = self.catalogue.history(skill);
        let callers = history.versions.get(from)?.adapted_callers.iter().cloned();
        let histories = self.catalogue.histories();
        let live = histories.iter().filter_map(|history| history.live());
        let callees =
            live.filter(|live| live.adapted_callers.contains(&withdrawn)).map(|live| live.reference());
        let is_live = |it: &SkillRef| self.catalogue.history(&it.name).live == it.version;
        let others =
            callers.filter(is_live).chain(callees).filter(|it| self.catalogue.allows(&by.scope, &it.name));
        let others = others.sorted().join(", ");
        (!others.is_empty())
            .then(|| format!("It was published together with {others}, which may need a rollback too."))
    }
}

impl Intent {
    fn into_action(self) -> Result<Action, Problem> {
        Ok(match self.action() {
            Verb::Canary => Action::Canary {
                keep_share: self.keep_percent || self.audience.is_none(),
                keep_callers: self.keep_callers || self.audience.is_none(),
                audience: self
                    .audience
                    .map_or(Ok(Audience::default()), |it| Audience::new(it.percent, it.callers))?,
            },
            Verb::Promote => Action::Promote,
            Verb::Rollback => Action::Rollback,
            Verb::Disable => Action::Disable,
            Verb::Enable => Action::Enable,
            Verb::Unspecified => return Err(invalid("No action is named.", "Set `action`.")),
        })
    }
}
