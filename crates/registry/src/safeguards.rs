//! The rules that hold for a call whichever version it reaches, so that naming an old version lifts no
//! restriction of the live one.

use std::{collections::HashSet, sync::Arc};

use skillet_skill::{
    Code, Confirmations, Effects, Manifest, Name, Plan, Problem, Retry, SkillRef, manifest::Once,
};

use crate::{PublishedVersion, Requester, Source, internal_skill, unknown_skill};

/// Refuses a version that an agent may not use directly, and otherwise returns its manifest.
/// `is_named` says that the agent asked for this very version.
pub async fn check_usable(
    source: &impl Source,
    version: &PublishedVersion,
    is_named: bool,
) -> Result<Arc<Manifest>, Problem> {
    let history = source.history(&version.pin.name);
    history.check_enabled(&version.pin.version)?;
    if is_named {
        history.check_not_rolled_back(&version.reference())?;
    }
    let manifest = source.manifest(version).await?;
    if is_internal(source, &manifest).await? { Err(internal_skill(&manifest.name)) } else { Ok(manifest) }
}

/// A version is internal if it says so, or if the skill's live version does.
pub async fn is_internal(source: &impl Source, skill: &Manifest) -> Result<bool, Problem> {
    match other_live_version(source, skill) {
        Some(live) if !skill.internal => Ok(source.manifest(&live).await?.internal),
        _ => Ok(skill.internal),
    }
}

/// The `once` rule of the skill's live version, unless that version is `skill` itself.
pub async fn live_once(source: &impl Source, skill: &Manifest) -> Result<Option<Once>, Problem> {
    let Some(live) = other_live_version(source, skill) else { return Ok(None) };
    Ok(source.manifest(&live).await?.once.clone())
}

/// Refuses a plan in which a step or a fallback names a rolled-back version, or a skill with an unreadable event.
pub fn check_references(source: &impl Source, plan: &Plan) -> Result<(), Problem> {
    let root = &plan.root.name;
    for reference in plan.members().flat_map(|member| member.references()) {
        let history = source.history(&reference.name);
        history.check_readable()?;
        // The called skill is left unnamed, because the caller may not be allowed to see it.
        history.check_not_rolled_back(reference).map_err(|refusal| Problem {
            fix: format!("Use another skill, or tell the author of `{root}`."),
            ..refusal.saying(format!("`{root}` calls a version of a skill that was rolled back."))
        })?;
    }
    Ok(())
}

/// Returns the confirmations of the plan's skills, of their live versions, and of everything those call.
pub async fn required_confirmations(source: &impl Source, plan: &Plan) -> Result<Confirmations, Problem> {
    let mut required = Confirmations::of(plan);
    let mut pending = other_live_versions(source, plan);
    let mut seen = HashSet::new();
    while let Some(live) = pending.pop() {
        if !seen.insert(live.pin.name.clone()) {
            continue;
        }
        required.add(&*source.manifest(&live).await?);
        // A live version that no longer links has only the confirmation that it inherited when it was published.
        if let Some(plan) = link_unless_broken(source, &live).await? {
            plan.members().for_each(|member| required.add(member));
            pending.extend(other_live_versions(source, &plan));
        }
    }
    // The call never reaches a skill that only a live version calls, so that skill's condition cannot be evaluated.
    let is_reached = |skill: &Name| plan.members().any(|member| member.name == *skill);
    for (_, condition) in required.conditions.iter().filter(|(skill, _)| !is_reached(skill)) {
        required.always.raise(condition.by, condition.expires);
    }
    required.conditions.retain(is_reached);
    Ok(required)
}

