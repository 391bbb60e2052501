//! One process's copy of the registry.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::{RwLock, RwLockReadGuard};
use skillet_skill::Name;
use tokio::sync::Mutex;

use crate::{Error, History, Registry, Unreadable, layout::GOLDEN};

pub struct Mirror {
    registry: Registry,
    position: Mutex<u64>,
    state: RwLock<Mirrored>,
}

#[derive(Default)]
pub struct Mirrored {
    pub skills: BTreeMap<Name, Arc<History>>,
    /// So that a request need not look through every skill.
    pub with_a_canary: BTreeSet<Name>,
    golden: Arc<History>,
    changed: BTreeSet<Name>,
    /// An event that could not be read and is about no one skill, so that it may concern any.
    unreadable: Option<Error>,
}

impl Mirror {
    pub fn new(registry: Registry) -> Self {
        Self { registry, position: Mutex::new(0), state: RwLock::default() }
    }

    /// Applies every event that was stored before this call. Safe to abandon midway.
    pub async fn catch_up(&self) -> Result<(), Error> {
        let mut position = self.position.lock().await;
        for (at, event) in self.registry.events_after(*position).await? {
            *position = at;
            let state = &mut *self.state.write();
            let event = match event {
                Ok(event) => event,
                Err(unreadable) => {
                    state.close(unreadable);
                    continue;
                }
            };
            let Some(name) = event.change.skill().cloned() else {
                Arc::make_mut(&mut state.golden).apply(at, event.into());
                continue;
            };
            let history = Arc::make_mut(state.skills.entry(name.clone()).or_default());
            history.unreadable = history.unreadable.take().or_else(|| state.unreadable.clone());
            history.apply(at, event.into());
            match history.canary {
                Some(_) => state.with_a_canary.insert(name.clone()),
                None => state.with_a_canary.remove(&name),
            };
            state.changed.insert(name);
        }
        Ok(())
    }

    /// The skills that have changed since this was last asked.
    pub fn take_changed(&self) -> BTreeSet<Name> {
        std::mem::take(&mut self.state.write().changed)
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Mirrored> {
        self.state.read()
    }

    /// Of a skill, or with `None` of the golden set.
    pub fn history<'a>(&self, skill: impl Into<Option<&'a Name>>) -> Arc<History> {
        let state = self.read();
        skill.into().map_or(Some(&state.golden), |name| state.skills.get(name)).cloned().unwrap_or_default()
    }
}

impl Mirrored {
    /// Closes whatever the event may concern. Skipping it could leave a disabled skill running.
    fn close(&mut self, Unreadable { about, error }: Unreadable) {
        tracing::error!("refusing what a registry event concerns, since it cannot be read: {error}");
        let names = match about.parse::<Name>() {
            Ok(name) => vec![name],
            Err(_) if about == GOLDEN => {
                Arc::make_mut(&mut self.golden).unreadable = Some(error);
                return;
            }
            Err(_) => {
                self.unreadable = Some(error.clone());
                self.skills.keys().cloned().collect()
            }
        };
        for name in names {
            Arc::make_mut(self.skills.entry(name.clone()).or_default()).unreadable = Some(error.clone());
            self.with_a_canary.remove(&name);
            self.changed.insert(name);
        }
    }
}
