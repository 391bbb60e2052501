//! Waiting for a call's result.
//!
//! Whoever stores it also sends the record, on a subject made from the call's `acceptance`. That starts with
//! the name of the router's desk, so one subscription serves all the calls that a router accepts.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;
use skillet_engine::{FORMAT, Record};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use crate::{
    Error, Ledger, Wakeups, layout,
    stream::{POLL, decode},
};

/// The pause between reads grows to this, so that a long queue of waiting callers is no load of its own.
const LONGEST_POLL: Duration = Duration::from_secs(5);

/// By subject.
type Waiters = Arc<Mutex<HashMap<String, watch::Sender<Bytes>>>>;

pub struct ResultInbox {
    name: String,
    serial: AtomicU64,
    waiters: Waiters,
}

/// For a call that is about to be stored.
pub struct ResultWaiter {
    pub acceptance: String,
    subject: String,
    told: watch::Receiver<Bytes>,
    waiters: Waiters,
}

enum Source {
    ResultInbox(ResultWaiter),
    Own(Wakeups),
}

impl ResultInbox {
    pub fn expect(&self) -> ResultWaiter {
        let acceptance = format!("{}{:016x}", self.name, self.serial.fetch_add(1, Relaxed));
        let (subject, (teller, told)) = (layout::call_wake(&acceptance), watch::channel(Bytes::new()));
        self.waiters.lock().insert(subject.clone(), teller);
        ResultWaiter { acceptance, subject, told, waiters: self.waiters.clone() }
    }
}

impl Drop for ResultWaiter {
    fn drop(&mut self) {
        self.waiters.lock().remove(&self.subject);
    }
}

impl Ledger {
    /// It lasts as long as the connection.
    pub async fn open_inbox(&self) -> Result<ResultInbox, Error> {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        let (name, waiters) = (format!("{:016x}", high ^ low), Waiters::default());
        let mut wakes = self.stream.subscribe(layout::call_wake(&format!("{name}*"))).await?;
        let desk = ResultInbox { name, serial: AtomicU64::new(0), waiters: waiters.clone() };
        tokio::spawn(async move {
            while let Some(wake) = wakes.next().await {
                if let Some(waiter) = waiters.lock().get(wake.subject.as_str()) {
                    waiter.send_replace(wake.payload);
                }
            }
        });
        Ok(desk)
    }

    /// Returns once the call has its result. Until then `record` follows it, for a caller who gives up.
    pub async fn follow(&self, record: &mut Record, expectation: Option<ResultWaiter>) {
        if record.outcome().is_some() {
            return;
        }
        let (since, mut is_due) = (Instant::now(), expectation.is_none());
        let mut source = match expectation {
            Some(expectation) => Source::ResultInbox(expectation),
            None => Source::Own(self.listen(&record.call.acceptance).await),
        };
        loop {
            // An outage changes nothing for a caller who is waiting anyway.
            if is_due && let Ok(Some(entry)) = self.get(&record.call.id).await {
                *record = entry.record;
            }
            if record.outcome().is_some() {
                return;
            }
            let pause = (since.elapsed() / 8).clamp(POLL, LONGEST_POLL);
            let told = timeout(pause, source.next()).await.ok();
            // Other records can come out of order, but none follows a result.
            match told.and_then(|told| decode::<Record>("a wake-up", &told, FORMAT).ok()) {
                Some(told) if told.outcome().is_some() => return *record = told,
                _ => is_due = true,
            }
        }
    }
}

impl Source {
    async fn next(&mut self) -> Bytes {
        match self {
            Self::Own(wakeups) => wakeups.message().await,
            Self::ResultInbox(ResultWaiter { told, .. }) => {
                // Its sender lives as long as it does.
                let _ = told.changed().await;
                told.borrow_and_update().clone()
            }
        }
    }
}
