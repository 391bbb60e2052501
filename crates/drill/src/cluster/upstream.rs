//! The mock HTTP server that the drill's skills call. It does not deduplicate by idempotency key, so it counts a
//! repeated payment twice.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::Ipv4Addr,
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    extract::{Path, RawQuery, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::{any, get, post},
};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::oneshot, task::JoinSet, time::sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

pub(super) const SLOW_DELAY: Duration = Duration::from_secs(1);
/// Every response is delayed a little, so that a fault hits calls in the middle of their work.
const DEFAULT_DELAY: Duration = Duration::from_millis(10);

pub(crate) struct Upstream {
    /// One URL for each worker, which shows the worker that sent a request.
    pub(super) urls: Vec<String>,
    observed: Arc<Mutex<Observed>>,
    _servers: JoinSet<std::io::Result<()>>,
}

#[derive(Default)]
struct Observed {
    /// The number of payments, by invocation id.
    payments: BTreeMap<String, u32>,
    /// The number of refunds, by order.
    refunds: BTreeMap<String, u32>,
    /// Whether the refund with each idempotency key was made. A key that was reported as not made is refused from then
    /// on, so that the report stays true even if a frozen worker sends its request late.
    refund_keys: HashMap<Option<String>, bool>,
    /// The versions of the released skill that sent a request, by idempotency key.
    versions: HashMap<String, BTreeSet<String>>,
    /// Whoever waits for a worker's next payment, by the worker's number.
    holds: HashMap<usize, oneshot::Sender<DropGuard>>,
}

impl Upstream {
    pub(super) async fn start(workers: usize) -> std::io::Result<Self> {
        let observed = Arc::default();
        let mut urls = Vec::new();
        let mut servers = JoinSet::new();
        for worker in 0..workers {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            urls.push(format!("http://{}", listener.local_addr()?));
            let routes = Router::new()
                .route("/{task}/{version}/{key}", any(respond))
                .route("/refunds/{order}", post(refund))
                .route("/refunds", get(was_refunded));
            let routes = routes.with_state((Arc::clone(&observed), worker));
            servers.spawn(axum::serve(listener, routes).into_future());
        }
        Ok(Self { urls, observed, _servers: servers })
    }

    /// Returns at the worker's next payment, which is not answered until the guard is dropped.
    pub async fn hold_payment(&self, worker: usize) -> Option<DropGuard> {
        let (hold, held) = oneshot::channel();
        self.observed.lock().holds.insert(worker, hold);
        held.await.ok()
    }

    /// Returns the versions that ran for a call, which is empty unless the call named the released skill itself.
    pub fn versions(&self, invocation: &str) -> Vec<String> {
        self.observed.lock().versions.get(invocation).into_iter().flatten().cloned().collect()
    }

    pub fn payments(&self) -> BTreeMap<String, u32> {
        self.observed.lock().payments.clone()
    }

    pub fn refunds(&self) -> BTreeMap<String, u32> {
        self.observed.lock().refunds.clone()
    }
}

type Shared = State<(Arc<Mutex<Observed>>, usize)>;

async fn refund(
    State((observed, _)): Shared,
    Path(order): Path<String>,
    RawQuery(key): RawQuery,
) -> StatusCode {
    if !*observed.lock().refund_keys.entry(key).or_insert(true) {
        return StatusCode::GONE;
    }
    *observed.lock().refunds.entry(order).or_default() += 1;
    sleep(DEFAULT_DELAY).await;
    StatusCode::OK
}

async fn was_refunded(State((observed, _)): Shared, RawQuery(key): RawQuery) -> impl IntoResponse {
    let is_done = *observed.lock().refund_keys.entry(key).or_insert(false);
    let answer = if is_done { r#"{"done": true, "output": {}}"# } else { r#"{"done": false}"# };
    ([(CONTENT_TYPE, "application/json")], answer)
}

async fn respond(
    State((observed, worker)): Shared,
    Path((task, version, key)): Path<(String, String, String)>,
) {
    if task == "read" {
        observed.lock().versions.entry(key).or_default().insert(version);
    } else if task == "pay" {
        // A step's idempotency key starts with its call's id and a dot.
        *observed.lock().payments.entry(key.split('.').next().unwrap_or_default().into()).or_default() += 1;
        let hold = observed.lock().holds.remove(&worker);
        if let Some(hold) = hold {
            let released = CancellationToken::new();
            drop(hold.send(released.clone().drop_guard()));
            released.cancelled().await;
        }
    } else if task == "stall" {
        std::future::pending::<()>().await;
    }
    sleep(if task == "slow" { SLOW_DELAY } else { DEFAULT_DELAY }).await;
}
