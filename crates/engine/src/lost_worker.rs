//! A worker that lost its claim in the middle of verifiable work.
//!
//! A worker checks its lease just before each write, but it can freeze between the check and the write, and then send
//! the write whenever it wakes. So "not done" is believed only if that worker's attempt is known to have ended.

use jiff::Timestamp;

use crate::{Progress, Record, progress::LostWorker};

impl Record {
    /// The owner of a lost claim, whose attempt must be looked for before the call goes on.
    pub fn unchecked_worker(&self) -> Option<&str> {
        match &self.progress.lost_worker {
            Some(LostWorker::Unchecked(owner)) => Some(owner),
            Some(LostWorker::Frozen) | None => None,
        }
    }

    /// Notes what became of the attempt of [`Self::unchecked_worker`].
    pub fn with_worker_checked(mut self, has_ended: bool, now: Timestamp) -> Self {
        self.progress.lost_worker = (!has_ended).then_some(LostWorker::Frozen);
        if has_ended {
            // The attempt may have sent its write only a moment ago.
            self.not_before = self.progress.settle_again(now).or(self.not_before);
        }
        self
    }
}

impl Progress {
    /// Gives each verification its whole settling time from `now`, and returns when the first is due.
    fn settle_again(&mut self, now: Timestamp) -> Option<Timestamp> {
        for verification in self.verifications.values_mut() {
            let settled = now.checked_add(verification.after).unwrap_or(Timestamp::MAX);
            verification.due = verification.due.map(|due| due.max(settled));
        }
        self.verifications.values().filter_map(|verification| verification.due).min()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use skillet_skill::JsonText;

    use crate::{
        progress::{Marker, Verification},
        tests::{at, queued, signed},
        *,
    };

    #[test]
    fn the_settling_time_runs_from_when_the_lost_attempt_is_known_to_have_ended() {
        let claim = Claim { owner: "old".into(), delivery: Delivery { dispatch: 1, message: 1, count: 1 } };
        let mut paying = Record { phase: Phase::Running(claim), ..queued() };
        let verification = Verification {
            step: "pay".into(),
            skill: "status".parse().unwrap(),
            arguments: StepOutput::of(&JsonText::new(&true)),
            after: Duration::from_secs(30),
            due: None,
        };
        paying.progress.markers.insert("pay".into(), Marker::Open);
        paying.progress.verifications.insert("pay".into(), verification);
        let lost = paying.cancel(signed("ann", at(10))).unwrap();
        assert_eq!((lost.unchecked_worker(), lost.not_before), (Some("old"), Some(at(42))));

        let due = |checked_at| lost.clone().with_worker_checked(true, at(checked_at)).not_before;
        assert_eq!([11, 100].map(due), [Some(at(42)), Some(at(130))]);
        let frozen = lost.with_worker_checked(false, at(11));
        assert_eq!(frozen.unchecked_worker(), None);
        assert_eq!(serde_json::to_value(&frozen.progress).unwrap()["lost_worker"], "frozen");
    }
}
