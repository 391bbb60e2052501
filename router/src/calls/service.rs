//! The settings and state of the call service, and the steps that its operations share: the read check, dispatching and waiting.

use std::{sync::Arc, time::Duration};

use skillet_engine::{Call, InvocationId, Phase, Record};
use skillet_skill::{Code, Name, Problem, Retry};
use skillet_store::{
    DEFAULT_ACK_WAIT, Entry, Error, FaultKind, Keyring, ResultInbox, ResultWaiter, Store, retry_at_startup,
};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{
    admission::{Admission, SingleFlight, restore_pools},
    approval::concerns_approver,
    fast_path::{FastPathBatcher, FastPathLimits},
    file_limits::{FileLimits, Transfers},
    request::SkillSource,
    standalone::Standalone,
    sweeper::Sweeper,
    webhook::Webhook,
};
use crate::{access::Caller, load_shedder::LoadShedder};

const MAX_CONCURRENT_ACCEPTS: usize = 256;
/// A call that waits for a key keeps its place among those, so only a few may wait at a time.
const MAX_WAITING_FOR_KEYS: usize = 32;

#[derive(Clone)]
pub struct CallOptions {
    /// The most calls, waiting or running, that one pool may hold.
    pub max_queued: u64,
    /// How long a worker may be silent before its job goes to another.
    pub ack_wait: Duration,
    /// The default and the longest deadline of a call.
    pub call_deadline: Duration,
    /// How long a finished call is kept for replay.
    pub retention: Duration,
    pub retention_with_effects: Duration,
    /// Announces each ticket, and each confirmation that is asked of an operator.
    pub webhook: Option<Arc<Webhook>>,
    /// Encrypts end users' tokens. If it is empty, a call that needs a credential is refused.
    pub keyring: Keyring,
    /// Pools whose queues are set up before a skill names them.
    pub pools: Vec<Name>,
    /// Whether faults can be injected, and are applied.
    pub allow_faults: bool,
    pub fast_path: FastPathLimits,
    pub files: FileLimits,
    /// Whether the service runs in a command with no server. Nobody could resolve a ticket there, so the call fails
    /// instead; and only the latest calls without effects are kept, because the store is memory.
    pub standalone: bool,
}

impl CallOptions {
    /// The settings for a command with no server. Its calls are kept for as long as the process lives.
    pub fn standalone() -> Self {
        const DAY: Duration = Duration::from_secs(24 * 3600);
        Self {
            max_queued: 10_000,
            ack_wait: DEFAULT_ACK_WAIT,
            call_deadline: DAY,
            retention: 3650 * DAY,
            retention_with_effects: 3650 * DAY,
            webhook: None,
            keyring: Keyring::default(),
            pools: Vec::new(),
            allow_faults: false,
            // No run counts as quick, since the fast path only saves writes to a disk.
            fast_path: FastPathLimits { max_run: Duration::ZERO, timeout: Duration::ZERO },
            files: FileLimits::default(),
            standalone: true,
        }
    }
}

/// Making a call is in `accept.rs`, and what can be done with an accepted call is in `control.rs`.
pub struct Calls {
    pub(super) store: Store,
    pub(super) skills: Arc<dyn SkillSource>,
    pub(super) options: CallOptions,
    pub(super) inbox: ResultInbox,
    pub(super) shedder: LoadShedder,
    pub(super) in_flight: SingleFlight,
    pub(super) admission: Admission,
    pub(super) fast_path: Arc<FastPathBatcher>,
    /// One permit for each core, for parsing large arguments.
    pub(super) large_arguments: Semaphore,
    /// One permit for each call that may wait for the holder of its business key.
    pub(super) key_waits: Semaphore,
    pub(super) transfers: Transfers,
    pub(super) standalone: Option<Standalone>,
    stop: CancellationToken,
}

