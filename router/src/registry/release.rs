//! Carries out canary, promote, rollback, disable and enable.

use std::sync::Arc;

use skillet_registry::{Actor, ChangeOutcome, Event, History, ReleaseCommand, Source};
use skillet_skill::Problem;

use super::{ChangeOptions, Registry, change::Proposal, gates};
use crate::{access::Caller, problems::check_id};

pub(crate) struct Released {
    /// The event that the command made, now or on an earlier attempt, as its caller may read it.
    pub event: Option<Event>,
    /// Whether this request stored the event. It is false for a replay and a dry run.
    pub is_stored: bool,
    /// What to do if nothing changed and the caller may have meant something else.
    pub advice: Option<String>,
    /// The skill's history afterwards.
    pub history: Arc<History>,
}

impl Registry {
    pub(crate) async fn release(
        &self,
        by: &Caller,
        command: &ReleaseCommand,
        options: &ChangeOptions,
    ) -> Result<Released, Problem> {
        check_id("request_id", command.request_id.as_deref().unwrap_or_default())?;
        let overrides = &options.authorised_overrides(by)?;
        let skill = &command.target.name;
        let mut version = None;
        let decide = |history: &History, actor: Actor| {
            version = version.take().or_else(|| command.version_in(history));
            command.decide(history, version.as_ref(), actor)
        };
        let proposal = Proposal { by, skill, overrides, dry_run: options.dry_run, package: None };
        let (outcome, _) = self.change(proposal, decide).await?;
        let is_stored = matches!(outcome, ChangeOutcome::Changed(_)) && !options.dry_run;
        let (event, advice) = match outcome {
            ChangeOutcome::Changed(event) => (Some(gates::redact(&event, &by.scope)), None),
            ChangeOutcome::Replayed(event) => (Some(gates::redact(&event, &by.scope)), None),
            ChangeOutcome::Unchanged { advice } => (None, advice),
            ChangeOutcome::Refused(refusal) => return Err(refusal),
        };
        Ok(Released { event, is_stored, advice, history: self.catalogue.history(skill) })
    }
}
