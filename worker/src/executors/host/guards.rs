//! What can stop a step in a worker before the step starts. A test case runs without these.

use std::sync::Arc;

use skillet_skill::{Failure, Manifest};
use skillet_store::{Mirror, Store};

use crate::limits::CircuitBreakers;

pub(crate) struct Guards {
    /// Gives the injected faults, and the clock by which timeouts are judged.
    pub store: Store,
    registry: Arc<Mirror>,
    pub breakers: CircuitBreakers,
}

impl Guards {
    pub fn new(store: Store, registry: Arc<Mirror>, breakers: CircuitBreakers) -> Self {
        Self { store, registry, breakers }
    }

    /// Disabling `root`, the skill that was called, also stops the skills that it calls.
    pub(super) fn check_enabled(&self, root: &Manifest, skill: &Manifest) -> Result<(), Failure> {
        let check = |skill: &Manifest| self.registry.history(&skill.name).check_enabled(&skill.version);
        check(root).and_then(|()| check(skill)).map_err(Failure::permanent)
    }
}
