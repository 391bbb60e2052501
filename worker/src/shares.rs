//! Limits how many of a worker's slots one skill can hold, and keeps its other calls out of everyone's way.
//!
//! A pool has one queue. To reach the calls behind a skill's backlog, a worker hands that backlog back as fast as it
//! can read it. JetStream delivers what was handed back before anything new, so the returns are spread out at about
//! the rate at which the skill can run them.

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

use crate::slots::Seat;

/// How long a call waits in the worker for its turn, before it goes back to the queue.
const TURN_TIMEOUT: Duration = Duration::from_millis(250);
const MOST_WAITING: usize = 256;
/// In calls a second. Running such a skill's backlog is about as quick as handing it back.
const QUICK_RATE: f64 = 2000.0;
/// In jobs a second, among all skills. This many come back even if none can run, so that new workers find them.
const LEAST_RETURN_RATE: f64 = 200.0;
/// Jobs come back a little faster than they can run, so that no turn goes unused.
const RETURNS_PER_RUN: f64 = 1.5;

#[derive(Clone)]
pub(crate) struct SkillLimiter {
    limits: Limits,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy)]
struct Limits {
    slots: u32,
    per_skill: u32,
}

#[derive(Default)]
struct State {
    running: u32,
    /// Only skills that have calls running, waiting or due to return.
    skills: HashMap<Name, Share>,
}

struct Share {
    running: u32,
    /// The manifest's `limits.concurrency`.
    own_limit: Option<u32>,
    last_start: Instant,
    /// A moving average of how long a call holds its turn.
    usual_run: Duration,
    waiting: VecDeque<oneshot::Sender<Turn>>,
    /// When the last of the jobs that were handed back will return.
    last_return: Instant,
}

/// The right to run one call of a skill.
pub(crate) struct Turn {
    shares: SkillLimiter,
    skill: Name,
    started: Instant,
}

impl SkillLimiter {
    pub fn new(slots: u32, per_skill: u32) -> Self {
        Self { limits: Limits { slots, per_skill }, state: Arc::default() }
    }

    /// `None` if the skill is at its limit, or other calls of it are waiting.
    pub fn try_take(&self, skill: &Manifest) -> Option<Turn> {
        let state = &mut *self.state.lock();
        let share = state.share(&skill.name);
        share.own_limit = skill.concurrency;
        share.waiting.retain(|waiter| !waiter.is_closed());
        if share.waiting.is_empty() { self.start(state, &skill.name) } else { None }
    }

    /// `None` if the skill is at its limit and no turn comes soon. Once its calls have stalled, that is at once.
    /// While a call waits, its seat is free for those of other skills.
    pub async fn take(&self, skill: &Manifest, seat: &mut Seat<'_>) -> Option<Turn> {
        if let Some(turn) = self.try_take(skill) {
            return Some(turn);
        }
        let (waiter, turn) = oneshot::channel();
        let (give_up, is_quick) = {
            let state = &mut *self.state.lock();
            let is_quick = state.share(&skill.name).rate() >= QUICK_RATE;
            let share = state.share(&skill.name);
            if share.waiting.len() >= MOST_WAITING {
                return None;
            }
            share.waiting.push_back(waiter);
            (share.last_start + TURN_TIMEOUT, is_quick)
        };
        self.serve(&skill.name);
        if !is_quick {
            seat.leave();
        }
        let turn = timeout_at(give_up, turn).await.ok()?.ok()?;
        seat.take().await;
        Some(turn)
    }

    /// Books the return of a job that cannot run now, after those that were handed back before it.
    pub fn book_return(&self, skill: &Name) -> Duration {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        state.skills.retain(|_, share| !share.is_idle());
        let backlogs = state.skills.iter().filter(|(name, share)| *name != skill && share.last_return > now);
        let least = LEAST_RETURN_RATE / (1 + backlogs.count()) as f64;
        let rate = (RETURNS_PER_RUN * state.share(skill).rate().min(QUICK_RATE)).max(least);
        let share = state.share(skill);
        share.last_return = share.last_return.max(now) + Duration::from_secs_f64(1.0 / rate);
        share.last_return - now
    }

    fn start(&self, state: &mut State, skill: &Name) -> Option<Turn> {
        let all = state.running;
        let share = state.share(skill);
        if share.running >= self.limits.for_skill(share.own_limit, all - share.running) {
            return None;
        }
        let started = Instant::now();
        share.running += 1;
        share.last_start = started;
        state.running += 1;
        Some(Turn { shares: self.clone(), skill: skill.clone(), started })
    }

    /// Gives the skill's free turns to the calls that have waited longest.
    fn serve(&self, skill: &Name) {
        let next = || {
            let state = &mut *self.state.lock();
            let share = state.skills.get_mut(skill)?;
            share.waiting.retain(|waiter| !waiter.is_closed());
            if share.is_idle() {
                state.skills.remove(skill);
                return None;
            }
            share.waiting.front()?;
            let turn = self.start(state, skill)?;
            Some((state.share(skill).waiting.pop_front(), turn))
        };
        // A turn that nobody takes is dropped here, which needs the lock.
        while let Some((Some(waiter), turn)) = next() {
            let _ = waiter.send(turn);
        }
    }
}

impl Limits {
    /// A skill leaves free a part of what the others have left, so that several backlogs do not fill a worker either.
    fn for_skill(self, own_limit: Option<u32>, others_running: u32) -> u32 {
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
            usual_run: Duration::ZERO,
            waiting: VecDeque::new(),
            last_return: Instant::now(),
        })
    }
}

impl Share {
    /// How many of the skill's calls end in a second. It falls while none does.
    fn rate(&self) -> f64 {
        let run = self.usual_run.max(self.last_start.elapsed()).max(Duration::from_micros(1));
        f64::from(self.running) / run.as_secs_f64()
    }

    fn is_idle(&self) -> bool {
        self.running == 0 && self.waiting.is_empty() && self.last_return <= Instant::now()
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        {
            let state = &mut *self.shares.state.lock();
            state.running -= 1;
            let (share, run) = (state.share(&self.skill), self.started.elapsed());
            share.running -= 1;
            share.usual_run = if share.usual_run.is_zero() { run } else { (share.usual_run * 7 + run) / 8 };
        }
        self.shares.serve(&self.skill);
    }
}
