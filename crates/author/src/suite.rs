//! The results of one version's test cases, and their metrics.

use std::{collections::HashMap, time::Duration};

use skillet_skill::{
    Code, State,
    cases::{Observed, Tier},
};

pub struct Suite {
    pub name: String,
    pub version: String,
    pub cases: Vec<CaseResult>,
}

pub struct CaseResult {
    pub name: String,
    pub tier: Tier,
    pub arguments: String,
    pub status: Status,
    /// What the run gave, or `None` if the case was not run.
    pub seen: Option<Observed>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Passed,
    Failed(Vec<String>),
    Skipped(String),
}

/// A rate or a mean is `None` if there is nothing to compute it from.
#[derive(Debug, PartialEq)]
pub struct Metrics {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub success_rate: Option<f64>,
    /// Among the runs whose arguments were accepted, the share that gave neither an output nor a question.
    pub no_valid_result_rate: Option<f64>,
    pub mean_time: Option<Duration>,
    /// The mean over the runs that met a simulated failure and still gave an output.
    pub mean_time_to_recover: Option<Duration>,
}

/// The names of the cases whose results differ from those of another version.
#[derive(Debug, Default, PartialEq)]
pub struct Comparison<'a> {
    pub broken: Vec<&'a str>,
    pub mended: Vec<&'a str>,
    /// The cases that pass in both versions, with different outputs.
    pub changed: Vec<&'a str>,
}

impl Status {
    pub fn of(differences: Vec<String>) -> Self {
        if differences.is_empty() { Self::Passed } else { Self::Failed(differences) }
    }
}

impl Suite {
    pub fn figures(&self, tier: Option<Tier>) -> Metrics {
        let cases = || self.cases.iter().filter(|case| tier.is_none_or(|tier| case.tier == tier));
        let count = |wanted: fn(&Status) -> bool| cases().filter(|case| wanted(&case.status)).count();
        let (passed, failed) =
            (count(|status| *status == Status::Passed), count(|status| matches!(status, Status::Failed(_))));
        let is_a_refusal = |seen: &Observed| {
            seen.state == State::Rejected
                || seen.problem.as_ref().is_some_and(|problem| problem.code == Code::PARAM_INVALID)
        };
        let runs: Vec<&Observed> =
            cases().flat_map(|case| &case.seen).filter(|seen| !is_a_refusal(seen)).collect();
        let without_result = runs
            .iter()
            .filter(|seen| {
                !seen.state.has_a_result()
                    && !matches!(seen.state, State::NeedsInput | State::NeedsConfirmation)
            })
            .count();
        let rate = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        let mean = |times: Vec<Duration>| times.iter().sum::<Duration>().checked_div(times.len() as u32);
        Metrics {
            passed,
            failed,
            skipped: cases().count() - passed - failed,
            success_rate: rate(passed, passed + failed),
            no_valid_result_rate: rate(without_result, runs.len()),
            mean_time: mean(runs.iter().map(|seen| seen.time).collect()),
            mean_time_to_recover: mean(runs.iter().filter_map(|seen| seen.recovery).collect()),
        }
    }

    pub fn against<'a>(&'a self, other: &Self) -> Comparison<'a> {
        let before: HashMap<&str, &CaseResult> =
            other.cases.iter().map(|case| (case.name.as_str(), case)).collect();
        let output = |case: &CaseResult| case.seen.as_ref().map(|seen| seen.output.clone());
        let mut found = Comparison::default();
        for case in &self.cases {
            let Some(before) = before.get(case.name.as_str()) else { continue };
            match (&before.status, &case.status) {
                (Status::Passed, Status::Failed(_)) => found.broken.push(&case.name),
                (Status::Failed(_), Status::Passed) => found.mended.push(&case.name),
                (Status::Passed, Status::Passed) if output(before) != output(case) => {
                    found.changed.push(&case.name)
                }
                _ => {}
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_and_skips_are_no_runs() {
        let case = |status, state: Option<State>, millis, recovery: Option<u64>| CaseResult {
            name: String::new(),
            tier: Tier::Edge,
            arguments: String::new(),
            status,
            seen: state.map(|state| Observed {
                time: Duration::from_millis(millis),
                recovery: recovery.map(Duration::from_millis),
                ..Observed::without_a_run(state, None)
            }),
        };
        let cases = vec![
            case(Status::Passed, Some(State::Succeeded), 10, None),
            case(Status::Passed, Some(State::Degraded), 50, Some(40)),
            case(Status::Passed, Some(State::NeedsInput), 10, None),
            case(Status::Passed, Some(State::Rejected), 0, None),
            case(Status::Failed(vec![]), Some(State::Failed), 30, None),
            case(Status::Skipped(String::new()), None, 0, None),
        ];
        let suite = Suite { name: String::new(), version: String::new(), cases };
        let expected = Metrics {
            passed: 4,
            failed: 1,
            skipped: 1,
            success_rate: Some(0.8),
            no_valid_result_rate: Some(0.25),
            mean_time: Some(Duration::from_millis(25)),
            mean_time_to_recover: Some(Duration::from_millis(40)),
        };
        assert_eq!(suite.figures(None), expected);
        assert_eq!(suite.figures(Some(Tier::Happy)).success_rate, None);
    }
}
