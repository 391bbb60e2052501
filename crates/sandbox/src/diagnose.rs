//! Finds the real cause of a failed run. A guest that is refused memory or a file seldom says so: it aborts, and the
//! trap gives no reason.

use std::collections::HashSet;

use skillet_egress::Activity;
use skillet_skill::{
    Code, Failure, FailureKind, Problem, Redactor, Retry, RunLimits, limits,
    text::{clip, size},
};
use wasmtime::{FrameInfo, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::{denial::Denial, engine::BACKTRACE_FRAMES, program::ReportedFailure};

/// The way in which a run ended without a result.
pub(crate) enum Stop {
    Reported(ReportedFailure),
    Exited,
    Trapped(wasmtime::Error),
    TimedOut,
    OutputTooLarge,
}

impl From<wasmtime::Error> for Stop {
    fn from(error: wasmtime::Error) -> Self {
        if error.is::<I32Exit>() {
            Self::Exited
        } else if error.root_cause().to_string().contains("too much data is being copied") {
            // wasmtime has no public type for this error.
            Self::OutputTooLarge
        } else {
            Self::Trapped(error)
        }
    }
}

/// Everything that the host observed about a run.
pub(crate) struct Diagnostics<'a> {
    pub activity: Activity,
    pub denial: Option<Denial>,
    pub memory_refused: bool,
    pub redactor: &'a Redactor,
    pub logs: &'a str,
    pub stdout_overflowed: bool,
    pub requested: RunLimits,
    pub granted: RunLimits,
}

impl Diagnostics<'_> {
    pub fn explain(self, stop: Stop) -> Failure {
        let in_doubt = match &stop {
            Stop::Reported(reported) if !reported.is_crash() => {
                self.activity.is_in_doubt(reported.is_deliberate() && self.denial.is_none())
            }
            _ => true,
        };
        let network_timeout = self.request_timed_out()
            || (matches!(stop, Stop::TimedOut) && !self.activity.in_flight.is_empty());
        let retry_after = self.activity.upstream_failure.as_ref().and_then(|upstream| upstream.retry_after);
        Failure { in_doubt, network_timeout, ..self.cause(stop) }.not_before(retry_after)
    }

    fn cause(&self, stop: Stop) -> Failure {
        let problem = match stop {
            Stop::Reported(reported) => return self.reported(reported.redacted(self.redactor)),
            Stop::OutputTooLarge => output_too_large(),
            _ if self.stdout_overflowed => output_too_large(),
            Stop::TimedOut => return Failure::new(FailureKind::Transient, self.timed_out()),
            Stop::Trapped(error) if error.downcast_ref() == Some(&Trap::OutOfFuel) => self.out_of_fuel(),
            _ if self.memory_refused => self.out_of_memory(),
            Stop::Trapped(error) if overflowed_stack(&error) => {
                let fix = "Send less deeply nested input, or tell the skill's author.";
                let message = "The skill recursed until its stack ran out.";
                Problem::new(Code::STACK_OVERFLOW, message, fix, Retry::NewId)
            }
            Stop::Trapped(error) => {
                return self.crashed(&format!("{} ({})", Problem::TRAPPED, error.root_cause()));
            }
            Stop::Exited => return self.crashed("The skill exited with an error"),
        };
        Failure::permanent(problem)
    }

    fn reported(&self, mut failure: Failure) -> Failure {
        let is_generic = matches!(failure.kind, FailureKind::Transient | FailureKind::Permanent);
        if let Some(denial) = self.denial.as_ref().filter(|_| is_generic) {
            let problem = denial.to_problem(self.redactor);
            return Failure::permanent(with_guest_message(problem, &failure.problem.message));
        }
        // A script's uncaught exception is a crash, and like any guest's crash it may only be due to a server.
        if let Some(upstream) =
            self.activity.upstream_failure.as_ref().filter(|_| failure.problem.code == Code::SKILL_CRASHED)
        {
            let failed = Failure::transient(
                upstream.code(),
                format!("The skill failed after {}.", upstream.description),
            );
            return Failure {
                problem: with_guest_message(failed.problem, &failure.problem.message),
                ..failed
            };
        }
        if failure.problem.code == Code::SKILL_UNAVAILABLE && self.request_timed_out() {
            failure.problem.code = Code::NETWORK_TIMEOUT;
        }
        failure
    }

    fn request_timed_out(&self) -> bool {
        self.activity.upstream_failure.as_ref().is_some_and(|upstream| upstream.timed_out)
    }

    fn timed_out(&self) -> Problem {
        let mut message = format!("The skill did not finish within {:.3?}.", self.granted.timeout);
        message
            .extend(self.activity.in_flight.first().map(|origin| format!(" It was waiting for {origin}.")));
        let fix = "Send a smaller job, or have the skill's author raise `timeout_seconds`.";
        Problem::new(Code::TIMEOUT, message.replace(".000", ""), fix, Retry::NewId)
    }

    fn out_of_fuel(&self) -> Problem {
        let fuel = self.granted.fuel;
        let message =
            format!("The skill used all of its {fuel} units of fuel, about one for each instruction.");
        let fix = raise_limit_fix(fuel < self.requested.fuel, "limits.fuel", "--max-fuel");
        Problem::new(Code::FUEL_EXHAUSTED, message, fix, Retry::NewId)
    }

    fn out_of_memory(&self) -> Problem {
        let bytes = self.granted.memory_bytes;
        let message = format!("The skill asked for more than its {} of memory.", size(bytes));
        let fix = raise_limit_fix(bytes < self.requested.memory_bytes, "limits.memory", "--max-memory");
        Problem::new(Code::MEMORY_LIMIT, message, fix, Retry::NewId)
    }

    fn crashed(&self, how: &str) -> Failure {
        // Language runtimes print the cause last, though Rust adds a note about backtraces after it.
        let mut lines = self.logs.lines().map(str::trim);
        let last_log_line = lines.rfind(|line| !line.is_empty() && !line.starts_with("note: ")).unwrap_or("");
        // WASI passes the whole environment at once, so only the guest's log can show that a variable was missing.
        let missed_variable =
            last_log_line.contains("NotPresent") || last_log_line.contains("environment variable not found");
        let failure = match (&self.denial, &self.activity.upstream_failure) {
            _ if missed_variable => Failure::permanent(Denial::Environment.to_problem(self.redactor)),
            (Some(denial), _) => Failure::permanent(denial.to_problem(self.redactor)),
            (_, Some(upstream)) => {
                Failure::transient(upstream.code(), format!("{how} after {}.", upstream.description))
            }
            (None, None) => {
                let fix = Problem::AUTHORS_FAULT;
                let message = self.redactor.text(&format!("{how}."));
                Failure::permanent(Problem::new(Code::SKILL_CRASHED, message, fix, Retry::Never))
            }
        };
        Failure { problem: with_guest_message(failure.problem, last_log_line), ..failure }
    }
}

