//! Keeps one process's snapshot of the registry up to date with the log.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use parking_lot::{RwLock, RwLockReadGuard};
use skillet_registry::{History, Snapshot};
use skillet_skill::Name;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    Error, RegistryLog,
    layout::GOLDEN,
    registry::{EventId, UnreadableEvent},
};

/// How long a stream leader that was cut off from its cluster can go on answering with stale data.
const MAX_STALE_LEADER: Duration = Duration::from_secs(20);

pub struct Mirror {
    log: RegistryLog,
    cursor: Mutex<Cursor>,
    snapshot: RwLock<Snapshot>,
}

#[derive(Default)]
struct Cursor {
    /// The last event that was applied.
    applied: EventId,
    /// Since when the log has ended before that event.
    behind_since: Option<Instant>,
}

impl Mirror {
    pub fn new(log: RegistryLog) -> Self {
        Self { log, cursor: Mutex::default(), snapshot: RwLock::default() }
    }

    /// Applies every event that was stored before this call. If NATS was wiped or restored, the snapshot is rebuilt.
    /// The future is safe to cancel.
    pub async fn catch_up(&self) -> Result<(), Error> {
        let mut cursor = self.cursor.lock().await;
        let applied = cursor.applied;
        let latest = self.log.latest().await?;
        let is_replaced = latest != applied && !self.log.contains(applied).await?;
        if is_replaced
            && latest.position < applied.position
            && self.log.may_lag_behind(applied).await?
            && cursor.behind_since.get_or_insert_with(Instant::now).elapsed() < MAX_STALE_LEADER
        {
            return Err(Error::unavailable("the registry is shorter than it was"));
        }
        let start = if is_replaced { 0 } else { applied.position };
        let events = self.log.events_between(start, latest.position).await?;
        *cursor =
            Cursor { applied: if latest.position < start { applied } else { latest }, behind_since: None };
        let mut snapshot = self.snapshot.write();
        if is_replaced {
            tracing::error!("the registry was wiped or restored; following it as it is now");
            snapshot.clear();
        }
        for (position, event) in events {
            match event {
                Ok(event) => snapshot.apply(position, event),
                Err(unreadable) => fail_closed(&mut snapshot, unreadable),
            }
        }
        Ok(())
    }

    /// Returns the skills that have changed since the last call.
    pub fn take_changed(&self) -> BTreeSet<Name> {
        self.snapshot.write().take_changed()
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Snapshot> {
        self.snapshot.read()
    }

    /// Returns the history of a skill, or with `None` of the golden set.
    pub fn history<'a>(&self, skill: impl Into<Option<&'a Name>>) -> Arc<History> {
        self.read().history(skill.into())
    }
}

/// Refuses all use of whatever an unreadable event may concern.
fn fail_closed(snapshot: &mut Snapshot, UnreadableEvent { about, error }: UnreadableEvent) {
    tracing::error!("refusing what a registry event concerns, since it cannot be read: {error}");
    match about.parse() {
        Ok(skill) => snapshot.close_skill(skill, error.into()),
        Err(_) if about == GOLDEN => snapshot.close_golden_set(error.into()),
        Err(_) => snapshot.close_every_skill(error.into()),
    }
}
