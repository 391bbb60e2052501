//! Decides which requests a canary serves.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};
use skillet_engine::Pin;
use skillet_skill::{Digest, Problem, limits};

use crate::problems::invalid;

const DEFAULT_BASIS_POINTS: u16 = 500;
const MAX_CALLERS: usize = 100;

/// The requests that a canary serves: a share of all sessions, and every request of the named callers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audience {
    /// The share of sessions, in hundredths of a per cent.
    pub basis_points: u16,
    pub callers: BTreeSet<String>,
}

/// The caller and session that a request comes from. The default requester is in no audience.
#[derive(Clone, Default)]
pub struct Requester {
    pub caller: String,
    /// A request with no session reaches a canary only if the audience names its caller.
    pub session_id: Option<String>,
}

impl Audience {
    pub fn new(percent: f64, callers: Vec<String>) -> Result<Self, Problem> {
        if percent != 0.0 && !(0.01..=100.0).contains(&percent) {
            let message = format!("A canary cannot have {percent}% of sessions.");
            return Err(invalid(message, "Use 0, or from 0.01 to 100."));
        }
        let is_valid = |caller: &String| (1..=limits::ID_BYTES).contains(&caller.len());
        if callers.len() > MAX_CALLERS || !callers.iter().all(is_valid) {
            let fix = format!("Name up to {MAX_CALLERS}, each in 1 to {} bytes.", limits::ID_BYTES);
            return Err(invalid("The canary's callers cannot be used.", fix));
        }
        Ok(Self { basis_points: (percent * 100.0).round() as u16, callers: callers.into_iter().collect() })
    }

    pub fn percent(&self) -> f64 {
        f64::from(self.basis_points) / 100.0
    }

    /// Every router gives the same answer, and a session stays in the audience as long as the share does not shrink.
    pub(crate) fn includes(&self, requester: &Requester, canary: &Pin) -> bool {
        let is_sampled = |session: &String| {
            // The version is part of the hash, so that each release is tried on different sessions.
            let version = canary.version.to_string();
            let hash = Digest::of_fields([canary.name.as_str(), &version, &requester.caller, session]);
            hash.as_number() % 10_000 < self.basis_points.into()
        };
        self.callers.contains(&requester.caller) || requester.session_id.as_ref().is_some_and(is_sampled)
    }
}

impl Default for Audience {
    fn default() -> Self {
        Self { basis_points: DEFAULT_BASIS_POINTS, callers: BTreeSet::new() }
    }
}

impl fmt::Display for Audience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = format!("{}% of sessions", self.percent());
        let share = (self.basis_points > 0 || self.callers.is_empty()).then_some(share);
        f.write_str(&share.into_iter().chain(self.callers.iter().cloned()).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::pin;

    fn sessions(percent: f64, canary: &str) -> BTreeSet<u32> {
        let audience = Audience::new(percent, Vec::new()).unwrap();
        let canary = pin(canary);
        let requester = |n: &u32| Requester { caller: "ann".into(), session_id: Some(n.to_string()) };
        (0..2000).filter(|n| audience.includes(&requester(n), &canary)).collect()
    }

    #[test]
    fn a_larger_share_keeps_its_sessions_and_another_version_gets_others() {
        let tenth = sessions(10.0, "pay@1.1.0");
        assert!((150..250).contains(&tenth.len()), "{}", tenth.len());
        assert!(tenth.is_subset(&sessions(30.0, "pay@1.1.0")));
        assert!(tenth.intersection(&sessions(10.0, "pay@1.2.0")).count() < 50);
    }

    #[test]
    fn a_request_with_no_session_gets_the_canary_only_by_its_callers_name() {
        let audience = Audience::new(100.0, vec!["ann".into()]).unwrap();
        let includes = |caller: &str| {
            audience.includes(&Requester { caller: caller.into(), session_id: None }, &pin("pay@1.1.0"))
        };
        assert_eq!(["ann", "bob"].map(includes), [true, false]);
    }

    #[test]
    fn an_impossible_share_or_an_empty_name_is_refused() {
        for percent in [-1.0, 0.001, 100.5, f64::NAN] {
            assert!(Audience::new(percent, Vec::new()).is_err(), "{percent}");
        }
        assert!(Audience::new(0.0, vec![String::new()]).is_err());
    }
}
