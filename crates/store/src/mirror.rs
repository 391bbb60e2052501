//! Keeps one process's snapshot of the registry up to date with the log.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_nats::jetstream::message::StreamMessage;
use jiff::Timestamp;
use parking_lot::{RwLock, RwLockReadGuard};
use skillet_registry::{FORMAT, History, Snapshot};
use skillet_skill::Name;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    Error, RegistryLog, Result, layout,
    stream::{document, stored_at},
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

/// Identifies a stored event. The position alone does not: after a wipe or a restore, another event can have it.
#[derive(Clone, Copy, Default, PartialEq)]
struct EventId {
    position: u64,
    stored_at: Timestamp,
}

impl Mirror {
    pub fn new(log: RegistryLog) -> Self {
        Self { log, cursor: Mutex::default(), snapshot: RwLock::default() }
    }

    /// Applies every event that was stored before this call. If NATS was wiped or restored, the snapshot is rebuilt.
    /// The future is safe to cancel.
    pub async fn catch_up(&self) -> Result<()> {
        let mut cursor = self.cursor.lock().await;
        let applied = cursor.applied;
        let stream = &self.log.0.log;
        let latest = event_id(self.log.latest().await?);
        let is_replaced = latest != applied
            && applied.position > 0
            && event_id(stream.at(applied.position).await?) != applied;
        // A log that has had replicas since before the applied event may have been read from a deposed leader.
        if is_replaced
            && latest.position < applied.position
            && stream.state().await?.replicated_since.is_some_and(|created| created <= applied.stored_at)
            && cursor.behind_since.get_or_insert_with(Instant::now).elapsed() < MAX_STALE_LEADER
        {
            return Err(Error::unavailable("the registry is shorter than it was"));
        }
        let start = if is_replaced { 0 } else { applied.position };
        let messages = self.log.between(start, latest.position).await?;
        let events: Vec<_> = messages.iter().map(|message| (message, document(message, FORMAT))).collect();
        *cursor =
            Cursor { applied: if latest.position < start { applied } else { latest }, behind_since: None };
        let mut snapshot = self.snapshot.write();
        if is_replaced {
            tracing::error!("the registry was wiped or restored; following it as it is now");
            snapshot.clear();
        }
        for (message, event) in events {
            match event {
                Ok(event) => snapshot.apply(message.sequence, event),
                Err(error) => fail_closed(&mut snapshot, &message.subject, error),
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

fn event_id(message: Option<StreamMessage>) -> EventId {
    let Some(message) = message else { return EventId::default() };
    EventId { position: message.sequence, stored_at: stored_at(&message) }
}

/// Refuses all use of whatever an unreadable event may concern.
fn fail_closed(snapshot: &mut Snapshot, subject: &str, error: Error) {
    tracing::error!("refusing what a registry event concerns, since it cannot be read: {error}");
    let about = subject.trim_start_matches(layout::REGISTRY).trim_start_matches('.');
    match about.parse() {
        Ok(skill) => snapshot.close_skill(skill, error.into()),
        Err(_) if about == layout::GOLDEN => snapshot.close_golden_set(error.into()),
        Err(_) => snapshot.close_every_skill(error.into()),
    }
}
