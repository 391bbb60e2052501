//! Starts the call service and a worker over a folder.

use std::{sync::Arc, time::Duration};

use skillet_engine::InvocationId;
use skillet_router::{ANONYMOUS, CallOptions, Caller, Calls};
use skillet_worker::{BreakerOptions, Capabilities, Worker};
use tokio_util::sync::CancellationToken;

use super::folder::Folder;

const SKILL_CACHE_BYTES: u64 = 512 << 20;
const LEASE_DELAY: Duration = Duration::from_millis(100);

/// The call service and its worker run until the process ends.
pub struct Platform {
    pub calls: Arc<Calls>,
    /// The only caller, who may do everything.
    pub caller: Arc<Caller>,
}

impl Platform {
    pub async fn start(folder: Arc<Folder>, capabilities: Capabilities) -> anyhow::Result<Self> {
        let never = CancellationToken::new();
        let store = folder.store.clone();
        let options = skillet_worker::Options {
            pool: folder.pool.clone(),
            standalone: true,
            // There are no other callers to protect, so no skill is limited and no circuit breaker opens.
            skill_concurrency: u32::MAX,
            breaker: BreakerOptions { failures: u32::MAX, pause: Duration::ZERO },
            skill_cache_bytes: SKILL_CACHE_BYTES,
            drain_timeout: Duration::ZERO,
            queue_only: true,
            fast_path_timeout: Duration::ZERO,
            lease_delay: LEASE_DELAY,
            allow_faults: false,
        };
        tokio::spawn(Worker::new(store.clone(), capabilities, options).await?.run(never.clone()));
        let calls = Calls::start(store, folder, CallOptions::standalone(), never).await?;
        Ok(Self { calls, caller: Caller::unrestricted(ANONYMOUS).into() })
    }

    pub fn call_id(&self, request_id: &str) -> InvocationId {
        InvocationId::of(&self.caller.name, request_id)
    }
}