impl Calls {
    /// Starts the service and its background tasks. At `stop` those tasks end, and so does every caller's wait.
    pub async fn start(
        store: Store,
        skills: Arc<dyn SkillSource>,
        options: CallOptions,
        stop: CancellationToken,
    ) -> Result<Arc<Self>, Error> {
        for pool in &options.pools {
            retry_at_startup(|| store.queue.set_up_pool(pool, options.ack_wait)).await?;
        }
        let inbox = retry_at_startup(|| store.ledger.open_inbox()).await?;
        let sweeper = Sweeper { store: store.clone(), webhook: options.webhook.clone() };
        tokio::spawn(stop.clone().run_until_cancelled_owned(sweeper.run()));
        tokio::spawn(stop.clone().run_until_cancelled_owned(store.files.clone().remove_expired()));
        let pools = restore_pools(store.clone(), options.pools.clone(), options.ack_wait);
        tokio::spawn(stop.clone().run_until_cancelled_owned(pools));
        if options.allow_faults {
            let faults = store.injections.clone().follow(store.health.clone());
            tokio::spawn(stop.clone().run_until_cancelled_owned(faults));
        }
        Ok(Arc::new(Self {
            shedder: LoadShedder::new(MAX_CONCURRENT_ACCEPTS),
            in_flight: SingleFlight::default(),
            admission: Admission::new(store.queue.clone(), options.max_queued, options.ack_wait),
            fast_path: FastPathBatcher::new(store.clone(), options.fast_path).into(),
            large_arguments: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
            key_waits: Semaphore::new(MAX_WAITING_FOR_KEYS),
            transfers: Transfers::default(),
            standalone: options.standalone.then(|| Standalone::new(store.clone())),
            store,
            skills,
            options,
            inbox,
            stop,
        }))
    }

    /// Reads a call that the caller may read.
    pub(super) async fn find(&self, caller: &Caller, id: &InvocationId) -> Result<Entry, Problem> {
        // A call on the fast path is not stored yet.
        let _ = timeout(2 * self.fast_path.timeout(), self.in_flight.wait_for(id)).await;
        let entry = self.store.ledger.get(id).await?.ok_or_else(call_not_found)?;
        self.check_reader(caller, &entry.record).map(|()| entry)
    }

    /// A call's owner is told that the call exists even if the owner may no longer read it. Otherwise the owner might
    /// take the call for lost, and make another.
    pub(super) fn check_reader(&self, caller: &Caller, record: &Record) -> Result<(), Problem> {
        let Call { caller: owner, subject, pin, .. } = &*record.call;
        let is_concerned =
            caller.may_read_calls_of(owner, subject.as_deref()) || concerns_approver(caller, record);
        match is_concerned && self.skills.allows(caller, &pin.name) {
            true => Ok(()),
            false if caller.is(owner, subject.as_deref()) => {
                Err(caller.denied("read this call", "It was accepted, but its skill is no longer allowed."))
            }
            false => Err(call_not_found()),
        }
    }

    /// Publishes the job of a queued call. A failure is only logged, because the sweeper queues any missing job.
    pub(super) async fn dispatch(&self, entry: &Entry) {
        let record = &entry.record;
        if record.phase != Phase::Queued {
            return;
        }
        let queue = &self.store.queue;
        let faults = [FaultKind::DropJob, FaultKind::CorruptJob, FaultKind::DuplicateJob];
        let sent = match self.store.injections.apply(&faults, record, &record.call.pin.name) {
            None => queue.publish(entry).await,
            Some(fault) if fault.kind == FaultKind::DropJob => Ok(()),
            Some(fault) if fault.kind == FaultKind::CorruptJob => {
                queue.publish_garbled(record, &fault.id).await
            }
            Some(_) => queue.publish(entry).await.and(queue.publish_a_copy(entry).await),
        };
        if let Err(error) = sent {
            tracing::warn!(invocation = %record.call.id, "leaving the job to the sweeper: {error}");
        }
    }

    /// Returns the call once it has finished or asks for a new confirmation. When the time is up or the service stops,
    /// it returns the call as it stands.
    pub(super) async fn wait(
        &self,
        mut record: Record,
        waiter: Option<ResultWaiter>,
        until: Instant,
    ) -> Record {
        let asked = |record: &Record| record.open_confirmation().map(|request| request.number);
        let already_asked = asked(&record);
        let is_done = |record: &Record| match self.standalone {
            Some(_) => Standalone::has_nothing_to_wait_for(record),
            None => record.outcome().is_some() || asked(record) > already_asked,
        };
        if Instant::now() < until {
            let follow = self.store.ledger.follow(&mut record, waiter, is_done);
            let _ = timeout_at(until, self.stop.run_until_cancelled(follow)).await;
        }
        match &self.standalone {
            Some(standalone) => Box::pin(standalone.fail_open_ticket(record)).await,
            None => record,
        }
    }
}

pub(crate) fn call_not_found() -> Problem {
    Problem::new(
        Code::INVOCATION_NOT_FOUND,
        "This caller has no stored call with this id. It is another caller's or another subject's, its retention has run out, or it was never accepted.",
        "Check the id, the token and the subject. Repeat only a request of your own that has just gone unanswered, with the same request_id.",
        Retry::SameId,
    )
}
