//! Waiting for a call's result.
//!
//! Whoever stores a result also publishes the record, on a subject made from the call's `acceptance`. That subject
//! starts with the name of the router's inbox, so one subscription serves all the calls that a router accepts.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_nats::Message;
use futures::{StreamExt, channel::mpsc};
use parking_lot::Mutex;
use skillet_engine::{FORMAT, Record};
use tokio::time::{Instant, timeout};

use crate::{
    Ledger, Result, Wakeups, layout,
    stream::{POLL, decode},
};

/// The pause between reads grows to this, so that a long queue of waiting callers is no load of its own.
const MAX_POLL: Duration = Duration::from_secs(5);

/// The channel of each waiter, by the subject of its call.
type Waiters = Arc<Mutex<HashMap<String, mpsc::UnboundedSender<Message>>>>;

/// One router's subscription to the results of the calls that it accepts.
pub struct ResultInbox {
    name: String,
    serial: AtomicU64,
    waiters: Waiters,
}

/// Receives the result of one call. It is registered before the call is stored, so that no result is missed.
pub struct ResultWaiter {
    pub acceptance: String,
    subject: String,
    wakeups: Wakeups,
    waiters: Waiters,
}

impl ResultInbox {
    pub fn register(&self) -> ResultWaiter {
        let acceptance = format!("{}{:016x}", self.name, self.serial.fetch_add(1, Relaxed));
        let subject = layout::call_wake(&acceptance);
        let (sender, receiver) = mpsc::unbounded();
        self.waiters.lock().insert(subject.clone(), sender);
        let wakeups = Wakeups(Some(Box::pin(receiver)));
        ResultWaiter { acceptance, subject, wakeups, waiters: self.waiters.clone() }
    }
}

impl Drop for ResultWaiter {
    fn drop(&mut self) {
        self.waiters.lock().remove(&self.subject);
    }
}

impl Ledger {
    /// The inbox lasts as long as the connection.
    pub async fn open_inbox(&self) -> Result<ResultInbox> {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        let name = format!("{:016x}", high ^ low);
        let waiters = Waiters::default();
        let mut wakes = self.stream.bus.subscribe(layout::call_wake(&format!("{name}*")), None).await?;
        let inbox = ResultInbox { name, serial: AtomicU64::new(0), waiters: waiters.clone() };
        tokio::spawn(async move {
            while let Some(wake) = wakes.next().await {
                if let Some(waiter) = waiters.lock().get(wake.subject.as_str()) {
                    let _ = waiter.unbounded_send(wake);
                }
            }
        });
        Ok(inbox)
    }

    /// Returns once `is_done` holds for the call. Until then `record` is kept up to date, so that a caller who stops
    /// waiting has the latest state.
    pub async fn follow(
        &self,
        record: &mut Record,
        mut waiter: Option<ResultWaiter>,
        is_done: impl Fn(&Record) -> bool,
    ) {
        if is_done(record) {
            return;
        }
        let started = Instant::now();
        let mut must_read = waiter.is_none();
        let wakeups = match &mut waiter {
            Some(waiter) => &mut waiter.wakeups,
            None => &mut self.listen(&record.call.acceptance).await,
        };
        loop {
            // An outage changes nothing for a caller who is waiting anyway.
            if must_read && let Ok(Some(entry)) = self.get(&record.call.id).await {
                *record = entry.record;
            }
            if is_done(record) {
                return;
            }
            let pause = (started.elapsed() / 8).clamp(POLL, MAX_POLL);
            let payload = timeout(pause, wakeups.message()).await.ok();
            // Unfinished records can arrive out of order, but no record follows a result.
            match payload.and_then(|payload| decode::<Record>("a wake-up", &payload, FORMAT).ok()) {
                Some(finished) if finished.outcome().is_some() => return *record = finished,
                _ => must_read = true,
            }
        }
    }
}
