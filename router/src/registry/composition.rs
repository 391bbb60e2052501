//! Whether skills that call each other still fit together after a change. A session can get any mix of live
//! versions and canaries, so both count.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use skillet_skill::{Code, Manifest, Name, Plan, Problem, Retry, SkillRef, manifest::Action};
use skillet_store::{Error, History, Stored};

use crate::{
    Checked, Gate,
    access::SkillScope,
    registry::catalogue::{Catalogue, HIDDEN_SKILL},
    registry::change::Transition,
};

/// The registry as it would be with some histories replaced.
pub(crate) struct View<'a> {
    catalogue: &'a Catalogue,
    replaced: HashMap<Name, Arc<History>>,
    /// Of a version whose files may not be stored yet.
    newcomer: Option<&'a Arc<Manifest>>,
}

/// Which version a call gets where a skill has a canary.
#[derive(Clone, Copy)]
enum Prefer {
    Live,
    Canary,
}

impl<'a> View<'a> {
    pub fn new(
        catalogue: &'a Catalogue,
        replaced: impl IntoIterator<Item = (Name, Arc<History>)>,
        newcomer: Option<&'a Arc<Manifest>>,
    ) -> Self {
        Self { catalogue, replaced: replaced.into_iter().collect(), newcomer }
    }

    pub async fn manifest(&self, stored: &Stored) -> Result<Arc<Manifest>, Error> {
        match self.newcomer_at(stored) {
            Some(newcomer) => Ok(newcomer),
            None => self.catalogue.manifest(stored).await,
        }
    }

    /// Refuses a version that would come to call itself. No override lifts this, since no such call can run.
    pub async fn check_for_a_cycle(&self, start: &Arc<Stored>, reach: &SkillScope) -> Result<(), Problem> {
        let Some(cycle) = self.cycle_through(start).await? else { return Ok(()) };
        let shown = |stored: &Arc<Stored>| match stored.pin.name == start.pin.name
            || self.catalogue.allows(reach, &stored.pin.name)
        {
            true => label(stored),
            false => HIDDEN_SKILL.into(),
        };
        let path: Vec<String> = cycle.iter().map(shown).collect();
        Err(Problem::new(
            if self.newcomer.is_some() { Code::PACKAGE_INVALID } else { Code::RELEASE_REFUSED },
            format!("Skills would call each other in a cycle: {}.", path.join(" → ")),
            "Remove one of these steps or degrades, or first roll back another of these skills.",
            Retry::Never,
        ))
    }

    /// The shortest chain of calls from `start` back to it.
    pub async fn cycle_through(&self, start: &Arc<Stored>) -> Result<Option<Vec<Arc<Stored>>>, Error> {
        let mut seen = HashSet::new();
        let mut chains = VecDeque::from([(start.clone(), Vec::new())]);
        while let Some((caller, mut chain)) = chains.pop_front() {
            let manifest = self.manifest(&caller).await?;
            chain.push(caller);
            for callee in manifest.references().flat_map(|reference| self.targets(reference)) {
                if label(&callee) == label(start) {
                    chain.push(callee);
                    return Ok(Some(chain));
                }
                if seen.insert(label(&callee)) {
                    chains.push_back((callee, chain.clone()));
                }
            }
        }
        Ok(None)
    }

    /// What an arriving version would find wrong with the skills that it calls, and they who call it with it.
    /// A caller that is broken already is not held against the change.
    pub async fn check_composition(
        &self,
        transition: &Transition<'_>,
        reach: &SkillScope,
    ) -> Result<Option<Checked>, Error> {
        let (arrivals, mut findings) = (transition.arrivals(), BTreeSet::new());
        for arrival in &arrivals {
            for fault in self.faults(arrival, reach).await? {
                findings.insert(format!("{} would fail: {fault}", label(arrival)));
            }
        }
        // Nothing calls a skill before its first version.
        if let Some((arrival, live)) = arrivals.first().zip(transition.before.live()) {
            let (old, new) = (self.catalogue.manifest(live).await?, self.manifest(arrival).await?);
            let as_it_is = View::new(self.catalogue, [], None);
            for caller in self.callers_of(&arrival.pin.name).await? {
                let mut faults = self.faults(&caller, reach).await?;
                if !faults.is_empty() && !as_it_is.faults(&caller, reach).await?.is_empty() {
                    faults.clear();
                }
                faults.extend(lost_arguments(&*self.manifest(&caller).await?, &old, &new));
                findings.extend(faults.into_iter().map(|fault| {
                    match self.catalogue.allows(reach, &caller.pin.name) {
                        true => format!("it would break {}: {fault}", label(&caller)),
                        false => format!("it would break {HIDDEN_SKILL}"),
                    }
                }));
            }
        }
        Ok((!findings.is_empty()).then(|| Gate::Composition.found(findings, String::new())))
    }

