//! Follows the state of NATS that no single request shows: its free storage, its clock, whether it syncs its writes,
//! and whether its streams are still the ones that this process started with.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_nats::connection::State;
use async_trait::async_trait;
use futures::future::try_join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use skillet_skill::{Code, Effects, Name, Problem, Retry};
use tokio::time::{Instant, sleep, timeout};

use super::{
    budget::StorageBudget,
    bus::NatsBus,
    capacity::Capacity,
    log::NatsLog,
    monitor::{Durability, Monitor},
    raw_stream::{Quota, StreamInfo},
    reserve::{Part, Reserve},
    setup::{Setup, tier},
};
use crate::{
    Error, Health, Result,
    backend::Log,
    layout::{self, Priority},
    stream::Wakeups,
};

const PAUSE: Duration = Duration::from_secs(1);
/// A reserve that does not fit is tried again after this pause, or after `IDLE_PER_REFILL` times as long as the
/// attempt took.
const REFILL_PAUSE: Duration = Duration::from_secs(2);
const IDLE_PER_REFILL: u32 = 20;
const NOTABLE_SKEW: Duration = Duration::from_secs(2);
const MAX_SKEW: Duration = Duration::from_secs(60);
/// What a call stores beside its arguments, in its record and its job.
const CALL_OVERHEAD_BYTES: u64 = 4096;

pub(super) struct NatsHealth {
    pub setup: Setup,
    pub budget: Arc<StorageBudget>,
    pub monitor: Monitor,
    /// The logs that calls fill: the ledger, the jobs and the outputs.
    pub call_logs: [Arc<NatsLog>; 3],
    pub seen: Readings,
}

#[derive(Default)]
pub(super) struct Readings {
    clock_skew: Mutex<Duration>,
    /// When each of the logs that calls fill was created.
    created: Mutex<Vec<Timestamp>>,
    /// How often those creation times have changed.
    replacements: AtomicU64,
    next_refill: Mutex<Option<Instant>>,
    capacity: Mutex<Capacity>,
}

#[async_trait]
impl Health for NatsHealth {
    fn admit(&self, argument_bytes: usize, effects: Effects) -> Result<(), Problem> {
        self.check_clock()?;
        if effects == Effects::Irreversible && !self.setup.options.allows_unsynced {
            self.check_durability()?;
        }
        if self.budget.admit(argument_bytes as u64 + CALL_OVERHEAD_BYTES) {
            return Ok(());
        }
        Err(Problem::new(
            Code::OVERLOADED,
            "NATS's storage is nearly full, and the rest is kept for the calls that were accepted.",
            "Nothing was stored. Send the same request again later, or have an operator give NATS more storage.",
            Retry::SameId,
        ))
    }

    fn check_clock(&self) -> Result<()> {
        let skew = *self.seen.clock_skew.lock();
        if skew > MAX_SKEW { Err(Error::ClockSkew(skew.as_secs())) } else { Ok(()) }
    }

