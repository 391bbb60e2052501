//! Circuit breakers: they stop a step whose upstream keeps failing, so that its calls go to their fallbacks at once
//! and hold no slots. Each worker decides by the failures that it has seen itself.
//!
//! Each caller has circuits of its own. A worker cannot tell an outage from a caller whose arguments or deadlines
//! make a healthy skill time out, and that caller must not stop the skill for the others.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
    time::Duration,
};

use parking_lot::Mutex;
use skillet_skill::{Code, Digest, Failure, FailureKind, Name};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub struct BreakerOptions {
    /// How many different calls must fail in a row. One call's retries count once, as do the calls with one user's token.
    pub failures: u32,
    /// How long a circuit stays open. After each pause, one call is let through as a probe.
    pub pause: Duration,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Circuit {
    pub package: Digest,
    pub step: String,
    pub caller: String,
}

pub(crate) struct CircuitBreakers {
    options: BreakerOptions,
    /// Only the circuits whose last result was a transient failure.
    failing: Mutex<HashMap<Circuit, FailureStreak>>,
}

struct FailureStreak {
    failed: HashSet<String>,
    latest: Code,
    open_until: Option<Instant>,
}

impl CircuitBreakers {
    pub fn new(options: BreakerOptions) -> Self {
        Self { options, failing: Mutex::default() }
    }

    /// Fails with `CIRCUIT_OPEN` unless the circuit is closed, or a probe is due.
    pub fn admit(&self, circuit: &Circuit, skill: &Name) -> Result<(), Failure> {
        let mut failing = self.failing.lock();
        let now = Instant::now();
        let Some(FailureStreak { open_until: Some(until), latest, .. }) = failing.get_mut(circuit) else {
            return Ok(());
        };
        if now >= *until {
            *until = now + self.options.pause;
            return Ok(());
        }
        let failures = self.options.failures;
        let seconds = (*until - now).as_secs() + 1;
        let message = format!(
            "`{skill}` failed for {failures} of your calls in a row, the last with {latest}, and is not tried for another {seconds}s."
        );
        Err(Failure::transient(Code::CIRCUIT_OPEN, message))
    }

    /// Whether any step of the package has an open circuit for this caller.
    pub fn has_open(&self, package: Digest, caller: &str) -> bool {
        self.failing.lock().iter().any(|(circuit, streak)| {
            circuit.package == package && circuit.caller == caller && streak.open_until.is_some()
        })
    }

    /// Any result but a transient failure shows that the upstream is reachable, and closes the circuit. The failures
    /// of one `source`, which is a call or an end user, count once.
    pub fn record(&self, circuit: Circuit, skill: &Name, source: &dyn Display, failure: Option<&Failure>) {
        let mut failing = self.failing.lock();
        let Some(failure) = failure.filter(|failure| failure.kind == FailureKind::Transient) else {
            if failing.remove(&circuit).is_some_and(|streak| streak.open_until.is_some()) {
                tracing::info!(%skill, caller = circuit.caller, "circuit closed");
            }
            return;
        };
        let code = &failure.problem.code;
        let caller = circuit.caller.clone();
        let new = FailureStreak { failed: HashSet::new(), latest: code.clone(), open_until: None };
        let streak = failing.entry(circuit).or_insert(new);
        streak.latest = code.clone();
        if streak.open_until.is_none()
            && streak.failed.insert(source.to_string())
            && streak.failed.len() >= self.options.failures as usize
        {
            tracing::warn!(%skill, caller, code = code.built_in_name(), "circuit opened");
            streak.open_until = Some(Instant::now() + self.options.pause);
        }
    }
}
