//! Checks that skills which call each other still fit together after a change.
//!
//! A session can get any mix of live versions and canaries, so both are checked.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use skillet_engine::Pin;
use skillet_skill::{Code, Manifest, Name, Plan, Problem, Retry, SkillRef, manifest::Step};

use crate::{
    CanSee, HIDDEN_SKILL, History, PublishedVersion, ReadError, Source, Transition, VersionRole, mask_hidden,
    unknown_skill,
};

/// The registry as it would be with some histories replaced.
pub struct Preview<'a, S> {
    source: &'a S,
    replaced: BTreeMap<Name, Arc<History>>,
    /// The manifests of the versions that are being published, whose files may not be stored yet.
    unpublished: Vec<&'a Arc<Manifest>>,
}

impl<'a, S: Source> Preview<'a, S> {
    pub fn new(
        source: &'a S,
        replaced: impl IntoIterator<Item = (Name, Arc<History>)>,
        unpublished: impl IntoIterator<Item = &'a Arc<Manifest>>,
    ) -> Self {
        Self {
            source,
            replaced: replaced.into_iter().collect(),
            unpublished: unpublished.into_iter().collect(),
        }
    }

    pub async fn manifest(&self, version: &PublishedVersion) -> Result<Arc<Manifest>, ReadError> {
        match self.unpublished_manifest(version) {
            Some(manifest) => Ok(manifest),
            None => self.source.manifest(version).await,
        }
    }

    /// Returns a refusal if `start` would come to call itself. No override lifts it, since no such call can run.
    pub async fn find_cycle(
        &self,
        start: &Arc<PublishedVersion>,
        can_see: CanSee<'_>,
    ) -> Result<Option<Problem>, Problem> {
        let Some(cycle) = self.shortest_cycle(start).await? else { return Ok(None) };
        let shown = |member: &SkillRef| match member.name == start.pin.name || can_see(&member.name) {
            true => member.to_string(),
            false => HIDDEN_SKILL.into(),
        };
        let path: Vec<String> = cycle.iter().map(shown).collect();
        Ok(Some(Problem::new(
            if self.unpublished.is_empty() { Code::RELEASE_REFUSED } else { Code::PACKAGE_INVALID },
            format!("Skills would call each other in a cycle: {}.", path.join(" → ")),
            "Remove one of these steps or degrades, or first roll back another of these skills.",
            Retry::Never,
        )))
    }

    /// Describes each call that the transition would break: from an incoming version, or to one.
    /// A caller that is broken already does not count against the change.
    pub async fn broken_calls(
        &self,
        transition: &Transition<'_>,
        can_see: CanSee<'_>,
    ) -> Result<BTreeSet<String>, Problem> {
        let incoming = transition.incoming();
        let mut findings = BTreeSet::new();
        for version in &incoming {
            for error in self.link_errors(version, can_see).await? {
                findings.insert(format!("{} would fail: {error}", version.reference()));
            }
        }
        // Nothing calls a skill before its first version.
        let Some((new, old)) = incoming.first().zip(transition.before.live()) else { return Ok(findings) };
        let old = self.source.manifest(old).await?;
        let new = self.manifest(new).await?;
        let unchanged = Preview::new(self.source, [], self.unpublished.iter().copied());
        for caller in self.callers_of(&new.name).await? {
            let mut errors = self.link_errors(&caller, can_see).await?;
            if !errors.is_empty() && !unchanged.link_errors(&caller, can_see).await?.is_empty() {
                errors.clear();
            }
            let manifest = self.manifest(&caller).await?;
            errors.extend(dropped_arguments(&manifest, &old, &new));
            findings.extend(errors.into_iter().map(|error| match can_see(&caller.pin.name) {
                true => format!("it would break {}: {error}", caller.reference()),
                false => format!("it would break {HIDDEN_SKILL}"),
            }));
        }
        Ok(findings)
    }

    /// Links `root` as a call would. A reference that names no version gets `chosen` if it is to that skill, and
    /// otherwise the version in the `preferred` role. Also returns the pin of each reference.
    pub async fn link(
        &self,
        root: &PublishedVersion,
        chosen: &Arc<PublishedVersion>,
        preferred: VersionRole,
    ) -> Result<(Plan, BTreeMap<SkillRef, Pin>), Problem> {
        let mut pins = BTreeMap::new();
        let find = |wanted: SkillRef| {
            let is_chosen = wanted.name == chosen.pin.name && wanted.version.is_none();
            let target = if is_chosen { Ok(chosen.clone()) } else { self.target(&wanted, preferred) };
            pins.extend(target.as_ref().ok().map(|target| (wanted, target.pin.clone())));
            async move { Ok::<_, Problem>(self.manifest(&*target?).await?) }
        };
        let plan = Plan::link(self.manifest(root).await?, find).await?;
        Ok((plan, pins))
    }

