//! Names the real cause of a failed run. A guest that is refused memory or a file seldom says so:
//! it aborts, and the trap tells nothing.

use std::{collections::HashSet, num::NonZero};

use skillet_skill::{
    Code, Failure, FailureKind, Problem, Redactor, Retry, RunLimits, limits,
    text::{clip, size},
};
use wasmtime::{FrameInfo, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::{denial::Denial, failure::Reported, guest::Seen};

/// Enough of a trap's call stack to see recursion in. It is never shown.
pub(crate) const TRACED_FRAMES: NonZero<usize> = NonZero::new(48).unwrap();

/// How a run stopped short of a result.
pub(crate) enum Stop {
    Reported(Reported),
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
            // wasmtime has no public type for this.
            Self::OutputTooLarge
        } else {
            Self::Trapped(error)
        }
    }
}

pub(crate) struct Evidence<'a> {
    pub seen: Seen,
    pub memory_refused: bool,
    pub redactor: &'a Redactor,
    pub logs: &'a str,
    pub stdout_overflowed: bool,
    pub asked: RunLimits,
    pub granted: RunLimits,
}

impl Evidence<'_> {
    pub fn explain(self, stop: Stop) -> Failure {
        let seen = &self.seen;
        let in_doubt = match &stop {
            Stop::Reported(reported) if !reported.is_a_crash() => {
                // After a write, only a failure that the author thought of is known to mean that nothing happened.
                let deliberate = reported.is_deliberate() && seen.denied.is_none();
                seen.unsettled > 0 || (seen.writes > 0 && !deliberate)
            }
            _ => true,
        };
        let network_timeout = seen.trouble.as_ref().is_some_and(|trouble| trouble.timed_out)
            || (matches!(stop, Stop::TimedOut) && !seen.awaited.is_empty());
        let retry_after = seen.trouble.as_ref().and_then(|trouble| trouble.retry_after);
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
                Problem::new(
                    Code::STACK_OVERFLOW,
                    "The skill recursed until its stack ran out.",
                    fix,
                    Retry::NewId,
                )
            }
            Stop::Trapped(error) => {
                return self.crashed(&format!("{} ({})", Problem::TRAPPED, error.root_cause()));
            }
            Stop::Exited => return self.crashed("The skill exited with an error"),
        };
        Failure::permanent(problem)
    }

    fn reported(&self, mut failure: Failure) -> Failure {
        let blames_itself = matches!(failure.kind, FailureKind::Transient | FailureKind::Permanent);
        if let Some(denial) = self.seen.denied.as_ref().filter(|_| blames_itself) {
            return Failure::permanent(with_last_words(
                denial.to_problem(self.redactor),
                &failure.problem.message,
            ));
        }
        if failure.problem.code == Code::SKILL_UNAVAILABLE
            && self.seen.trouble.as_ref().is_some_and(|trouble| trouble.timed_out)
        {
            failure.problem.code = Code::NETWORK_TIMEOUT;
        }
        failure
    }

    fn timed_out(&self) -> Problem {
        let waiting = self
            .seen
            .awaited
            .first()
            .map(|origin| format!(" It was waiting for {origin}."))
            .unwrap_or_default();
        let message = format!("The skill did not finish within {:.3?}.{waiting}", self.granted.timeout)
            .replace(".000", "");
        let fix = "Send a smaller job, or have the skill's author raise `timeout_seconds`.";
        Problem::new(Code::TIMEOUT, message, fix, Retry::NewId)
    }

    fn out_of_fuel(&self) -> Problem {
        let message = format!(
            "The skill used all of its {} units of fuel, about one for each instruction.",
            self.granted.fuel
        );
        let fix = raise(self.granted.fuel < self.asked.fuel, "limits.fuel", "--max-fuel");
        Problem::new(Code::FUEL_EXHAUSTED, message, fix, Retry::NewId)
    }

    fn out_of_memory(&self) -> Problem {
        let message =
            format!("The skill asked for more than its {} of memory.", size(self.granted.memory_bytes));
        let fix = raise(self.granted.memory_bytes < self.asked.memory_bytes, "limits.memory", "--max-memory");
        Problem::new(Code::MEMORY_LIMIT, message, fix, Retry::NewId)
    }

    fn crashed(&self, how: &str) -> Failure {
        // Runtimes print the cause last, apart from Rust's advice on backtraces.
        let last_words = self
            .logs
            .lines()
            .map(str::trim)
            .rfind(|line| !line.is_empty() && !line.starts_with("note: "))
            .unwrap_or("");
        // WASI hands over the environment whole, so a missed variable shows only in the guest's words.
        let missed_variable =
            ["NotPresent", "environment variable not found"].iter().any(|words| last_words.contains(words));
        let failure = match (&self.seen.denied, &self.seen.trouble) {
            _ if missed_variable => Failure::permanent(Denial::Environment.to_problem(self.redactor)),
            (Some(denial), _) => Failure::permanent(denial.to_problem(self.redactor)),
            (_, Some(trouble)) => {
                let code = if trouble.timed_out { Code::NETWORK_TIMEOUT } else { Code::SKILL_UNAVAILABLE };
                Failure::transient(code, format!("{how} after {}.", trouble.what))
            }
            (None, None) => {
                let fix = Problem::AUTHORS_FAULT;
                let message = self.redactor.text(&format!("{how}."));
                Failure::permanent(Problem::new(Code::SKILL_CRASHED, message, fix, Retry::Never))
            }
        };
        Failure { problem: with_last_words(failure.problem, last_words), ..failure }
    }
}

fn with_last_words(problem: Problem, words: &str) -> Problem {
    if words.is_empty() {
        return problem;
    }
    Problem { message: format!("{} It said: {}", problem.message, clip(words, 300)), ..problem }
}

fn output_too_large() -> Problem {
    let message = format!("The skill's output is over the limit of {}.", size(limits::OUTPUT_BYTES as u64));
    Problem::new(
        Code::OUTPUT_TOO_LARGE,
        message,
        "Ask for less, or split the work over several calls.",
        Retry::NewId,
    )
}

fn raise(capped_by_operator: bool, key: &str, flag: &str) -> String {
    match capped_by_operator {
        true => format!("Send a smaller job, or have an operator raise the worker's {flag}."),
        false => format!("Send a smaller job, or have the skill's author raise `{key}`."),
    }
}

/// Rust and C keep a second stack in linear memory, and running out of that one is only a bad
/// access. It is told from others by a call stack that repeats itself.
fn overflowed_stack(error: &wasmtime::Error) -> bool {
    let frames = error.downcast_ref().map_or(&[][..], WasmBacktrace::frames);
    let functions: HashSet<u32> = frames.iter().map(FrameInfo::func_index).collect();
    match error.downcast_ref() {
        Some(Trap::StackOverflow) => true,
        Some(Trap::MemoryOutOfBounds) => {
            frames.len() >= TRACED_FRAMES.get() && functions.len() * 2 <= frames.len()
        }
        _ => false,
    }
}
