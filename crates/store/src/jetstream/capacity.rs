//! Measures a cluster's storage limit, where its monitoring ports cannot be asked.
//!
//! A cluster that reaches `max_file_store` loses its quorum, and then nothing can be removed from it either, so the
//! limit must be known beforehand. No request tells it to a client. But when a cluster cannot place a stream, it says
//! whether any node lacked the storage. Asking for more replicas than there are nodes gives that answer for any size,
//! and creates nothing.

use std::time::Duration;

use async_nats::jetstream::{Context, ErrorCode, context::CreateStreamErrorKind, stream::Config};
use tokio::time::Instant;

use crate::layout;

const MAX_REPLICAS: usize = 5;
/// The range of the binary search, as exponents of two. Eleven halvings find a size to within 2%.
const SIZES: (f64, f64) = (16.0, 56.0);
const HALVINGS: usize = 11;
/// NATS logs a warning for each node that lacks the storage, so a measurement is kept for a long time.
const LIFETIME: Duration = Duration::from_secs(600);
const SHORT_LIFETIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default)]
pub(super) struct Capacity {
    /// The most that the streams which calls fill can hold on the fullest node. `None` if the cluster did not tell.
    pub limit: Option<u64>,
    measured: Option<Instant>,
    /// Whether asking again soon may give an answer.
    is_worth_repeating: bool,
}

enum Unknown {
    /// The cluster has no leader, or a node has not yet reported its storage.
    NotYet,
    /// The cluster has five nodes or more, or the account's own limits came first.
    Never,
}

impl Capacity {
    /// Measures again if this measurement is stale. `stored` is the number of bytes that the streams of calls hold now.
    pub async fn refreshed(self, context: &Context, stored: u64, is_short_of_storage: bool) -> Self {
        let lifetime = if is_short_of_storage || self.is_worth_repeating { SHORT_LIFETIME } else { LIFETIME };
        if self.measured.is_some_and(|at| at.elapsed() <= lifetime) {
            return self;
        }
        let free = free(context).await;
        let is_worth_repeating = matches!(free, Err(Unknown::NotYet));
        let limit = free.ok().map(|free| stored + free).or(self.limit);
        Self { limit, measured: Some(Instant::now()), is_worth_repeating }
    }
}

async fn free(context: &Context) -> Result<u64, Unknown> {
    let (mut fitting, mut too_large) = SIZES;
    for _ in 0..HALVINGS {
        let size = f64::midpoint(fitting, too_large);
        *if fits(context, size.exp2() as i64).await? { &mut fitting } else { &mut too_large } = size;
    }
    if fitting > SIZES.0 { Ok(fitting.exp2() as u64) } else { Err(Unknown::NotYet) }
}

/// Whether every node has this much free.
async fn fits(context: &Context, max_bytes: i64) -> Result<bool, Unknown> {
    let config = Config { max_bytes, ..layout::stream(layout::CAPACITY, MAX_REPLICAS) };
    let Err(refusal) = context.create_stream(&config).await else {
        let _ = context.delete_stream(&config.name).await;
        return Err(Unknown::Never);
    };
    let CreateStreamErrorKind::JetStream(error) = refusal.kind() else { return Err(Unknown::NotYet) };
    match error.error_code() {
        ErrorCode::CLUSTER_NO_PEERS => Ok(!error.to_string().contains("insufficient storage")),
        ErrorCode::CLUSTER_NOT_AVAILABLE => Err(Unknown::NotYet),
        _ => Err(Unknown::Never),
    }
}
