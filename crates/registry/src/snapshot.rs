//! The state of the whole registry, folded from its log.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use skillet_skill::{Name, Problem};

use crate::{Event, History};

#[derive(Default)]
pub struct Snapshot {
    pub skills: BTreeMap<Name, Arc<History>>,
    /// An index, so that a request need not look through every skill for canaries.
    pub with_a_canary: BTreeSet<Name>,
    golden_set: Arc<History>,
    changed: BTreeSet<Name>,
    /// Set by an unreadable event whose skill is unknown. It also closes the skills that are published later.
    unreadable: Option<Problem>,
}

impl Snapshot {
    pub fn apply(&mut self, position: u64, event: Event) {
        let Some(name) = event.change.skill().cloned() else {
            return Arc::make_mut(&mut self.golden_set).apply(position, event.into());
        };
        let history = Arc::make_mut(self.skills.entry(name.clone()).or_default());
        history.unreadable = history.unreadable.take().or_else(|| self.unreadable.clone());
        history.apply(position, event.into());
        match history.canary {
            Some(_) => self.with_a_canary.insert(name.clone()),
            None => self.with_a_canary.remove(&name),
        };
        self.changed.insert(name);
    }

    /// Returns the history of a skill, or with `None` of the golden set. An unknown skill has an empty history.
    pub fn history(&self, skill: Option<&Name>) -> Arc<History> {
        skill.map_or(Some(&self.golden_set), |name| self.skills.get(name)).cloned().unwrap_or_default()
    }

    /// Returns the skills that have changed since the last call.
    pub fn take_changed(&mut self) -> BTreeSet<Name> {
        std::mem::take(&mut self.changed)
    }

    /// Forgets every event, so that the log can be applied from its start. Each known skill counts as changed.
    pub fn clear(&mut self) {
        let changed = self.skills.keys().chain(&self.changed).cloned().collect();
        *self = Self { changed, ..Self::default() };
    }

    /// Refuses all use of a skill that has an unreadable event. Skipping the event could leave a disabled skill running.
    pub fn close_skill(&mut self, name: Name, why: Problem) {
        Arc::make_mut(self.skills.entry(name.clone()).or_default()).unreadable = Some(why);
        self.with_a_canary.remove(&name);
        self.changed.insert(name);
    }

    pub fn close_every_skill(&mut self, why: Problem) {
        for name in self.skills.keys().cloned().collect::<Vec<_>>() {
            self.close_skill(name, why.clone());
        }
        self.unreadable = Some(why);
    }

    pub fn close_golden_set(&mut self, why: Problem) {
        Arc::make_mut(&mut self.golden_set).unreadable = Some(why);
    }
}

#[cfg(test)]
mod tests {
    use crate::{problems::invalid, testing::*};

    #[test]
    fn an_unreadable_event_of_an_unknown_skill_closes_present_and_later_skills() {
        let mut registry = TestRegistry::with_live(&["pay@1.0.0"]);
        registry.publish_canary("pay@1.1.0", "");
        registry.snapshot.close_every_skill(invalid("damaged", ""));
        registry.publish("tax@1.0.0", "");
        for skill in ["pay", "tax"] {
            assert_eq!(registry.of(skill).check_enabled(&version("1.0.0")).unwrap_err().message, "damaged");
        }
        assert!(registry.snapshot.with_a_canary.is_empty());
    }

    #[test]
    fn clearing_reports_each_vanished_skill_as_changed() {
        let mut snapshot = TestRegistry::with_live(&["pay@1.0.0"]).snapshot;
        snapshot.take_changed();
        snapshot.clear();
        assert!(snapshot.skills.is_empty());
        assert_eq!(snapshot.take_changed(), [reference("pay").name].into());
    }
}