    /// Why the version could not be published now, by what it calls.
    async fn faults(&self, stored: &Arc<Stored>, reach: &SkillScope) -> Result<BTreeSet<String>, Error> {
        let mut faults = BTreeSet::new();
        if self.manifest(stored).await?.references().next().is_none() {
            return Ok(faults);
        }
        let root = match self.newcomer_at(stored) {
            Some(newcomer) => newcomer,
            None => self.catalogue.as_written(stored).await?.into(),
        };
        for prefer in [Prefer::Live, Prefer::Canary] {
            let met = parking_lot::Mutex::new(Vec::new());
            let find = |wanted: SkillRef| self.find(wanted, prefer, &met);
            match Plan::link(root.clone(), find).await.and_then(|plan| Ok(plan.check()?)) {
                Ok(()) => {}
                Err(outage) if outage.code == Code::UNAVAILABLE => {
                    return Err(Error::Unavailable(outage.message));
                }
                Err(fault) => {
                    faults.insert(self.catalogue.masked(&fault.message, &met.lock(), reach));
                }
            }
        }
        Ok(faults)
    }

    async fn find(
        &self,
        wanted: SkillRef,
        prefer: Prefer,
        met: &parking_lot::Mutex<Vec<Name>>,
    ) -> Result<Arc<Manifest>, Problem> {
        met.lock().push(wanted.name.clone());
        self.history(&wanted.name).check_not_rolled_back(&wanted)?;
        let targets = self.targets(&wanted);
        let stored = match prefer {
            Prefer::Live => targets.first(),
            Prefer::Canary => targets.last(),
        };
        let stored = stored.ok_or_else(|| crate::unknown_skill(wanted.name.as_str(), []))?;
        Ok(self.manifest(stored).await?)
    }

    /// The live versions and canaries of other skills that call `skill` by its name alone, however indirectly.
    async fn callers_of(&self, skill: &Name) -> Result<Vec<Arc<Stored>>, Error> {
        let histories: Vec<_> = self.catalogue.registry.read().skills.values().cloned().collect();
        let serving: Vec<_> = histories.iter().flat_map(|history| history.serving()).cloned().collect();
        let mut pending = serving.clone();
        let mut seen: HashSet<_> = pending.iter().map(|stored| label(stored)).collect();
        let (mut affected, mut callers) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        while let Some(caller) = pending.pop() {
            let manifest = match self.manifest(&caller).await {
                Err(outage @ Error::Unavailable(_)) => return Err(outage),
                // A skill that cannot be read cannot run, and must not hold up the others.
                Err(_) => continue,
                Ok(manifest) => manifest,
            };
            for reference in manifest.references() {
                if reference.name == *skill && reference.version.is_none() {
                    affected.push(label(&caller));
                }
                for callee in self.targets(reference) {
                    callers.entry(label(&callee)).or_default().push(label(&caller));
                    pending.extend(seen.insert(label(&callee)).then_some(callee));
                }
            }
        }
        let mut found = HashSet::new();
        while let Some(next) = affected.pop() {
            affected.extend(callers.remove(&next).unwrap_or_default());
            found.insert(next);
        }
        let is_a_caller = |stored: &Arc<Stored>| stored.pin.name != *skill && found.contains(&label(stored));
        Ok(serving.into_iter().filter(is_a_caller).collect())
    }

    /// The versions that a reference can lead to, the live one first.
    fn targets(&self, reference: &SkillRef) -> Vec<Arc<Stored>> {
        let history = self.history(&reference.name);
        match &reference.version {
            Some(version) => history.versions.get(version).into_iter().cloned().collect(),
            None => history.serving().cloned().collect(),
        }
    }

    fn history(&self, skill: &Name) -> Arc<History> {
        self.replaced.get(skill).cloned().unwrap_or_else(|| self.catalogue.registry.history(skill))
    }

    fn newcomer_at(&self, Stored { pin, .. }: &Stored) -> Option<Arc<Manifest>> {
        self.newcomer.filter(|it| (&it.name, &it.version) == (&pin.name, &pin.version)).cloned()
    }
}

/// The arguments that `caller` passes which `old` declares and `new` does not. A schema may well let them
/// through, and the skill would then ignore them.
fn lost_arguments(caller: &Manifest, old: &Manifest, new: &Manifest) -> Vec<String> {
    let schema = new.input_schema.as_value();
    let may_declare_more = ["$ref", "allOf", "anyOf", "oneOf", "patternProperties"];
    if schema["additionalProperties"] == true || may_declare_more.iter().any(|key| schema.get(key).is_some())
    {
        return Vec::new();
    }
    let declares = |skill: &Manifest, key: &str| skill.parameters().is_some_and(|it| it.contains_key(key));
    let passed = caller.steps().into_iter().filter_map(|step| match &step.action {
        Action::Skill { skill, arguments } if skill.name == new.name && skill.version.is_none() => {
            arguments.as_object()
        }
        _ => None,
    });
    let lost =
        passed.flat_map(|arguments| arguments.keys()).filter(|key| declares(old, key) && !declares(new, key));
    lost.map(|key| format!("it passes `{key}`, which {}@{} does not have", new.name, new.version)).collect()
}

fn label(stored: &Stored) -> String {
    format!("{}@{}", stored.pin.name, stored.pin.version)
}