    fn warn_unless_durable(&self) {
        match self.monitor.durability() {
            Durability::Synced => {}
            _ if self.setup.options.allows_unsynced => {}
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

    fn epoch(&self) -> u64 {
        self.setup.context.client().statistics().connects.load(Relaxed) + self.seen.replacements.load(Relaxed)
    }

    async fn probe(&self, pool: Option<&Name>) -> Result<()> {
        if self.setup.context.client().connection_state() != State::Connected {
            return Err(Error::unavailable("not connected"));
        }
        self.check_clock()?;
        self.budget.check(if pool.is_some() { Priority::Progress } else { Priority::New })?;
        let [ledger, jobs, _] = &self.call_logs;
        let name = pool.map_or(layout::SWEEPER_CONSUMER.into(), layout::pool_consumer);
        let consumer = if pool.is_some() { jobs } else { ledger }.backlog(&name);
        tokio::try_join!(ledger.at(1), jobs.at(1), consumer)?;
        try_join_all(self.call_logs.iter().map(|log| log.probe_writes())).await.map(drop)
    }
}

impl NatsHealth {
    /// Takes a reading, and then keeps taking them for as long as the store is in use.
    pub async fn start(self: &Arc<Self>) -> Result<()> {
        self.read().await?;
        let bus = NatsBus(self.setup.context.client());
        let mut wakeups = Wakeups::on(&bus, layout::RESERVE_WAKE.into()).await;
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

    async fn read(&self) -> Result<()> {
        let (mut reserve, infos) = self.infos().await?;
        self.note_clock(infos.iter().map(StreamInfo::clock_skew).fold(reserve.clock_skew(), Duration::min));
        self.note_creation(infos.iter().map(|info| info.created).collect());

        let stored = infos.iter().map(|info| info.state.bytes).sum();
        let mut quotas = self.monitor.quotas();
        // Streams with sizes of their own have their storage reserved.
        if quotas.is_empty() && reserve.config.num_replicas > 1 && reserve.quota().is_none() {
            quotas.extend(self.cluster_quota(stored).await);
        }
        quotas.extend(self.account_quota(reserve.config.num_replicas).await);
        // The reserve counts towards the quotas so far, and towards no other stream's own.
        quotas.iter_mut().for_each(|quota| quota.padding = Reserve::bytes_for_results(&reserve));
        quotas.extend(infos.iter().filter_map(StreamInfo::quota));
        self.budget.update(Reserve::threshold(&reserve), &quotas);

        // A worker needs only the part for endings, and many workers refilling the other part would keep NATS full.
        let mut lacking = vec![Part::Endings];
        lacking.extend((!self.setup.options.is_worker).then_some(Part::Results));
        lacking.retain(|part| Reserve::lacks(&reserve, *part, stored));
        if !lacking.is_empty() && self.seen.next_refill.lock().is_none_or(|due| Instant::now() >= due) {
            self.refill(lacking, stored).await;
            reserve = self.budget.reserve.info().await?.unwrap_or(reserve);
            self.budget.update(Reserve::threshold(&reserve), &quotas);
        }
        Ok(())
    }

    /// Describes the reserve, and the streams that calls fill.
    async fn infos(&self) -> Result<(StreamInfo, Vec<StreamInfo>)> {
        let others = try_join_all(self.call_logs.iter().map(|log| log.stream.info(None)));
        let (reserve, others) = tokio::try_join!(self.budget.reserve.info(), others)?;
        let infos = reserve.zip(others.into_iter().collect());
        if infos.is_none() {
            self.setup.create_missing().await.map_err(Error::unavailable)?;
        }
        infos.ok_or_else(|| Error::unavailable("a stream was missing"))
    }

    async fn refill(&self, parts: Vec<Part>, stored: u64) {
        let started = Instant::now();
        for part in parts {
            if let Err(error) = self.budget.reserve.fill(part, stored).await {
                tracing::debug!("cannot fill the reserve: {error}");
                let pause = REFILL_PAUSE.max(started.elapsed() * IDLE_PER_REFILL).min(30 * REFILL_PAUSE);
                *self.seen.next_refill.lock() = Some(Instant::now() + pause);
                return;
            }
        }
    }

    async fn cluster_quota(&self, stored: u64) -> Option<Quota> {
        let known = *self.seen.capacity.lock();
        let is_short_of_storage = self.budget.check(Priority::New).is_err();
        let capacity = known.refreshed(&self.setup.context, stored, is_short_of_storage).await;
        *self.seen.capacity.lock() = capacity;
        Some(Quota::new(stored, capacity.limit?))
    }

    /// A cluster does not answer this during an election, which must not delay the rest of a reading.
    async fn account_quota(&self, replicas: u64) -> Option<Quota> {
        let account = self.setup.context.query_account();
        let tier = tier(&timeout(PAUSE, account).await.ok()?.ok()?, replicas);
        Some(Quota::new(tier.storage, tier.limits.max_storage?.unsigned_abs()))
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
        let (code, message, fix) = match self.monitor.durability() {
            Durability::Synced | Durability::Unknown => return Ok(()),
            Durability::Unsynced(_) => (
                Code::CAPABILITY_DENIED,
                "Irreversible work is refused: NATS does not sync its writes, so after a power failure the work \
                 could be done twice.",
                "Nothing was stored. Have an operator set `sync_interval: always` in NATS, or accept the risk with \
                 --allow-unsynced-nats.",
            ),
            Durability::Unanswered => (
                Code::OVERLOADED,
                "Irreversible work is refused until NATS's monitoring port says that NATS syncs its writes.",
                "Nothing was stored. Send the same request again later, or have an operator check --nats-monitor.",
            ),
        };
        Err(Problem::new(code, message, fix, Retry::SameId))
    }
}
