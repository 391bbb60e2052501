//! The HTTP server that the drill's skills call. It takes no key as a reason to skip a payment, so it counts every one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::Ipv4Addr,
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    extract::{Path, State},
    routing::any,
};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::oneshot, time::sleep};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};

pub(super) const SLOW: Duration = Duration::from_secs(1);
/// So that a fault finds calls in the middle of their work.
const USUAL: Duration = Duration::from_millis(10);

pub(crate) struct Witness {
    /// One for each worker, which tells them apart.
    pub(super) urls: Vec<String>,
    shared: Arc<Mutex<Shared>>,
    _servers: Vec<AbortOnDropHandle<std::io::Result<()>>>,
}

#[derive(Default)]
struct Shared {
    /// By invocation.
    payments: BTreeMap<String, u32>,
    /// Of the skill that gets new ones, by idempotency key.
    versions: HashMap<String, BTreeSet<String>>,
    /// By worker.
    holds: HashMap<usize, oneshot::Sender<DropGuard>>,
}

impl Witness {
    pub(super) async fn start(workers: usize) -> std::io::Result<Self> {
        let (shared, mut urls, mut servers) = (Arc::default(), Vec::new(), Vec::new());
        for worker in 0..workers {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            urls.push(format!("http://{}", listener.local_addr()?));
            let routes = Router::new()
                .route("/{errand}/{version}/{key}", any(answer))
                .with_state((Arc::clone(&shared), worker));
            servers.push(AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future())));
        }
        Ok(Self { urls, shared, _servers: servers })
    }

    /// Returns at the worker's next payment, which is not answered until the guard is dropped.
    pub async fn hold_payment(&self, worker: usize) -> Option<DropGuard> {
        let (hold, held) = oneshot::channel();
        self.shared.lock().holds.insert(worker, hold);
        held.await.ok()
    }

    /// Empty unless the call was to that skill itself.
    pub fn versions(&self, invocation: &str) -> Vec<String> {
        self.shared.lock().versions.get(invocation).into_iter().flatten().cloned().collect()
    }

    pub fn payments(&self) -> BTreeMap<String, u32> {
        self.shared.lock().payments.clone()
    }
}

async fn answer(
    State((shared, worker)): State<(Arc<Mutex<Shared>>, usize)>,
    Path((errand, version, key)): Path<(String, String, String)>,
) {
    if errand == "read" {
        shared.lock().versions.entry(key).or_default().insert(version);
    } else if errand == "pay" {
        // A step's key is its call's id, a dot and more.
        *shared.lock().payments.entry(key.split('.').next().unwrap_or_default().into()).or_default() += 1;
        let hold = shared.lock().holds.remove(&worker);
        if let Some(hold) = hold {
            let released = CancellationToken::new();
            drop(hold.send(released.clone().drop_guard()));
            released.cancelled().await;
        }
    } else if errand == "stall" {
        std::future::pending::<()>().await;
    }
    sleep(if errand == "slow" { SLOW } else { USUAL }).await;
}
