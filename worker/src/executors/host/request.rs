//! A step's entry in its call's log of requests.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use skillet_egress::RequestLog;
use skillet_skill::{Failure, RequestResult, SentRequest};

/// The entry is made when the step is prepared, so that the write of the step's marker stores it too. If the engine
/// then does not start the step, dropping this withdraws the entry.
pub(crate) struct RequestEntry {
    log: Arc<dyn RequestLog>,
    number: u32,
    has_started: bool,
    has_a_result: AtomicBool,
}

impl RequestEntry {
    pub fn new(log: Arc<dyn RequestLog>, step: &str, request: SentRequest) -> Self {
        Self { number: log.add(step, request), log, has_started: false, has_a_result: false.into() }
    }

    pub fn start(&mut self) {
        self.has_started = true;
    }

    /// For an executor that knows more of the request's end than the step's own result says.
    pub fn finish(&self, result: RequestResult) {
        self.has_a_result.store(true, Relaxed);
        self.log.finish(self.number, result);
    }

    /// Gives the request the step's result, unless it has one of its own.
    pub fn finish_with_step(&self, failure: Option<&Failure>) {
        if !self.has_a_result.load(Relaxed) {
            let summary = failure.map_or("succeeded".into(), |it| format!("failed with {}", it.problem.code));
            self.finish(RequestResult { status: None, summary });
        }
    }
}

impl Drop for RequestEntry {
    fn drop(&mut self) {
        if !self.has_started {
            self.log.withdraw(self.number);
        }
    }
}
