//! Keeps one session for each caller, subject and server, and closes those that are idle.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use skillet_skill::Name;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

/// More are open only while calls are using them, and the worker's slots bound those.
const MAX_SESSIONS: usize = 64;
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const SWEEP_PERIOD: Duration = Duration::from_secs(10);

/// A caller, its end user and a server. A session can hold state, which one user must not leave for the next.
type Key = (String, Option<String>, Name);

pub(crate) trait Reusable: Send + Sync + 'static {
    fn is_usable(&self) -> bool;
}

pub(crate) struct Pool<S> {
    entries: Arc<Mutex<HashMap<Key, Entry<S>>>>,
    sweeper: OnceLock<AbortOnDropHandle<()>>,
}

struct Entry<S> {
    session: Arc<S>,
    last_used: Instant,
}

/// A session in use. One that has left the pool closes when the last call lets go of it.
pub(crate) struct Checkout<'a, S: Reusable> {
    pool: &'a Pool<S>,
    key: Key,
    session: Arc<S>,
}

impl<S: Reusable> Pool<S> {
    pub fn new() -> Self {
        Self { entries: Arc::default(), sweeper: OnceLock::new() }
    }

    pub fn checkout(&self, key: Key, start: impl FnOnce() -> S) -> Checkout<'_, S> {
        self.sweeper.get_or_init(|| {
            let entries = self.entries.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    sleep(SWEEP_PERIOD).await;
                    evict(&mut entries.lock(), MAX_SESSIONS);
                }
            }))
        });
        let mut entries = self.entries.lock();
        if entries.get(&key).is_none_or(|entry| !entry.session.is_usable()) {
            entries.remove(&key);
            evict(&mut entries, MAX_SESSIONS - 1);
        }
        let new = || Entry { session: start().into(), last_used: Instant::now() };
        let session = entries.entry(key.clone()).or_insert_with(new).session.clone();
        Checkout { pool: self, key, session }
    }
}

/// Removes the sessions that have failed or expired, and then the least recently used until `most` are left.
fn evict<S: Reusable>(entries: &mut HashMap<Key, Entry<S>>, most: usize) {
    let is_idle = |entry: &Entry<S>| Arc::strong_count(&entry.session) == 1;
    entries
        .retain(|_, it| it.session.is_usable() && !(is_idle(it) && it.last_used.elapsed() >= IDLE_TIMEOUT));
    while entries.len() > most {
        let oldest = entries.iter().filter(|(_, it)| is_idle(it)).min_by_key(|(_, it)| it.last_used);
        let Some(key) = oldest.map(|(key, _)| key.clone()) else { return };
        entries.remove(&key);
    }
}

impl<S: Reusable> Deref for Checkout<'_, S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.session
    }
}

impl<S: Reusable> Drop for Checkout<'_, S> {
    fn drop(&mut self) {
        let mut entries = self.pool.entries.lock();
        match entries.get_mut(&self.key).filter(|entry| Arc::ptr_eq(&entry.session, &self.session)) {
            Some(entry) if self.session.is_usable() => entry.last_used = Instant::now(),
            Some(_) => drop(entries.remove(&self.key)),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    };

    use super::*;

    impl Reusable for AtomicBool {
        fn is_usable(&self) -> bool {
            self.load(Relaxed)
        }
    }

    fn checkout(pool: &Pool<AtomicBool>, caller: usize) -> Checkout<'_, AtomicBool> {
        pool.checkout((caller.to_string(), None, Name::default_pool()), || true.into())
    }

    fn used_once(pool: &Pool<AtomicBool>, caller: usize) -> Weak<AtomicBool> {
        Arc::downgrade(&checkout(pool, caller).session)
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_session_is_closed_and_one_in_use_is_not() {
        let pool = Pool::new();
        let (idle, busy) = (used_once(&pool, 0), checkout(&pool, 1));
        sleep(IDLE_TIMEOUT / 2).await;
        assert!(idle.ptr_eq(&used_once(&pool, 0)));
        sleep(IDLE_TIMEOUT + 2 * SWEEP_PERIOD).await;
        assert_eq!(idle.strong_count(), 0);
        assert!(Arc::ptr_eq(&busy.session, &checkout(&pool, 1).session));
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_pool_closes_the_session_that_has_been_idle_longest() {
        let pool = Pool::new();
        let _busy = checkout(&pool, 0);
        let mut sessions = Vec::new();
        for caller in 1..=MAX_SESSIONS {
            sleep(Duration::from_millis(1)).await;
            sessions.push(used_once(&pool, caller));
        }
        assert_eq!(pool.entries.lock().len(), MAX_SESSIONS);
        assert_eq!([sessions[0].strong_count(), sessions[1].strong_count()], [0, 1]);
    }

    #[tokio::test]
    async fn a_failed_session_is_replaced_at_once_and_closed_after_its_last_call() {
        let pool = Pool::new();
        let (failed, neighbour) = (checkout(&pool, 0), checkout(&pool, 0));
        let old = Arc::downgrade(&failed.session);
        failed.store(false, Relaxed);
        drop(failed);
        assert!(!old.ptr_eq(&used_once(&pool, 0)) && old.strong_count() == 1);
        drop(neighbour);
        assert_eq!(old.strong_count(), 0);
    }
}
