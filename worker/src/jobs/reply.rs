//! What a worker tells the queue about a delivery.

use std::time::Duration;

use skillet_engine::{Phase, Record};

/// How long a job stays away after this worker has failed to handle it.
pub(super) const BACKOFF: Duration = Duration::from_secs(1);

pub(super) enum QueueReply {
    Acknowledge,
    /// Has the job delivered again after this delay.
    HandBack(Duration),
    /// Says nothing, because another delivery of the message holds the claim.
    Silent,
}

impl QueueReply {
    /// The reply once this delivery no longer holds the claim. Acknowledgements are not fenced, so one is sent only if
    /// the call no longer needs its job.
    pub fn without_claim(record: Option<&Record>) -> Self {
        if record.is_some_and(Record::needs_a_job) { Self::Silent } else { Self::Acknowledge }
    }

    /// The reply after this delivery's last write. A call that the write left queued comes back after `delay`.
    pub fn after_write(record: Option<&Record>, delay: Duration) -> Self {
        match record {
            Some(Record { phase: Phase::Queued, .. }) => Self::HandBack(delay),
            _ => Self::without_claim(record),
        }
    }
}
