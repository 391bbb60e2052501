//! The registry service's state, and the compare-and-set by which it appends to the log.

use std::{sync::Arc, time::Duration};

use skillet_registry::{Event, History};
use skillet_skill::{Code, Name, Problem, Retry};
use skillet_store::Store;
use tokio::{
    sync::{Mutex, Semaphore},
    time::sleep,
};

use super::{Catalogue, upload::UploadLimits};
use crate::routing::Routing;

/// How often a change is checked and tried again while other changes keep being stored first.
pub(super) const MAX_APPEND_ATTEMPTS: usize = 200;
const CONFLICT_BACK_OFF: Duration = Duration::from_millis(10);

pub struct Registry {
    pub(crate) catalogue: Arc<Catalogue>,
    pub(super) store: Store,
    pub(super) routing: Arc<Routing>,
    /// Bounds the work that reads many calls or skills. The other services share this semaphore.
    pub(super) scans: Arc<Semaphore>,
    /// How long a version must have been the canary before it goes live.
    pub(super) min_soak: Duration,
    pub(crate) uploads: UploadLimits,
    /// Held for an append that needs the whole registry to be unchanged, so that changes on one router do not conflict.
    pub(super) append_lock: Mutex<()>,
}

/// The state that a change is decided and checked on.
pub(super) struct Basis {
    pub history: Arc<History>,
    /// The position of the last event of the whole registry.
    pub end: u64,
}

impl Registry {
    pub(crate) fn new(
        store: Store,
        routing: Arc<Routing>,
        scans: Arc<Semaphore>,
        min_soak: Duration,
    ) -> Self {
        let catalogue = routing.catalogue.clone();
        let uploads = UploadLimits::default();
        Self { catalogue, store, routing, scans, min_soak, uploads, append_lock: Mutex::default() }
    }

    /// Reads the current history of a skill, or with `None` of the golden set.
    pub(super) async fn basis(&self, skill: Option<&Name>) -> Result<Basis, Problem> {
        // The end is read first, so that the catalogue has seen at least that much when the change is checked.
        let end = self.store.registry.end().await?;
        self.catalogue.catch_up().await?;
        let history = self.catalogue.mirror.history(skill);
        history.check_readable()?;
        Ok(Basis { history, end })
    }

    /// Appends the event if its skill is still as in `basis`, and says whether it did. With `end`, the whole registry must
    /// also still end there. After a conflict this pauses, and the caller must decide again.
    pub(super) async fn append(
        &self,
        event: &Event,
        basis: &Basis,
        end: Option<u64>,
    ) -> Result<bool, Problem> {
        let is_stored = self.store.registry.append(event, basis.history.position(), end).await?;
        match is_stored {
            true => self.catalogue.catch_up().await?,
            false => sleep(CONFLICT_BACK_OFF).await,
        }
        Ok(is_stored)
    }
}

pub(super) fn too_many_conflicts() -> Problem {
    let message = "Other changes to the registry kept coming first, so this one was not stored.";
    Problem::new(Code::UNAVAILABLE, message, "Send the same request again.", Retry::SameId)
}