    /// Searches breadth first for a chain of calls from `start` back to `start`.
    async fn shortest_cycle(
        &self,
        start: &Arc<PublishedVersion>,
    ) -> Result<Option<Vec<SkillRef>>, ReadError> {
        let goal = start.reference();
        let mut seen = BTreeSet::new();
        let mut chains = VecDeque::from([(start.clone(), Vec::new())]);
        while let Some((caller, mut chain)) = chains.pop_front() {
            let manifest = self.manifest(&caller).await?;
            chain.push(caller.reference());
            for callee in manifest.references().flat_map(|reference| self.targets(reference)) {
                if callee.reference() == goal {
                    chain.push(goal);
                    return Ok(Some(chain));
                }
                if seen.insert(callee.reference()) {
                    chains.push_back((callee, chain.clone()));
                }
            }
        }
        Ok(None)
    }

    /// Says why `version` could not be published now, given the skills that it calls.
    async fn link_errors(
        &self,
        version: &PublishedVersion,
        can_see: CanSee<'_>,
    ) -> Result<BTreeSet<String>, Problem> {
        let mut errors = BTreeSet::new();
        if self.manifest(version).await?.references().next().is_none() {
            return Ok(errors);
        }
        // The effects that the version inherited when it was published may no longer apply, so it is read as written.
        let root = match self.unpublished_manifest(version) {
            Some(manifest) => manifest,
            None => self.source.read_manifest(&version.pin.package).await?.into(),
        };
        for preferred in [VersionRole::Live, VersionRole::Canary] {
            let mut called = Vec::new();
            let find = |wanted: SkillRef| {
                called.push(wanted.name.clone());
                self.find(wanted, preferred)
            };
            match Plan::link(root.clone(), find).await.and_then(|plan| Ok(plan.check()?)) {
                Ok(()) => {}
                Err(outage) if outage.code == Code::UNAVAILABLE => return Err(outage),
                Err(error) => drop(errors.replace(mask_hidden(&error.message, &called, can_see))),
            }
        }
        Ok(errors)
    }

    async fn find(&self, wanted: SkillRef, preferred: VersionRole) -> Result<Arc<Manifest>, Problem> {
        let target = self.target(&wanted, preferred)?;
        Ok(self.manifest(&target).await?)
    }

    fn target(&self, wanted: &SkillRef, preferred: VersionRole) -> Result<Arc<PublishedVersion>, Problem> {
        self.history(&wanted.name).check_not_rolled_back(wanted)?;
        let targets = self.targets(wanted);
        let target = match preferred {
            VersionRole::Live => targets.first(),
            VersionRole::Canary => targets.last(),
        };
        target.cloned().ok_or_else(|| unknown_skill(wanted.name.as_str(), []))
    }

    /// Returns the live versions and canaries of other skills that call `skill` without naming a version, directly or
    /// through other skills.
    pub async fn callers_of(&self, skill: &Name) -> Result<Vec<Arc<PublishedVersion>>, Problem> {
        let mut serving: Vec<_> =
            self.source.histories().iter().flat_map(|history| history.serving()).cloned().collect();
        serving.retain(|version| !self.replaced.contains_key(&version.pin.name));
        serving.extend(self.replaced.values().flat_map(|history| history.serving()).cloned());
        let mut pending = serving.clone();
        let mut seen: BTreeSet<SkillRef> = pending.iter().map(|version| version.reference()).collect();
        let mut affected = Vec::new();
        let mut callers = BTreeMap::<SkillRef, Vec<SkillRef>>::new();
        while let Some(caller) = pending.pop() {
            let manifest = match self.manifest(&caller).await {
                Ok(manifest) => manifest,
                // An unreadable skill cannot run, and must not hold up the release of others.
                Err(ReadError::Unreadable(_)) => continue,
                Err(ReadError::Outage(outage)) => return Err(outage),
            };
            for reference in manifest.references() {
                if reference.name == *skill && reference.version.is_none() {
                    affected.push(caller.reference());
                }
                for callee in self.targets(reference) {
                    callers.entry(callee.reference()).or_default().push(caller.reference());
                    pending.extend(seen.insert(callee.reference()).then_some(callee));
                }
            }
        }
        let mut found = BTreeSet::new();
        while let Some(next) = affected.pop() {
            affected.extend(callers.remove(&next).unwrap_or_default());
            found.insert(next);
        }
        serving.retain(|version| version.pin.name != *skill && found.contains(&version.reference()));
        Ok(serving)
    }

