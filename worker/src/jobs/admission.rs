//! Decides whether a call runs on this worker now, and gathers what the call runs with.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use skillet_engine::{Call, Pin, Record};
use skillet_skill::{Code, Problem, Retry, UserTokens};
use skillet_store::{FaultKind, Keyring};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    membership::Membership,
    packages::{LoadFailure, PackageCache, Wait},
};
use crate::{
    executors::LoadedPlan,
    limits::{JobSlot, SkillLimiter, SkillPermit},
    store::{WorkerStore, time_between},
};

/// How long a job stays away after this worker has failed to handle it.
pub(super) const BACKOFF: Duration = Duration::from_secs(1);

pub(crate) struct AdmissionControl {
    pub store: Arc<WorkerStore>,
    pub packages: PackageCache,
    pub membership: Membership,
    pub limiter: SkillLimiter,
    pub keyring: Keyring,
    /// Has one permit, so that the worker runs one crash suspect at a time.
    pub suspects: Arc<Semaphore>,
    /// Whether this is the only worker, so that handing a job back cannot help.
    pub standalone: bool,
}

pub(super) enum Admission {
    Take(Assignment),
    /// The job is for another worker, or for later.
    HandBack(Duration),
}

/// What the worker does with a call once it holds the claim.
pub(super) enum Assignment {
    Run(PreparedCall),
    Fail(Problem),
}

/// A call's loaded skills, and the permits that the call holds until this is dropped.
pub(super) struct PreparedCall {
    pub skills: LoadedPlan,
    pub tokens: UserTokens,
    _skill_permit: Option<SkillPermit>,
    _suspect_permit: Option<OwnedSemaphorePermit>,
}

#[derive(PartialEq)]
pub(super) enum ClaimState {
    NotStored,
    /// The call runs even if that exceeds a limit, because handing it back would count as a crash.
    Stored,
}

impl AdmissionControl {
    /// An error is this worker's own, and another worker may not have it.
    pub(super) async fn admit(
        &self,
        record: &Record,
        claim: ClaimState,
        slot: &mut JobSlot<'_>,
    ) -> anyhow::Result<Admission> {
        let Call { pin, skills, .. } = &*record.call;
        let may_hand_back = claim == ClaimState::NotStored;
        let fail = |problem: Problem| Ok(Admission::Take(Assignment::Fail(problem)));

        // A newer worker can read the registry event that this one cannot.
        let is_unreadable = |pin: &Pin| self.store.mirror.history(&pin.name).check_readable().is_err();
        if may_hand_back && skills.values().chain([pin]).any(is_unreadable) {
            return Ok(self.defer(record));
        }
        if let Err(disabled) = self.store.mirror.history(&pin.name).check_enabled(&pin.version) {
            return fail(disabled);
        }
        if may_hand_back && let Some(delay) = self.injected_delay(record) {
            return Ok(Admission::HandBack(delay));
        }
        let wait = if may_hand_back && !self.standalone { Wait::Briefly } else { Wait::UntilLoaded };
        let skills = match self.packages.load_plan(pin, skills, wait).await {
            Ok(skills) => skills,
            Err(LoadFailure::Refused(problem)) => return fail(problem),
            Err(LoadFailure::StillLoading) => {
                return Ok(Admission::HandBack(BACKOFF.max(self.limiter.schedule_redelivery(&pin.name))));
            }
            Err(LoadFailure::Worker(error)) if self.standalone => {
                let message = format!("{error:#}");
                return fail(Problem::new(Code::COMMAND_FAILED, message, "Tell the user.", Retry::NewId));
            }
            Err(LoadFailure::Worker(error)) => return Err(error),
        };
        if may_hand_back && self.membership.has_a_better_peer(&skills.plan, &record.tokens).await {
            return Ok(Admission::HandBack(BACKOFF.mul_f64(0.05 + fastrand::f64() / 4.0)));
        }
        let tokens = match self.keyring.decrypt_all(record) {
            Ok(tokens) => tokens,
            Err(problem) => return fail(problem),
        };
        let mut suspect_permit = None;
        if record.is_crash_suspect() {
            suspect_permit = self.suspects.clone().try_acquire_owned().ok();
            if may_hand_back && suspect_permit.is_none() {
                return Ok(self.defer(record));
            }
        }
        let skill_permit = self.limiter.acquire(&skills.plan.root, slot).await;
        // The permit may have come free only because an expired drain stopped the call that held it.
        if may_hand_back && self.store.drain_expired.is_cancelled() {
            return Ok(Admission::HandBack(Duration::ZERO));
        }
        if may_hand_back && skill_permit.is_none() {
            // A backlog that is moving must come back as fast as it can run. A longer backoff would leave permits unused.
            return Ok(match self.limiter.is_moving(&pin.name) {
                true => Admission::HandBack(self.limiter.schedule_redelivery(&pin.name)),
                false => self.defer(record),
            });
        }
        let prepared =
            PreparedCall { skills, tokens, _skill_permit: skill_permit, _suspect_permit: suspect_permit };
        Ok(Admission::Take(Assignment::Run(prepared)))
    }

    /// `None` unless the skill is pure, and can start at once.
    pub(super) async fn admit_to_fast_path(&self, pin: &Pin) -> Option<PreparedCall> {
        self.store.mirror.history(&pin.name).check_readable().ok()?;
        let skills = self.packages.load_plan(pin, &BTreeMap::new(), Wait::Briefly).await.ok()?;
        if !skills.plan.is_pure() {
            return None;
        }
        let permit = self.limiter.try_acquire(&skills.plan.root)?;
        Some(PreparedCall {
            skills,
            tokens: UserTokens::new(),
            _skill_permit: Some(permit),
            _suspect_permit: None,
        })
    }

    /// The delay grows with the call's wait and with its skill's backlog, so that a long backlog is not redelivered
    /// over and over.
    fn defer(&self, record: &Record) -> Admission {
        let backoff = (self.waited(record) / 4).clamp(Duration::from_millis(50), Duration::from_secs(5));
        let jittered = backoff.mul_f64(0.5 + fastrand::f64());
        Admission::HandBack(jittered.max(self.limiter.schedule_redelivery(&record.call.pin.name)))
    }

    /// The remaining delay of an injected fault, capped at [`BACKOFF`] because the fault can be ended early.
    fn injected_delay(&self, record: &Record) -> Option<Duration> {
        let fault = self.store.injections.find(&[FaultKind::DelayJob], record, &record.call.pin.name)?;
        let remaining = fault.delay().checked_sub(self.waited(record))?;
        self.store.injections.note_hit(&fault, &record.call.id);
        Some(remaining.min(BACKOFF))
    }

    fn waited(&self, record: &Record) -> Duration {
        time_between(record.queued_at(), self.store.now())
    }
}
