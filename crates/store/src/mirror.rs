//! One process's copy of the registry.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::{RwLock, RwLockReadGuard};
use skillet_skill::Name;
use tokio::{sync::Mutex, time::Instant};

use crate::{Error, History, Registry, Unreadable, layout::GOLDEN, registry::Mark};

/// A leader that was cut off has stepped down by then.
const LONGEST_LAG: Duration = Duration::from_secs(20);

pub struct Mirror {
    registry: Registry,
    cursor: Mutex<Cursor>,
    state: RwLock<Mirrored>,
}

#[derive(Default)]
struct Cursor {
    /// The last event that was applied.
    applied: Mark,
    /// Since when the registry has ended before that.
    behind_since: Option<Instant>,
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
        Self { registry, cursor: Mutex::default(), state: RwLock::default() }
    }

    /// Applies every event that was stored before this call. Safe to abandon midway.
    /// If NATS was wiped or restored, the copy is made anew.
    pub async fn catch_up(&self) -> Result<(), Error> {
        let mut cursor = self.cursor.lock().await;
        let (applied, latest) = (cursor.applied, self.registry.latest().await?);
        let is_replaced = latest != applied && !self.registry.holds(applied).await?;
        if is_replaced
            && latest.position < applied.position
            && self.registry.may_lag_behind(applied).await?
            && cursor.behind_since.get_or_insert_with(Instant::now).elapsed() < LONGEST_LAG
        {
            return Err(Error::unavailable("the registry is shorter than it was"));
        }
        let start = if is_replaced { 0 } else { applied.position };
        let events = self.registry.events_between(start, latest.position).await?;
        *cursor =
            Cursor { applied: if latest.position < start { applied } else { latest }, behind_since: None };
        let state = &mut *self.state.write();
        if is_replaced {
            tracing::error!("the registry was wiped or restored; following it as it is now");
            let changed = state.skills.keys().chain(&state.changed).cloned().collect();
            *state = Mirrored { changed, ..Mirrored::default() };
        }
        for (at, event) in events {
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
