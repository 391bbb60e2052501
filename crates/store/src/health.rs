//! Follows the state of NATS that no single request shows: its room, its clock, whether it syncs, and whether its
//! streams are still the ones that this process started with.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_nats::jetstream::Context;
use futures::future::try_join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use skillet_skill::{Code, Effects, Problem, Retry};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    Error,
    capacity::Capacity,
    layout,
    monitor::{Durability, Monitor},
    report::Report,
    reserve::{Part, Reserve},
    room::{Need, Quota, Room},
    setup::{Setup, tier},
    stream::Stream,
};

const PAUSE: Duration = Duration::from_secs(1);
/// A reserve that does not fit is tried again after this, or after many times as long as the try took.
const REFILL_PAUSE: Duration = Duration::from_secs(2);
const IDLE_PER_REFILL: u32 = 20;
const NOTABLE_SKEW: Duration = Duration::from_secs(2);
const MOST_SKEW: Duration = Duration::from_secs(60);
/// What a call stores beside its arguments, in its record and its job.
const CALL_OVERHEAD_BYTES: u64 = 4096;

pub struct Health {
    pub(crate) room: Arc<Room>,
    pub(crate) monitor: Monitor,
    pub(crate) setup: Setup,
    pub(crate) context: Context,
    /// The streams that calls fill.
    pub(crate) streams: Vec<Stream>,
    /// A worker needs only the last part, and many of them refilling the other would keep NATS full.
    pub(crate) parts: &'static [Part],
    pub(crate) allows_unsynced: bool,
    pub(crate) seen: Seen,
}

#[derive(Default)]
pub(crate) struct Seen {
    clock_skew: Mutex<Duration>,
    /// When each of the streams that calls fill was created.
    created: Mutex<Vec<Timestamp>>,
    replacements: AtomicU64,
    next_refill: Mutex<Option<Instant>>,
    capacity: Mutex<Option<Capacity>>,
}

impl Health {
    /// Whether a new call may be stored. A refusal has stored nothing.
    pub fn admit(&self, argument_bytes: usize, effects: Effects) -> Result<(), Problem> {
        self.check_clock()?;
        if effects == Effects::Irreversible && !self.allows_unsynced {
            self.check_durability()?;
        }
        if self.room.admit(argument_bytes as u64 + CALL_OVERHEAD_BYTES) {
            return Ok(());
        }
        Err(Problem::new(
            Code::OVERLOADED,
            "NATS's storage is nearly full, and the rest is kept for the calls that were accepted.",
            "Nothing was stored. Send the same request again later, or have an operator give NATS more storage.",
            Retry::SameId,
        ))
    }

    /// Deadlines compare the clocks of routers and workers, and NATS's is the one that all of them can read.
    pub fn check_clock(&self) -> Result<(), Error> {
        let skew = *self.seen.clock_skew.lock();
        if skew > MOST_SKEW { Err(Error::ClockSkew(skew.as_secs())) } else { Ok(()) }
    }

    /// For a router's start.
    pub fn warn_unless_durable(&self) {
        match self.monitor.durability() {
            Durability::Synced => {}
            _ if self.allows_unsynced => {}
            Durability::Unsynced(server) => tracing::warn!(
                "irreversible work is refused, since NATS at {server} lacks `sync_interval: always`. Set it, or add --allow-unsynced-nats"
            ),
            Durability::Unanswered => {
                tracing::warn!("irreversible work is refused until an address of --nats-monitor answers")
            }
            Durability::Unknown => tracing::warn!(
                "cannot tell whether NATS has `sync_interval: always`, without which a power failure can lose calls and repeat irreversible work. Set --nats-monitor to have that checked"
            ),
        }
    }

    /// Changes whenever NATS may have other data than before, so that a position in a stream can no longer be trusted.
    pub fn epoch(&self) -> u64 {
        self.context.client().statistics().connects.load(Relaxed) + self.seen.replacements.load(Relaxed)
    }

    /// Takes a reading, and then keeps taking them for as long as the store is in use.
    pub(crate) async fn start(self: &Arc<Self>) -> Result<(), Error> {
        self.read().await?;
        let mut wakeups = self.room.reserve.stream.listen(layout::RESERVE_WAKE.into()).await;
        let weak = Arc::downgrade(self);
        tokio::spawn(Self::follow_monitor(weak.clone()));
        tokio::spawn(async move {
            loop {
                let _ = timeout(PAUSE, wakeups.message()).await;
                let Some(health) = weak.upgrade() else { return };
                if let Err(error) = health.read().await {
                    tracing::debug!("cannot read the state of NATS: {error}");
                }
            }
        });
        Ok(())
    }

    async fn follow_monitor(weak: Weak<Self>) {
        loop {
            sleep(PAUSE).await;
            let Some(health) = weak.upgrade() else { return };
            health.monitor.ask().await;
        }
    }

