//! Compares an evaluation with an earlier one, to find regressions.

use serde_json::{Value, json};

use super::metrics::{Metrics, rounded};

/// The metrics in which a fall counts as a regression.
const GUARDED: [&str; 8] = [
    "top1",
    "recall_at_5",
    "kept",
    "rejection",
    "rejection_at_95",
    "several_found",
    "argument_validity",
    "argument_match",
];

/// The metrics of an earlier evaluation.
pub struct Baseline(Vec<(&'static str, f64)>);

impl Baseline {
    pub fn new(json: &Value) -> Result<Self, String> {
        let share = |name: &'static str| match json[name].as_f64() {
            Some(share @ 0.0..=1.0) => Ok((name, share)),
            _ => Err(format!("its `{name}` is not a share from 0 to 1")),
        };
        let shares: Vec<_> =
            GUARDED.into_iter().filter(|name| !json[name].is_null()).map(share).collect::<Result<_, _>>()?;
        if shares.is_empty() { Err("it has no figure, such as `top1`".into()) } else { Ok(Self(shares)) }
    }

    /// Describes each metric that fell by more than `tolerance`.
    pub fn regressions(&self, metrics: &Metrics, tolerance: f64) -> Vec<String> {
        let metrics = json!(metrics);
        let regression = |(name, before): &(&str, f64)| match metrics[name].as_f64() {
            Some(now) => {
                (rounded(before - now) > tolerance).then(|| format!("{name} fell from {before} to {now}"))
            }
            None => Some(format!("{name} was {before}, and is no longer measured")),
        };
        self.0.iter().filter_map(regression).collect()
    }
}
