//! The calls of a drill while it runs, numbered in the order they were sent.

use std::{collections::BTreeSet, ops::Range};

use parking_lot::Mutex;
use skillet_proto::v1;
use skillet_skill::State;
use tokio::time::Instant;

use crate::history::{Call, Seen, Status};

pub(crate) struct Log {
    started: Instant,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    calls: Vec<Call>,
    /// Those whose caller is still asking.
    open: BTreeSet<usize>,
    /// Each with its time, in that order.
    successes: Vec<(u64, usize)>,
}

/// A point in the drill.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub ms: u64,
    /// The number of the next call.
    pub next: usize,
    /// That of the oldest which was still open.
    pub oldest: usize,
}

impl Log {
    pub fn new() -> Self {
        Self { started: Instant::now(), inner: Mutex::default() }
    }

    pub fn now(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    pub fn mark(&self) -> Mark {
        let Inner { calls, open, .. } = &*self.inner.lock();
        Mark { ms: self.now(), next: calls.len(), oldest: open.first().copied().unwrap_or(calls.len()) }
    }

    pub fn open(&self, call: impl FnOnce(usize) -> Call) -> usize {
        let Inner { calls, open, .. } = &mut *self.inner.lock();
        let number = calls.len();
        calls.push(Call { sent_ms: self.now(), ..call(number) });
        open.insert(number);
        number
    }

    pub fn change(&self, number: usize, change: impl FnOnce(&mut Call)) {
        change(&mut self.inner.lock().calls[number]);
    }

    pub fn note(&self, number: usize, answer: &v1::Invocation) -> Seen {
        let seen = Seen::of(answer);
        self.change(number, |call| {
            call.status = Status::Ok;
            if !call.answers.contains(&seen) {
                call.answers.push(seen.clone());
            }
        });
        seen
    }

    pub fn refuse(&self, number: usize, code: &str) {
        self.change(number, |call| call.refusal = Some(code.into()));
    }

    pub fn close(&self, number: usize) {
        let Inner { calls, open, successes } = &mut *self.inner.lock();
        let (call, now) = (&mut calls[number], self.now());
        call.done_ms = Some(now);
        open.remove(&number);
        if call.answers.iter().any(|seen| seen.state == State::Succeeded) {
            successes.push((now, number));
        }
    }

    pub fn read<T>(&self, read: impl FnOnce(&[Call]) -> T) -> T {
        read(&self.inner.lock().calls)
    }

    /// When a call sent after `mark` had succeeded, and every call sent before that success was over.
    pub fn recovered(&self, mark: Mark, skill: Option<&str>) -> Option<u64> {
        let Inner { calls, successes, .. } = &*self.inner.lock();
        let mut later = successes[successes.partition_point(|(at, _)| *at < mark.ms)..].iter();
        let counts =
            |number: usize| number >= mark.next && skill.is_none_or(|skill| calls[number].skill == skill);
        let (first, _) = later.find(|(_, number)| counts(*number))?;
        let mut earlier = calls[mark.oldest..].iter().take_while(|call| call.sent_ms <= *first);
        earlier.try_fold(*first, |last, call| Some(last.max(call.done_ms?)))
    }

    /// The longest time in which no call succeeded.
    pub fn longest_stall(&self, during: Range<u64>) -> u64 {
        let successes = &self.inner.lock().successes;
        let within = successes.iter().map(|(at, _)| *at).filter(|at| during.contains(at));
        let moments: Vec<u64> = [during.start].into_iter().chain(within).chain([during.end]).collect();
        moments.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).max().unwrap_or(0)
    }
}
