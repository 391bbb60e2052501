//! Keeps calls away from a half-stored release of several skills.
//!
//! Skills that are published together are stored one event at a time, callees first. Between two of those events, a
//! call could link a new callee to the old caller that it breaks. The callee's release therefore names the callers that
//! follow it, and such a call is turned away until they are there.

use semver::Version;
use skillet_skill::{Code, Manifest, Plan, Problem, Retry, SkillRef};

use crate::{Change, History, Source};

/// Refuses a plan that has a new version of a skill, and the old version of a caller that was published with it.
/// `is_named` says that the root's version was asked for by name.
pub fn check_not_half_released(source: &impl Source, plan: &Plan, is_named: bool) -> Result<(), Problem> {
    let references = || plan.members().flat_map(|member| member.references());
    let floating = || references().filter(|it| it.version.is_none()).map(|it| &**plan.skill(it));
    for callee in floating() {
        let history = source.history(&callee.name);
        let Some(published) = history.versions.get(&callee.version) else { continue };
        let members = || floating().chain((!is_named).then_some(&*plan.root));
        let is_waiting = |adapted| members().any(|member| is_being_replaced(source, member, adapted));
        if published.adapted_callers.iter().any(is_waiting) {
            // No other skill is named, because the caller may not be allowed to see it.
            let message =
                format!("`{}` and the skills that it calls are being released together.", plan.root.name);
            let fix = "Send the same request again. If this lasts, their publisher must repeat the publish, or roll it back.";
            return Err(Problem::new(Code::UNAVAILABLE, message, fix, Retry::SameId));
        }
    }
    Ok(())
}

/// Whether `member` is a version that `adapted` is about to replace, or replaced while the plan was being linked.
fn is_being_replaced(source: &impl Source, member: &Manifest, adapted: &SkillRef) -> bool {
    let newer =
        adapted.version.as_ref().filter(|newer| adapted.name == member.name && member.version < **newer);
    newer.is_some_and(|newer| {
        let history = source.history(&member.name);
        history.role_of(&member.version).is_none() || !has_reached(&history, newer)
    })
}

/// Whether this version, or a later one, has ever been live. A rollback since then was a person's choice.
fn has_reached(history: &History, version: &Version) -> bool {
    history.events.iter().any(|(_, event)| match &event.change {
        Change::Published(release) => release.live && release.pin.version >= *version,
        Change::Promoted { version: promoted, .. } => promoted >= version,
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;
    use crate::{Action, Preview, Rollout, VersionRole, testing::*};

    #[test]
    fn an_old_caller_is_turned_away_only_until_its_adapted_version_has_been_live() {
        let mut registry = TestRegistry::with_live(&["lookup@1.0.0"]);
        registry.publish("refund@1.0.0", &calling("lookup"));
        registry.publish("desk@1.0.0", &calling("refund"));
        registry.publish("other@1.0.0", &calling("lookup"));
        let mut event = registry.draft("lookup@2.0.0", "", &Rollout::Live);
        let Change::Published(release) = &mut event.change else { panic!("not a publish") };
        release.adapted_callers.push(reference("refund@2.0.0"));
        registry.append(event);
        let plan = |registry: &TestRegistry, skill: &str| {
            let (root, lookup) = (registry.version(skill), registry.version("lookup"));
            block_on(Preview::new(registry, [], None).link(&root, &lookup, VersionRole::Live)).unwrap().0
        };
        let refused = |registry: &TestRegistry| {
            ["refund", "desk", "other"]
                .map(|it| check_not_half_released(registry, &plan(registry, it), false).is_err())
        };
        assert_eq!(refused(&registry), [true, true, false]);

        let linked_before = plan(&registry, "refund");
        registry.publish("refund@2.0.0", &calling("lookup"));
        assert_eq!(refused(&registry), [false; 3]);
        assert!(check_not_half_released(&registry, &linked_before, false).is_err());
        assert!(check_not_half_released(&registry, &linked_before, true).is_ok());
        registry.run(command(Action::Rollback, "refund")).unwrap();
        assert_eq!(refused(&registry), [false; 3]);
    }
}