/// Whether a call needs a subject: for the plan's skills, or for their live versions and everything those call.
pub async fn needs_subject(source: &impl Source, plan: &Plan) -> Result<bool, Problem> {
    if plan.needs_subject() {
        return Ok(true);
    }
    for live in other_live_versions(source, plan) {
        if relies_on_subject(source, &live).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Refuses a version that a caller has named, if it ignores the subject and the live version does not. A model chooses
/// the name, and could otherwise go round a check of who owns what.
pub async fn check_subject_is_kept(source: &impl Source, plan: &Plan) -> Result<(), Problem> {
    match other_live_version(source, &plan.root) {
        Some(live) if !plan.needs_subject() && relies_on_subject(source, &live).await? => {
            Err(cannot_be_named(&plan.root, "it ignores the end user and the live version does not"))
        }
        _ => Ok(()),
    }
}

/// Refuses a version that a caller has named, if it has effects and leaves out a skill with `once` that the live version
/// calls. It might do that skill's work in another way, without the key.
pub async fn check_keys_are_kept(source: &impl Source, plan: &Plan) -> Result<(), Problem> {
    let live = other_live_version(source, &plan.root).filter(|_| plan.effects() != Effects::None);
    let Some(live) = live else { return Ok(()) };
    let Some(live) = link_unless_broken(source, &live).await? else { return Ok(()) };
    let is_reached = |skill: &Name| plan.members().any(|member| member.name == *skill);
    match live.members().all(|skill| skill.once.is_none() || is_reached(&skill.name)) {
        true => Ok(()),
        false => Err(cannot_be_named(&plan.root, "it lacks a `once` key that the live version takes")),
    }
}

fn cannot_be_named(Manifest { name, version, .. }: &Manifest, why: &str) -> Problem {
    let message = format!("`{name}@{version}` cannot be named, because {why}.");
    Problem::new(Code::SKILL_DISABLED, message, format!("Call `{name}` without a version."), Retry::SameId)
}

async fn relies_on_subject(source: &impl Source, live: &PublishedVersion) -> Result<bool, Problem> {
    Ok(match link_unless_broken(source, live).await? {
        Some(plan) => plan.members().any(|skill| skill.relies_on_subject()),
        None => source.manifest(live).await?.relies_on_subject(),
    })
}

/// `None` if the version no longer links.
async fn link_unless_broken(source: &impl Source, live: &PublishedVersion) -> Result<Option<Plan>, Problem> {
    // Boxed, so that the future of every call does not carry the room for this rare path.
    match Box::pin(link_live(source, live)).await {
        Err(broken) if [Code::PACKAGE_INVALID, Code::SKILL_NOT_FOUND].contains(&broken.code) => Ok(None),
        linked => linked.map(Some),
    }
}

async fn link_live(source: &impl Source, root: &PublishedVersion) -> Result<Plan, Problem> {
    let find = |SkillRef { name, version }| async move {
        let found = source.history(&name).resolve(version.as_ref(), &Requester::default()).cloned();
        let found = found.ok_or_else(|| unknown_skill(name.as_str(), []))?;
        Ok::<_, Problem>(source.manifest(&found).await?)
    };
    Plan::link(source.manifest(root).await?, find).await
}

fn other_live_versions(source: &impl Source, plan: &Plan) -> Vec<Arc<PublishedVersion>> {
    plan.members().filter_map(|member| other_live_version(source, member)).collect()
}

/// Returns the skill's live version, unless that is `skill` itself.
fn other_live_version(source: &impl Source, skill: &Manifest) -> Option<Arc<PublishedVersion>> {
    source.history(&skill.name).live().filter(|live| live.pin.version != skill.version).cloned()
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;
    use skillet_skill::Confirm;

    use super::*;
    use crate::{Action, testing::*};

    fn plan(registry: &TestRegistry, skill: &str) -> Plan {
        block_on(link_live(registry, &registry.version(skill))).unwrap()
    }

    fn refusal(registry: &TestRegistry, skill: &str) -> Option<Code> {
        block_on(check_usable(registry, &registry.version(skill), true)).err().map(|problem| problem.code)
    }

    #[test]
    fn an_old_version_needs_the_confirmation_of_the_live_one_and_of_what_that_calls() {
        let mut registry = TestRegistry::with_live(&["wire@1.0.0", "audit@1.0.0", "clock@1.0.0"]);
        registry.publish("invoice@1.0.0", &calling("wire@1.0.0"));
        registry.publish("audit@1.1.0", &calling("wire"));
        registry.publish("wire@1.1.0", "confirm: operator");
        let required =
            |skill| block_on(required_confirmations(&registry, &plan(&registry, skill))).unwrap().always.by;
        assert_eq!(["wire@1.0.0", "invoice", "audit@1.0.0"].map(required), [Confirm::Operator; 3]);
        assert_eq!(required("clock"), Confirm::None);
    }

    #[test]
    fn an_old_version_needs_a_subject_once_the_live_one_does() {
        let mut registry = TestRegistry::with_live(&["orders@1.0.0", "clock@1.0.0"]);
        registry.publish("report@1.0.0", &calling("orders@1.0.0"));
        registry.publish("orders@2.0.0", "dependencies: {subject: required}");
        let needs = |skill| block_on(needs_subject(&registry, &plan(&registry, skill))).unwrap();
        assert_eq!(["orders@1.0.0", "report", "clock"].map(needs), [true, true, false]);
    }

    #[test]
    fn an_old_version_gets_the_condition_of_the_live_one_or_always_asks_if_that_cannot_be_evaluated() {
        let mut registry = TestRegistry::with_live(&["wire@1.0.0", "audit@1.0.0"]);
        registry.publish("invoice@1.0.0", &calling("wire@1.0.0"));
        registry.publish("audit@1.1.0", &calling("wire"));
        registry.publish("wire@1.1.0", "confirm: {by: operator, when: input.n > 5}");
        let required = |skill| {
            let required = block_on(required_confirmations(&registry, &plan(&registry, skill))).unwrap();
            (required.always.by, required.conditions.iter().count())
        };
        assert_eq!(["wire@1.0.0", "invoice", "audit"].map(required), [(Confirm::None, 1); 3]);
        assert_eq!(required("audit@1.0.0"), (Confirm::Operator, 0));
    }

    #[test]
    fn an_old_version_is_internal_once_the_live_one_is() {
        let mut registry = TestRegistry::with_live(&["ledger@1.0.0"]);
        assert_eq!(refusal(&registry, "ledger@1.0.0"), None);
        registry.publish("ledger@2.0.0", "internal: true");
        assert_eq!(refusal(&registry, "ledger@1.0.0"), Some(Code::SKILL_INTERNAL));
    }

    #[test]
    fn a_rolled_back_version_is_refused_by_name_and_as_a_step_until_it_is_enabled() {
        let mut registry = TestRegistry::with_live(&["wire@1.0.0", "wire@1.1.0"]);
        registry.publish("invoice@1.0.0", &calling("wire@1.1.0"));
        for (action, expected) in [(Action::Rollback, Some(Code::SKILL_DISABLED)), (Action::Enable, None)] {
            registry.run(command(action, "wire@1.1.0")).unwrap();
            assert_eq!(refusal(&registry, "wire@1.1.0"), expected);
            let as_a_step = check_references(&registry, &plan(&registry, "invoice"));
            assert_eq!(as_a_step.err().map(|problem| problem.code), expected);
        }
    }
}
