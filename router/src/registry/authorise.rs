//! Decides who may change which skill. The role that an operation needs is checked earlier, in `access`.

use skillet_registry::{Change, History, Preview, Transition};
use skillet_skill::{Manifest, Name, Problem, SkillRef};

use super::Catalogue;
use crate::access::{Caller, Role};

/// Requires the skill, as it is now, to be in the caller's scope and pools. The same goes for `incoming`, a version
/// that the caller publishes or releases.
pub(super) fn authorise(
    catalogue: &Catalogue,
    by: &Caller,
    skill: &Name,
    history: &History,
    incoming: Option<&Manifest>,
) -> Result<(), Problem> {
    let is_in_scope = (history.live.is_none() || catalogue.allows(&by.scope, skill))
        && incoming.is_none_or(|incoming| by.scope.covers(skill.as_str(), Some(&incoming.domain)));
    if !is_in_scope {
        let action = format!("publish or release `{skill}`");
        return Err(by.denied(&action, "It is not among its `skills` or `domains`."));
    }
    let pools = history.serving().map(|serving| &serving.pin.pool);
    pools.chain(incoming.map(|incoming| &incoming.pool)).try_for_each(|pool| by.require_pool(pool))
}

/// Authorises what an event does, once the event is known.
pub(super) async fn authorise_transition(
    catalogue: &Catalogue,
    by: &Caller,
    transition: &Transition<'_>,
    preview: &Preview<'_, Catalogue>,
) -> Result<(), Problem> {
    let Transition { before, event, .. } = transition;
    for version in transition.incoming() {
        let manifest = preview.manifest(version).await?;
        authorise(catalogue, by, &version.pin.name, before, Some(&manifest))?;
    }
    if let Change::Disabled(SkillRef { version: Some(version), .. })
    | Change::Enabled(SkillRef { version: Some(version), .. }) = &event.change
        && let Some(target) = before.versions.get(version)
    {
        by.require_pool(&target.pin.pool)?;
    }
    // Only an operator may undo an operator's disable. If the role was not recorded, any other caller may have had it.
    if let Change::Enabled(target) = &event.change
        && let Some(disabling) = before.disabled.get(&target.version)
        && disabling.by_operator.unwrap_or(disabling.by != by.name)
    {
        by.require_role(&[Role::Operator], &format!("enable `{target}`, which `{}` disabled", disabling.by))?;
    }
    Ok(())
}