    /// Returns the versions that a reference can lead to, the live one first.
    fn targets(&self, reference: &SkillRef) -> Vec<Arc<PublishedVersion>> {
        let history = self.history(&reference.name);
        match &reference.version {
            Some(version) => history.versions.get(version).into_iter().cloned().collect(),
            None => history.serving().cloned().collect(),
        }
    }

    pub fn history(&self, skill: &Name) -> Arc<History> {
        self.replaced.get(skill).cloned().unwrap_or_else(|| self.source.history(skill))
    }

    fn unpublished_manifest(&self, PublishedVersion { pin, .. }: &PublishedVersion) -> Option<Arc<Manifest>> {
        self.unpublished.iter().copied().find(|it| it.name == pin.name && it.version == pin.version).cloned()
    }
}

/// Describes the arguments that `caller` passes, which `old` declares and `new` does not. The new schema may let
/// them through, and the skill would then silently ignore them.
fn dropped_arguments(caller: &Manifest, old: &Manifest, new: &Manifest) -> Vec<String> {
    let schema = new.input_schema.as_value();
    let may_declare_more = ["$ref", "allOf", "anyOf", "oneOf", "patternProperties"];
    if schema["additionalProperties"] == true || may_declare_more.iter().any(|key| schema.get(key).is_some())
    {
        return Vec::new();
    }
    let declares = |skill: &Manifest, key: &str| skill.parameters().is_some_and(|it| it.contains_key(key));
    let calls = caller.steps().into_iter().flat_map(Step::calls);
    let passed = calls
        .filter(|call| call.skill.name == new.name && call.skill.version.is_none())
        .filter_map(|call| call.arguments.as_object());
    passed
        .flat_map(|arguments| arguments.keys())
        .filter(|key| declares(old, key) && !declares(new, key))
        .map(|key| format!("it passes `{key}`, which {}@{} does not have", new.name, new.version))
        .collect()
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;
    use crate::testing::*;

    const NEEDS_A_RATE: &str = "input_schema: {rate: {type: integer, required: true}}";

    /// Returns the calls that publishing the version would break, and does not publish it.
    fn broken_by(registry: &mut TestRegistry, skill: &str, extra: &str, can_see: CanSee) -> Vec<String> {
        let event = registry.draft(skill, extra, &crate::Rollout::Live);
        let name = reference(skill).name;
        let before = registry.history(&name);
        let transition = Transition::new(&before, u64::MAX, &event);
        let preview = Preview::new(&*registry, [(name, transition.after.clone())], None);
        block_on(preview.broken_calls(&transition, can_see)).unwrap().into_iter().collect()
    }

    #[test]
    fn a_new_required_argument_breaks_only_callers_that_follow_the_live_version() {
        let mut registry = TestRegistry::with_live(&["tax@1.0.0"]);
        registry.publish("invoice@1.0.0", &calling("tax"));
        registry.publish("pinned@1.0.0", &calling("tax@1.0.0"));
        let findings = broken_by(&mut registry, "tax@2.0.0", NEEDS_A_RATE, &|_| true);
        assert!(
            findings.len() == 1 && findings[0].starts_with("it would break invoice@1.0.0"),
            "{findings:?}"
        );
        let masked = broken_by(&mut registry, "tax@2.0.0", NEEDS_A_RATE, &|skill| skill.as_str() == "tax");
        assert_eq!(masked, [format!("it would break {HIDDEN_SKILL}")]);
    }

    #[test]
    fn a_caller_that_is_broken_already_does_not_count_against_a_change() {
        let mut registry = TestRegistry::with_live(&["tax@1.0.0"]);
        registry.publish("invoice@1.0.0", &calling("tax"));
        registry.publish("tax@2.0.0", NEEDS_A_RATE);
        assert_eq!(broken_by(&mut registry, "tax@2.1.0", NEEDS_A_RATE, &|_| true), [""; 0]);
    }

    #[test]
    fn a_cycle_is_found_through_canaries_too() {
        let mut registry = TestRegistry::with_live(&["ping@1.0.0"]);
        registry.publish("pong@1.0.0", &calling("ping"));
        let cycle = |registry: &TestRegistry| {
            let start = registry.version("pong");
            block_on(Preview::new(registry, [], None).find_cycle(&start, &|_| true)).unwrap()
        };
        assert_eq!(cycle(&registry), None);
        registry.publish_canary("ping@1.1.0", &calling("pong"));
        assert!(cycle(&registry).unwrap().message.contains("pong@1.0.0 → ping@1.1.0 → pong@1.0.0"));
    }
}
