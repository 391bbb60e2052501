//! Stops running work whose upstream keeps failing, so that its calls go down their ladder at once
//! and hold no slots. Each worker decides by what it has seen itself.
//!
//! Each caller has circuits of its own. A worker cannot tell an outage from a caller whose arguments or deadlines
//! make a healthy skill time out, and that caller must not stop the skill for the others.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use parking_lot::Mutex;
use skillet_engine::InvocationId;
use skillet_skill::{Code, Digest, Failure, FailureKind, Name};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub struct BreakerOptions {
    /// How many different calls must fail in a row. One call's retries count once.
    pub failures: u32,
    /// After each such pause, one call is let through to try.
    pub pause: Duration,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Circuit {
    pub package: Digest,
    pub step: String,
    pub caller: String,
}

pub(crate) struct Breakers {
    options: BreakerOptions,
    troubled: Mutex<HashMap<Circuit, Trouble>>,
}

struct Trouble {
    failed: HashSet<InvocationId>,
    latest: Code,
    open_until: Option<Instant>,
}

impl Breakers {
    pub fn new(options: BreakerOptions) -> Self {
        Self { options, troubled: Mutex::default() }
    }

    pub fn admit(&self, circuit: &Circuit, skill: &Name) -> Result<(), Failure> {
        let (mut troubled, now) = (self.troubled.lock(), Instant::now());
        let Some(Trouble { open_until: Some(until), latest, .. }) = troubled.get_mut(circuit) else {
            return Ok(());
        };
        if now >= *until {
            *until = now + self.options.pause;
            return Ok(());
        }
        let (failures, seconds) = (self.options.failures, (*until - now).as_secs() + 1);
        let message = format!(
            "`{skill}` failed for {failures} of your calls in a row, the last with {latest}, and is not tried for another {seconds}s."
        );
        Err(Failure::transient(Code::CIRCUIT_OPEN, message))
    }

    pub fn has_open(&self, package: Digest, caller: &str) -> bool {
        self.troubled.lock().iter().any(|(circuit, trouble)| {
            circuit.package == package && circuit.caller == caller && trouble.open_until.is_some()
        })
    }

    /// Any answer but a transient failure shows that the upstream is there.
    pub fn note(&self, circuit: Circuit, skill: &Name, call: &InvocationId, failure: Option<&Failure>) {
        let mut troubled = self.troubled.lock();
        let Some(failure) = failure.filter(|failure| failure.kind == FailureKind::Transient) else {
            if troubled.remove(&circuit).is_some_and(|trouble| trouble.open_until.is_some()) {
                tracing::info!(%skill, caller = circuit.caller, "circuit closed");
            }
            return;
        };
        let (latest, caller) = (failure.problem.code.clone(), circuit.caller.clone());
        let trouble = troubled.entry(circuit).or_insert(Trouble {
            failed: HashSet::new(),
            latest: latest.clone(),
            open_until: None,
        });
        trouble.latest = latest;
        if trouble.open_until.is_none()
            && trouble.failed.insert(call.clone())
            && trouble.failed.len() >= self.options.failures as usize
        {
            tracing::warn!(%skill, caller, code = failure.problem.code.built_in_name(), "circuit opened");
            trouble.open_until = Some(Instant::now() + self.options.pause);
        }
    }
}