fn with_guest_message(problem: Problem, words: &str) -> Problem {
    if words.is_empty() {
        return problem;
    }
    Problem { message: format!("{} It said: {}", problem.message, clip(words, 300)), ..problem }
}

fn output_too_large() -> Problem {
    let message = format!("The skill's output is over the limit of {}.", size(limits::OUTPUT_BYTES as u64));
    let fix = "Ask for less, or split the work over several calls.";
    Problem::new(Code::OUTPUT_TOO_LARGE, message, fix, Retry::NewId)
}

fn raise_limit_fix(capped_by_operator: bool, key: &str, flag: &str) -> String {
    match capped_by_operator {
        true => format!("Send a smaller job, or have an operator raise the worker's {flag}."),
        false => format!("Send a smaller job, or have the skill's author raise `{key}`."),
    }
}

/// Rust and C keep a second stack in linear memory, whose overflow traps as an out-of-bounds access. A backtrace
/// full of repeated functions tells that overflow from other bad accesses.
fn overflowed_stack(error: &wasmtime::Error) -> bool {
    let frames = error.downcast_ref().map_or(&[][..], WasmBacktrace::frames);
    let functions: HashSet<u32> = frames.iter().map(FrameInfo::func_index).collect();
    match error.downcast_ref() {
        Some(Trap::StackOverflow) => true,
        Some(Trap::MemoryOutOfBounds) => {
            frames.len() >= BACKTRACE_FRAMES.get() && functions.len() * 2 <= frames.len()
        }
        _ => false,
    }
}
