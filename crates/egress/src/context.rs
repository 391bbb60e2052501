//! The description of one run, which decides what the run's requests may do.

use std::{collections::BTreeSet, sync::Arc};

use skillet_skill::{Effects, Grant, Lease, RunLimits};

use crate::{InjectedOutage, Mocks, RequestLog, WriteLog};

/// One run: a single attempt at a skill or at one of its steps.
pub struct RunContext<'a> {
    /// The arguments, as JSON text.
    pub arguments: &'a str,
    /// The same in every attempt. The key of each write is derived from it.
    pub idempotency_key: &'a str,
    pub attempt: u32,
    /// The end user for whom the call was made.
    pub subject: Option<&'a str>,
    pub limits: RunLimits,
    /// The grants that the skill's manifest asks for.
    pub needs: &'a BTreeSet<Grant>,
    pub effects: Effects,
    /// Set for a test case, where mocks replace the operator's grants and the network.
    pub mocks: Option<&'a Arc<Mocks>>,
    pub outage: Option<Arc<InjectedOutage>>,
    /// Set for irreversible work. Each request, and each change to a volume, waits until the lease is confirmed.
    pub lease: Option<Arc<dyn Lease>>,
    /// Set for idempotent work, which is retried without asking a person.
    pub write_log: Option<Arc<dyn WriteLog>>,
    /// Set for a guest whose doubt is verified by asking about `idempotency_key`. Its first write gets exactly that key,
    /// and a write under any other key is noted here before it is sent, because no such answer would cover it.
    pub other_keys: Option<Arc<dyn WriteLog>>,
    /// Set for a guest with effects. Under a lease, each write is stored there before it is sent.
    pub request_log: Option<Arc<dyn RequestLog>>,
    /// The step's path in its call.
    pub step: &'a str,
}
