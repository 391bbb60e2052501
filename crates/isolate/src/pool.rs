//! Shares a bounded number of child processes fairly, and keeps a few ready between jobs.

use std::{
    collections::HashMap,
    io,
    pin::pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit},
    task::spawn_blocking,
    time::timeout,
};

use crate::{
    Job, JobError, child,
    process::{self, Process},
};

/// A child whose job took longer is not reused: it may hold much memory, and a new child costs little beside such a
/// job.
const LONGEST_JOB_BEFORE_REUSE: Duration = Duration::from_millis(200);

pub struct Pool {
    running: Semaphore,
    share: usize,
    owners: Mutex<HashMap<String, Weak<Share>>>,
    idle: Mutex<Vec<Process>>,
}

/// One owner's part of a pool.
struct Share {
    running: Arc<Semaphore>,
    finished: AtomicU64,
}

/// A permit to run one job now.
pub struct Slot<'a> {
    pool: &'a Pool,
    share: Arc<Share>,
    _permits: (OwnedSemaphorePermit, SemaphorePermit<'a>),
}

impl Pool {
    /// At most `total` jobs run at once, and at most `share` for one owner.
    pub fn new(total: usize, share: usize) -> Self {
        Self { running: Semaphore::new(total), share, owners: Mutex::default(), idle: Mutex::default() }
    }

    /// `owner` names whoever could make the job costly, such as a skill. A job beyond its owner's share waits for that
    /// owner's other jobs, and so delays no other owner.
    pub async fn run<J: Job>(&self, owner: &str, job: J) -> Result<J::Output, JobError> {
        self.slot(owner).await.run(job).await
    }

    /// Waits for a permit. This is for a caller that times the wait and the job separately.
    pub async fn slot(&self, owner: &str) -> Slot<'_> {
        let share = self.share_of(owner);
        let own = share.running.clone().acquire_owned().await.expect("the semaphore is never closed");
        let shared = self.running.acquire().await.expect("the semaphore is never closed");
        Slot { pool: self, share, _permits: (own, shared) }
    }

    /// Waits for a permit, but gives up once none of the owner's jobs has finished for `stall`. A queue of quick jobs
    /// may therefore be of any length.
    pub async fn slot_unless_stalled(&self, owner: &str, stall: Duration) -> Option<Slot<'_>> {
        let share = self.share_of(owner);
        let mut slot = pin!(self.slot(owner));
        loop {
            let finished = share.finished.load(Ordering::Relaxed);
            match timeout(stall, &mut slot).await {
                Err(_) if share.finished.load(Ordering::Relaxed) > finished => {}
                waited => return waited.ok(),
            }
        }
    }

    fn share_of(&self, owner: &str) -> Arc<Share> {
        let mut owners = self.owners.lock();
        if let Some(share) = owners.get(owner).and_then(Weak::upgrade) {
            return share;
        }
        owners.retain(|_, share| share.strong_count() > 0);
        let share = Arc::new(Share { running: Semaphore::new(self.share).into(), finished: 0.into() });
        owners.insert(owner.into(), Arc::downgrade(&share));
        share
    }

    fn take(&self) -> io::Result<Process> {
        let mut idle = std::iter::from_fn(|| self.idle.lock().pop());
        idle.find_map(|mut process| process.is_alive().then_some(process)).map_or_else(Process::spawn, Ok)
    }

    fn give_back(&self, process: Process) {
        let mut idle = self.idle.lock();
        if idle.len() < 2 * self.share {
            idle.push(process);
        }
    }
}

impl Slot<'_> {
    pub async fn run<J: Job>(self, job: J) -> Result<J::Output, JobError> {
        if !child::can_be_child() {
            return Ok(spawn_blocking(move || job.run()).await.map_err(io::Error::from)?);
        }
        let request = process::encode(job).await?;
        let mut process = self.pool.take()?;
        let started = Instant::now();
        let reply = process.exchange(&request).await?;
        self.share.finished.fetch_add(1, Ordering::Relaxed);
        if started.elapsed() < LONGEST_JOB_BEFORE_REUSE {
            self.pool.give_back(process);
        }
        Ok(process::decode(reply).await?)
    }
}
