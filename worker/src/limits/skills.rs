//! Limits how many of a worker's slots one skill can hold, and keeps the skill's backlog from delaying other skills.
//!
//! A pool has one queue. To reach the calls behind a skill's backlog, a worker hands that backlog back as fast as it
//! can read it. JetStream redelivers those jobs before any new job, so the redeliveries are spread out at about the
//! rate at which the skill can run them.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use skillet_skill::{Manifest, Name};
use tokio::{
    sync::oneshot,
    time::{Instant, timeout_at},
};

use super::slots::JobSlot;

/// How long a call waits in the worker for a permit, before the call goes back to the queue.
const PERMIT_TIMEOUT: Duration = Duration::from_millis(250);
const MAX_WAITING: usize = 256;
/// The rate, in calls a second, above which running a skill's backlog is about as quick as handing it back.
const QUICK_RATE: f64 = 2000.0;
/// This many jobs a second, among all skills, are redelivered even if none can run, so that new workers find them.
const MIN_REDELIVERY_RATE: f64 = 200.0;
/// Jobs are redelivered a little faster than they can run, so that no permit goes unused.
const REDELIVERIES_PER_RUN: f64 = 1.5;

#[derive(Clone)]
pub(crate) struct SkillLimiter {
    slots: u32,
    per_skill: u32,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    running: u32,
    /// Only skills that have calls running, waiting or due for redelivery.
    skills: HashMap<Name, Share>,
}

struct Share {
    running: u32,
    /// The manifest's `limits.concurrency`.
    own_limit: Option<u32>,
    last_start: Instant,
    /// A moving average of how long a call holds its permit.
    mean_run: Duration,
    waiting: VecDeque<oneshot::Sender<SkillPermit>>,
    /// When the last of the jobs that were handed back will be redelivered.
    last_redelivery: Instant,
}

/// The right to run one call of a skill.
pub(crate) struct SkillPermit {
    limiter: SkillLimiter,
    skill: Name,
    started: Instant,
}

impl SkillLimiter {
    pub fn new(slots: u32, per_skill: u32) -> Self {
        Self { slots, per_skill, state: Arc::default() }
    }

    /// `None` if the skill is at its limit, or other calls of the skill are waiting.
    pub fn try_acquire(&self, skill: &Manifest) -> Option<SkillPermit> {
        let state = &mut *self.state.lock();
        let share = state.share(&skill.name);
        share.own_limit = skill.concurrency;
        share.waiting.retain(|waiter| !waiter.is_closed());
        if share.waiting.is_empty() { self.start(state, &skill.name) } else { None }
    }

    /// `None` if the skill is at its limit and no permit comes free soon. A skill whose calls have stalled gives `None`
    /// at once. While a call waits, its slot is free for other skills.
    pub async fn acquire(&self, skill: &Manifest, slot: &mut JobSlot<'_>) -> Option<SkillPermit> {
        if let Some(permit) = self.try_acquire(skill) {
            return Some(permit);
        }
        let (waiter, permit) = oneshot::channel();
        let (give_up, is_quick) = {
            let state = &mut *self.state.lock();
            let share = state.share(&skill.name);
            if share.waiting.len() >= MAX_WAITING {
                return None;
            }
            share.waiting.push_back(waiter);
            (share.last_start + PERMIT_TIMEOUT, share.rate() >= QUICK_RATE)
        };
        self.wake_waiters(&skill.name);
        if !is_quick {
            slot.release();
        }
        let permit = timeout_at(give_up, permit).await.ok()?.ok()?;
        slot.acquire().await;
        Some(permit)
    }

    /// Returns the delay for a job that cannot run now, which places it after the skill's jobs that were handed back earlier.
    pub fn schedule_redelivery(&self, skill: &Name) -> Duration {
        let state = &mut *self.state.lock();
        let now = Instant::now();
        state.skills.retain(|_, share| !share.is_idle());
        let backlogs =
            state.skills.iter().filter(|(name, share)| *name != skill && share.last_redelivery > now);
        let least = MIN_REDELIVERY_RATE / (1 + backlogs.count()) as f64;
        let rate = (REDELIVERIES_PER_RUN * state.share(skill).rate().min(QUICK_RATE)).max(least);
        let share = state.share(skill);
        share.last_redelivery = share.last_redelivery.max(now) + Duration::from_secs_f64(1.0 / rate);
        share.last_redelivery - now
    }

    /// Whether a call of the skill has started recently, so that permits keep coming free.
    pub fn is_moving(&self, skill: &Name) -> bool {
        let state = self.state.lock();
        state.skills.get(skill).is_some_and(|share| share.last_start.elapsed() < PERMIT_TIMEOUT)
    }

    fn start(&self, state: &mut State, skill: &Name) -> Option<SkillPermit> {
        let all = state.running;
        let share = state.share(skill);
        if share.running >= self.limit(share.own_limit, all - share.running) {
            return None;
        }
        let started = Instant::now();
        share.running += 1;
        share.last_start = started;
        state.running += 1;
        Some(SkillPermit { limiter: self.clone(), skill: skill.clone(), started })
    }

    /// Gives the skill's free permits to the calls that have waited longest.
    fn wake_waiters(&self, skill: &Name) {
        let next = || {
            let state = &mut *self.state.lock();
            let share = state.skills.get_mut(skill)?;
            share.waiting.retain(|waiter| !waiter.is_closed());
            if share.is_idle() {
                state.skills.remove(skill);
                return None;
            }
            share.waiting.front()?;
            let permit = self.start(state, skill)?;
            Some((state.share(skill).waiting.pop_front(), permit))
        };
        // The lock is free here, because a permit whose waiter has left is dropped, and dropping takes the lock.
        while let Some((Some(waiter), permit)) = next() {
            let _ = waiter.send(permit);
        }
    }

    /// A skill may take only a part of the slots that other skills leave free, so that several backlogs together do
    /// not fill a worker either.
    fn limit(&self, own_limit: Option<u32>, others_running: u32) -> u32 {
        let left = self.slots.saturating_sub(others_running);
        let part = (left * 3 / 4).max(left * self.per_skill.min(self.slots) / self.slots);
        part.min(self.per_skill).min(own_limit.unwrap_or(u32::MAX)).max(1)
    }
}

impl State {
    fn share(&mut self, skill: &Name) -> &mut Share {
        self.skills.entry(skill.clone()).or_insert_with(|| Share {
            running: 0,
            own_limit: None,
            last_start: Instant::now(),
            mean_run: Duration::ZERO,
            waiting: VecDeque::new(),
            last_redelivery: Instant::now(),
        })
    }
}

impl Share {
    /// How many of the skill's calls end in a second. The rate falls while no call ends.
    fn rate(&self) -> f64 {
        let run = self.mean_run.max(self.last_start.elapsed()).max(Duration::from_micros(1));
        f64::from(self.running) / run.as_secs_f64()
    }

    fn is_idle(&self) -> bool {
        self.running == 0 && self.waiting.is_empty() && self.last_redelivery <= Instant::now()
    }
}

impl Drop for SkillPermit {
    fn drop(&mut self) {
        {
            let state = &mut *self.limiter.state.lock();
            state.running -= 1;
            let share = state.share(&self.skill);
            let run = self.started.elapsed();
            share.running -= 1;
            share.mean_run = if share.mean_run.is_zero() { run } else { (share.mean_run * 7 + run) / 8 };
        }
        self.limiter.wake_waiters(&self.skill);
    }
}
