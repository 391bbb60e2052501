//! The settings of the call service.

use std::{sync::Arc, time::Duration};

use skillet_skill::Name;
use skillet_store::DEFAULT_ACK_WAIT;

use super::webhook::Webhook;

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
    /// Announces each ticket.
    pub webhook: Option<Arc<Webhook>>,
    /// Pools whose queues are set up before a skill names them.
    pub pools: Vec<Name>,
    /// Whether faults can be injected, and are applied.
    pub allow_faults: bool,
    pub fast_path: FastPathLimits,
    /// Whether the service runs in a command with no server. Nobody could resolve a ticket there, so the call fails
    /// instead; and only the latest calls without effects are kept, because the store is memory.
    pub standalone: bool,
}

#[derive(Clone, Copy)]
pub struct FastPathLimits {
    /// A run counts as quick if it is shorter than this.
    pub max_run: Duration,
    /// How long a worker may take over one batch.
    pub timeout: Duration,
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
            pools: Vec::new(),
            allow_faults: false,
            // No run counts as quick, since the fast path only saves writes to a disk.
            fast_path: FastPathLimits { max_run: Duration::ZERO, timeout: Duration::ZERO },
            standalone: true,
        }
    }
}
