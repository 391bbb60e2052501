//! The streams and subjects. These names are a stored format.

use std::time::Duration;

use async_nats::jetstream::stream::{Config, RetentionPolicy, StorageType};
use skillet_skill::Name;

pub const REGISTRY: &str = "skillet.registry";
pub const PACKAGES: &str = "skillet.packages";
pub const OUTPUTS: &str = "skillet.outputs";
pub const FILES: &str = "skillet.files";
pub const LEDGER: &str = "skillet.ledger";
pub const JOBS: &str = "skillet.jobs";
pub const ROUTES: &str = "skillet.routes";
pub const FEEDBACK: &str = "skillet.feedback";
pub const WAITING: &str = "skillet.waiting";
pub const WORKERS: &str = "skillet.workers";
pub const DEAD: &str = "skillet.dead";
pub const FAULTS: &str = "skillet.faults";
pub const SESSIONS: &str = "skillet.sessions";
pub const ONCE: &str = "skillet.once";
pub const SETTINGS: &str = "skillet.settings";
pub const RESERVE: &str = "skillet.reserve";
/// This stream is never created. Requests to create it measure a cluster's storage.
pub const CAPACITY: &str = "skillet.capacity";

/// Every stream, in the order of creation, with its parts of the storage in an account that requires a size for each
/// stream. Some parts are left over for the streams of later versions.
pub const STREAMS: &[(&str, u64)] = &[
    (RESERVE, 1),
    (REGISTRY, 10),
    (PACKAGES, 150),
    (OUTPUTS, 150),
    (LEDGER, 350),
    (WAITING, 5),
    (JOBS, 80),
    (ROUTES, 40),
    (FEEDBACK, 10),
    (WORKERS, 2),
    (DEAD, 10),
    (FAULTS, 2),
    (SESSIONS, 2),
    (ONCE, 25),
    (SETTINGS, 2),
    (FILES, 150),
];
pub const ALL_PARTS: u64 = 1000;

/// Lets the sweeper skip a finished record without reading it. A record that leaves something to clean up lacks it.
pub const FINISHED_HEADER: &str = "Skillet-Finished";

/// Holds the call's summary, so that a listing need not read the record.
pub const SUMMARY_HEADER: &str = "Skillet-Call";

/// What a write is for. As storage fills, writes are refused in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Something that nobody has been promised: a new call, a package, a routing decision.
    New,
    /// The work and the result of an accepted call.
    Progress,
    /// A small write that stops something: a call's end with no output, a ticket, a change of what is live.
    Ending,
}

/// Every stream but the reserve, which holds only padding.
pub fn data_streams() -> impl Iterator<Item = &'static str> {
    STREAMS.iter().map(|(prefix, _)| *prefix).filter(|prefix| *prefix != RESERVE)
}

/// Returns a stream's parts, and how many parts the streams before it leave.
pub fn parts(prefix: &str) -> (u64, u64) {
    let before = STREAMS.iter().take_while(|(name, _)| *name != prefix).map(|(_, parts)| parts).sum::<u64>();
    let own = STREAMS.iter().find(|(name, _)| *name == prefix).map_or(1, |(_, parts)| *parts);
    (own, ALL_PARTS - before)
}

/// Whether the stream's oldest messages may make way for new ones.
pub fn may_drop_old(prefix: &str) -> bool {
    [ROUTES, DEAD, WORKERS].contains(&prefix)
}

/// The usual priority of a stream's writes.
pub fn priority(prefix: &str) -> Priority {
    match prefix {
        PACKAGES | ROUTES | FEEDBACK => Priority::New,
        LEDGER | JOBS | OUTPUTS | FILES | WORKERS | DEAD | SESSIONS => Priority::Progress,
        _ => Priority::Ending,
    }
}

/// The golden set's name among the skills under [`REGISTRY`]. No skill can have this name.
pub const GOLDEN: &str = "_golden";

const MAX_DEAD_LETTERS: i64 = 10_000;
const DEAD_LETTER_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);
const MAX_ROUTE_EVENTS: i64 = 500_000;
pub const WORKER_INFO_LIFETIME: Duration = Duration::from_secs(6);

/// Wake-ups are not stored and may be lost, so whoever waits for one also polls.
pub const REGISTRY_WAKE: &str = "skillet.wake.registry";
pub const FAULTS_WAKE: &str = "skillet.wake.faults";
pub const FEEDBACK_WAKE: &str = "skillet.wake.feedback";
pub const RESERVE_WAKE: &str = "skillet.wake.reserve";

/// Where a call's result is announced. `acceptance` is the name of a router's inbox, then the call's number there.
pub fn call_wake(acceptance: &str) -> String {
    let (inbox, number) = acceptance.split_at_checked(16).unwrap_or(("-", "-"));
    format!("skillet.wake.call.{inbox}.{number}")
}

/// The prefix of fast-path requests, which are not stored.
pub const FAST_PATH: &str = "skillet.offers";

/// The subject on which a fast-path request reaches one worker of the pool.
pub fn fast_path(pool: &Name) -> String {
    format!("{FAST_PATH}.{pool}")
}

/// The subject on which a package check reaches one worker of a pool, or with `None` of any pool.
pub fn package_checks(pool: Option<&Name>) -> String {
    pool.map_or("skillet.trials.any".into(), |pool| format!("skillet.trials.pool.{pool}"))
}

/// The queue group in which workers share fast-path requests and package checks.
pub const WORKER_GROUP: &str = "workers";

pub const SWEEPER_CONSUMER: &str = "sweeper";

pub fn pool_consumer(pool: &Name) -> String {
    format!("pool-{pool}")
}

pub fn pool_of(consumer: &str) -> Option<Name> {
    consumer.strip_prefix("pool-")?.parse().ok()
}

/// The stream of every subject under `prefix`, such as `SKILLET_JOBS`. Only decisions and dead letters are limited in
/// number. Elsewhere JetStream would meet a limit by dropping live calls or refusing their results.
pub fn stream(prefix: &str, replicas: usize) -> Config {
    let base = Config {
        name: prefix.replace('.', "_").to_uppercase(),
        subjects: vec![format!("{prefix}.>")],
        storage: StorageType::File,
        num_replicas: replicas,
        ..Config::default()
    };
    match prefix {
        REGISTRY | RESERVE | SETTINGS => base,
        JOBS => Config { retention: RetentionPolicy::WorkQueue, ..base },
        ROUTES => Config { max_messages: MAX_ROUTE_EVENTS, allow_message_ttl: true, ..base },
        DEAD => Config { max_messages: MAX_DEAD_LETTERS, max_age: DEAD_LETTER_LIFETIME, ..base },
        WORKERS => Config {
            max_messages_per_subject: 1,
            max_age: WORKER_INFO_LIFETIME,
            duplicate_window: WORKER_INFO_LIFETIME,
            ..base
        },
        _ => Config {
            max_messages_per_subject: 1,
            allow_message_ttl: true,
            allow_direct: [LEDGER, FILES].contains(&prefix),
            ..base
        },
    }
}
