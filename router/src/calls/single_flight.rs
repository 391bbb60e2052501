//! Holds duplicates back until the first request with their key is stored, so that a burst of them
//! takes one place in the queue. Between routers, the ledger's compare-and-set decides.

use std::collections::{HashMap, hash_map::Entry};

use parking_lot::Mutex;
use skillet_engine::InvocationId;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub(super) struct SingleFlight(Mutex<HashMap<InvocationId, CancellationToken>>);

/// Held by the first request with a key. Dropping it lets the duplicates go on.
pub(super) struct Leader<'a>(&'a SingleFlight, InvocationId);

impl SingleFlight {
    /// Returns `None` after waiting for another request with this key.
    pub async fn lead_or_wait(&self, id: &InvocationId) -> Option<Leader<'_>> {
        let done = match self.0.lock().entry(id.clone()) {
            Entry::Occupied(other) => other.get().clone(),
            Entry::Vacant(free) => {
                free.insert(CancellationToken::new());
                return Some(Leader(self, id.clone()));
            }
        };
        done.cancelled().await;
        None
    }

    /// Returns once any request in flight with this key has been stored or refused.
    pub async fn wait_for(&self, id: &InvocationId) {
        let done = self.0.lock().get(id).cloned();
        if let Some(done) = done {
            done.cancelled().await;
        }
    }
}

impl Drop for Leader<'_> {
    fn drop(&mut self) {
        if let Some(done) = self.0.0.lock().remove(&self.1) {
            done.cancel();
        }
    }
}