    async fn read(&self) -> Result<(), Error> {
        let (mut reserve, reports) = self.reports().await?;
        self.note_clock(reports.iter().map(Report::clock_skew).fold(reserve.clock_skew(), Duration::min));
        self.note_creation(reports.iter().map(|report| report.created).collect());

        let stored = reports.iter().map(|report| report.state.bytes).sum();
        let mut quotas = self.monitor.quotas();
        // Streams with sizes of their own have their room reserved.
        if quotas.is_empty() && reserve.config.num_replicas > 1 && reserve.quota().is_none() {
            quotas.extend(self.cluster_quota(stored).await);
        }
        quotas.extend(reports.iter().filter_map(Report::quota));
        quotas.extend(self.account_quota(reserve.config.num_replicas).await);
        self.room.update(Reserve::threshold(&reserve), &quotas);

        let lacking: Vec<_> =
            self.parts.iter().filter(|part| Reserve::lacks(&reserve, **part, stored)).collect();
        if !lacking.is_empty() && self.seen.next_refill.lock().is_none_or(|due| Instant::now() >= due) {
            self.refill(lacking, stored).await;
            reserve = self.room.reserve.report().await?.unwrap_or(reserve);
            self.room.update(Reserve::threshold(&reserve), &quotas);
        }
        Ok(())
    }

    /// Of the reserve, and of the streams that calls fill.
    async fn reports(&self) -> Result<(Report, Vec<Report>), Error> {
        let others = try_join_all(self.streams.iter().map(|stream| stream.report(None)));
        let (reserve, others) = tokio::try_join!(self.room.reserve.report(), others)?;
        match reserve.zip(others.into_iter().collect()) {
            Some(reports) => Ok(reports),
            None => {
                self.setup.create_missing().await.map_err(Error::unavailable)?;
                Err(Error::unavailable("a stream was missing"))
            }
        }
    }

    async fn refill(&self, parts: Vec<&Part>, stored: u64) {
        let started = Instant::now();
        for part in parts {
            if let Err(error) = self.room.reserve.fill(*part, stored).await {
                tracing::debug!("cannot fill the reserve: {error}");
                let pause = REFILL_PAUSE.max(started.elapsed() * IDLE_PER_REFILL).min(30 * REFILL_PAUSE);
                *self.seen.next_refill.lock() = Some(Instant::now() + pause);
                return;
            }
        }
    }

    async fn cluster_quota(&self, stored: u64) -> Option<Quota> {
        let known = *self.seen.capacity.lock();
        let capacity = match known.filter(|known| !known.is_stale(self.room.check(Need::New).is_err())) {
            Some(known) => known,
            None => {
                let mut measured = Capacity::measure(&self.context, stored).await;
                measured.limit = measured.limit.or(known.and_then(|known| known.limit));
                *self.seen.capacity.lock().insert(measured)
            }
        };
        Some(Quota { used: stored, limit: capacity.limit? })
    }

    /// In a cluster this has no answer during an election, which must not hold up the rest of a reading.
    async fn account_quota(&self, replicas: u64) -> Option<Quota> {
        let account = self.context.query_account();
        let tier = tier(&timeout(PAUSE, account).await.ok()?.ok()?, replicas);
        Some(Quota { used: tier.storage, limit: tier.limits.max_storage?.unsigned_abs() })
    }

    fn note_clock(&self, skew: Duration) {
        let before = std::mem::replace(&mut *self.seen.clock_skew.lock(), skew);
        if skew > NOTABLE_SKEW && before <= NOTABLE_SKEW {
            tracing::warn!("{}", Error::ClockSkew(skew.as_secs()));
        }
    }

    fn note_creation(&self, created: Vec<Timestamp>) {
        let mut known = self.seen.created.lock();
        if *known != created && !known.is_empty() {
            self.seen.replacements.fetch_add(1, Relaxed);
        }
        *known = created;
    }

    fn check_durability(&self) -> Result<(), Problem> {
        let fix = "Nothing was stored. Have an operator set `sync_interval: always` in NATS, or accept the risk with \
                   --allow-unsynced-nats.";
        match self.monitor.durability() {
            Durability::Synced | Durability::Unknown => Ok(()),
            Durability::Unsynced(_) => Err(Problem::new(
                Code::CAPABILITY_DENIED,
                "Irreversible work is refused: NATS does not sync its writes, so after a power failure the work \
                 could be done twice.",
                fix,
                Retry::SameId,
            )),
            Durability::Unanswered => Err(Problem::new(
                Code::OVERLOADED,
                "Irreversible work is refused until NATS's monitoring port says that NATS syncs its writes.",
                "Nothing was stored. Send the same request again later, or have an operator check --nats-monitor.",
                Retry::SameId,
            )),
        }
    }

    /// Whether a worker, or else a router, has the room and the clock to do its work.
    pub(crate) fn check(&self, is_worker: bool) -> Result<(), Error> {
        self.check_clock()?;
        self.room.check(if is_worker { Need::Progress } else { Need::New })
    }
}
