//! The calls of a drill while it runs, numbered in the order they were sent.

use std::{collections::BTreeSet, ops::Range};

use itertools::{Itertools, chain};
use parking_lot::Mutex;
use skillet_proto::v1;
use skillet_skill::State;
use tokio::time::Instant;

use crate::history::{Acceptance, CallHistory, Observation};

pub(crate) struct CallLog {
    started: Instant,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    calls: Vec<CallHistory>,
    /// The numbers of the calls whose caller still waits for an answer.
    open: BTreeSet<usize>,
    /// The time and the number of each call that succeeded, in order of time.
    successes: Vec<(u64, usize)>,
}

/// A point in the drill.
#[derive(Clone, Copy, Default)]
pub(crate) struct Checkpoint {
    pub ms: u64,
    /// The number of the next call.
    pub next: usize,
    /// The number of the oldest call that was still open.
    pub oldest_open: usize,
}

impl CallLog {
    pub fn new() -> Self {
        Self { started: Instant::now(), inner: Mutex::default() }
    }

    /// Returns the milliseconds since the drill started.
    pub fn now(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let Inner { calls, open, .. } = &*self.inner.lock();
        let next = calls.len();
        Checkpoint { ms: self.now(), next, oldest_open: open.first().copied().unwrap_or(next) }
    }

    /// Whether no caller waits for an answer.
    pub fn is_idle(&self) -> bool {
        self.inner.lock().open.is_empty()
    }

    pub fn open(&self, call: impl FnOnce(usize) -> CallHistory) -> usize {
        let Inner { calls, open, .. } = &mut *self.inner.lock();
        let number = calls.len();
        calls.push(CallHistory { sent_ms: self.now(), ..call(number) });
        open.insert(number);
        number
    }

    pub fn update(&self, number: usize, update: impl FnOnce(&mut CallHistory)) {
        update(&mut self.inner.lock().calls[number]);
    }

    pub fn record_answer(&self, number: usize, invocation: &v1::Invocation) -> Observation {
        let answer = Observation::of(invocation);
        self.update(number, |call| {
            call.status = Acceptance::Ok;
            if !call.answers.contains(&answer) {
                call.answers.push(answer.clone());
            }
        });
        answer
    }

    pub fn record_refusal(&self, number: usize, code: &str) {
        self.update(number, |call| call.refusal = Some(code.into()));
    }

    pub fn close(&self, number: usize) {
        let Inner { calls, open, successes } = &mut *self.inner.lock();
        let call = &mut calls[number];
        let now = self.now();
        call.done_ms = Some(now);
        open.remove(&number);
        if call.answers.iter().any(|answer| answer.state == State::Succeeded) {
            successes.push((now, number));
        }
    }

    pub fn read<T>(&self, read: impl FnOnce(&[CallHistory]) -> T) -> T {
        read(&self.inner.lock().calls)
    }

    /// Returns the time by which a call sent after `since` had succeeded, and every call sent before that success was over.
    pub fn recovered_at(&self, since: Checkpoint, skill: Option<&str>) -> Option<u64> {
        let Inner { calls, successes, .. } = &*self.inner.lock();
        let mut later = successes[successes.partition_point(|(at, _)| *at < since.ms)..].iter();
        let counts =
            |number: usize| number >= since.next && skill.is_none_or(|skill| calls[number].skill == skill);
        let (first, _) = later.find(|(_, number)| counts(*number))?;
        let mut earlier = calls[since.oldest_open..].iter().take_while(|call| call.sent_ms <= *first);
        earlier.try_fold(*first, |last, call| Some(last.max(call.done_ms?)))
    }

    /// Returns the longest time in which no call succeeded.
    pub fn longest_stall(&self, during: Range<u64>) -> u64 {
        let successes = &self.inner.lock().successes;
        let within = successes.iter().map(|(at, _)| *at).filter(|at| during.contains(at));
        let gaps = chain!([during.start], within, [during.end]).tuple_windows();
        gaps.map(|(from, to)| to.saturating_sub(from)).max().unwrap_or(0)
    }
}
