//! Collects the measured figures, and compares them with their limits.

use std::time::Instant;

use comfy_table::{Table, presets};
use serde_json::{Map, Value};

enum Bound {
    AtLeast(f64),
    AtMost(f64),
}
use Bound::{AtLeast, AtMost};

/// For each of these figures, the limit that fails the benchmark, and a stricter goal that is only reported.
const LIMITS: [(&str, Bound, Option<Bound>); 23] = [
    ("throughput_vs_bare", AtLeast(0.4), Some(AtLeast(0.7))),
    ("p50_vs_bare", AtMost(2.5), Some(AtMost(1.5))),
    ("throughput_vs_restate", AtLeast(1.0), Some(AtLeast(3.0))),
    ("p50_vs_restate", AtMost(0.6), Some(AtMost(0.3))),
    ("sandbox_vs_bare", AtMost(3.0), Some(AtMost(1.5))),
    ("route_vs_onnx_f32", AtMost(1.0), Some(AtMost(0.35))),
    ("embedding_vs_onnx_int8", AtMost(1.0), None),
    ("route_with_context_vs_plain", AtMost(2.0), None),
    ("invoke_small_http_vs_grpc", AtLeast(0.8), None),
    ("invoke_small_mcp_vs_grpc", AtLeast(0.6), None),
    ("invoke_large_http_vs_grpc", AtLeast(0.8), None),
    ("invoke_large_mcp_vs_grpc", AtLeast(0.6), None),
    ("route_small_http_vs_grpc", AtLeast(0.8), None),
    ("route_small_mcp_vs_grpc", AtLeast(0.6), None),
    ("route_large_http_vs_grpc", AtLeast(0.8), None),
    ("route_large_mcp_vs_grpc", AtLeast(0.6), None),
    ("reconcile_csv_10000_vs_pandas", AtMost(1.0), None),
    ("reconcile_csv_100000_vs_pandas", AtMost(1.0), None),
    ("reconcile_xlsx_10000_vs_pandas", AtMost(1.0), None),
    ("reconcile_xlsx_100000_vs_pandas", AtMost(1.0), None),
    ("four_workers_vs_one", AtLeast(3.5), None),
    ("components_growth_vs_bound", AtMost(1.0), None),
    ("components_idle_worker_mb", AtMost(100.0), None),
];

#[derive(Default)]
pub struct Figures(Vec<(String, f64)>);

impl Figures {
    pub fn record(&mut self, key: impl Into<String>, value: f64) {
        let key = key.into();
        eprintln!("  {key}: {}", shown(value));
        self.0.push((key, value));
    }

    /// Records the median of the rounds' ratios, so that noise which slows both systems in a round cancels out.
    /// For a figure with a limit, the lowest and highest ratio are recorded too, to show the spread.
    pub fn record_ratio(&mut self, key: impl Into<String>, ours: &[f64], theirs: &[f64]) {
        let key = key.into();
        let ratios: Vec<f64> = ours.iter().zip(theirs).map(|(ours, theirs)| ours / theirs).collect();
        self.record(&key, median(&ratios));
        if LIMITS.iter().any(|(name, ..)| *name == key) {
            self.record(format!("{key}_lowest"), ratios.iter().copied().fold(f64::NAN, f64::min));
            self.record(format!("{key}_highest"), ratios.iter().copied().fold(f64::NAN, f64::max));
        }
    }

    pub fn missed(&self) -> Vec<&str> {
        let misses =
            |key: &str, value| LIMITS.iter().any(|(name, must, _)| *name == key && !must.holds(value));
        self.0.iter().filter(|(key, value)| misses(key, *value)).map(|(key, _)| key.as_str()).collect()
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        let fields =
            self.0.iter().map(|(key, value)| (key.clone(), Value::from((value * 1e3).round() / 1e3)));
        serde_json::to_string_pretty(&Map::from_iter(fields))
    }

    /// The figures that have a limit come last, where a terminal still shows them.
    pub fn table(&self) -> Table {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(["Figure", "Measured", "Must reach", "Aim"]);
        for (key, value) in self.0.iter().filter(|(key, _)| LIMITS.iter().all(|(name, ..)| name != key)) {
            table.add_row([key.clone(), shown(*value)]);
        }
        for (key, must, aim) in &LIMITS {
            let Some((_, value)) = self.0.iter().find(|(name, _)| name == key) else { continue };
            let aim = aim.as_ref().map(|aim| aim.verdict(*value)).unwrap_or_default();
            table.add_row([key.to_string(), shown(*value), must.verdict(*value), aim]);
        }
        table
    }
}

impl Bound {
    fn holds(&self, value: f64) -> bool {
        match *self {
            AtLeast(least) => value >= least,
            AtMost(most) => value <= most,
        }
    }

    fn verdict(&self, value: f64) -> String {
        let verdict = if self.holds(value) { "met" } else { "missed" };
        match self {
            AtLeast(least) => format!("≥ {least}: {verdict}"),
            AtMost(most) => format!("≤ {most}: {verdict}"),
        }
    }
}

fn shown(value: f64) -> String {
    format!("{value:.*}", if value >= 100.0 { 0 } else { 2 })
}

pub fn median(values: &[f64]) -> f64 {
    percentile(values, 50)
}

/// Uses the nearest-rank method. With no values the result is NaN, which meets no limit.
pub fn percentile(values: &[f64], percent: usize) -> f64 {
    let Some(rank) = (values.len() * percent).div_ceil(100).checked_sub(1) else { return f64::NAN };
    *values.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1
}

pub fn millis_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

pub fn megabytes(bytes: Option<u64>) -> f64 {
    bytes.map_or(f64::NAN, |bytes| bytes as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_on_the_wrong_side_of_its_bound_or_with_no_data_is_missed() {
        let mut figures = Figures::default();
        figures.record_ratio("throughput_vs_bare", &[3.0, 90.0, 6.0], &[10.0, 10.0, 20.0]);
        figures.record("throughput_vs_restate", 1.0);
        figures.record("p50_vs_bare", 2.6);
        figures.record("p50_vs_restate", median(&[]));
        figures.record("sandbox_vs_bare", percentile(&[9.0, 1.0, 3.0, 2.0], 75));
        assert_eq!(figures.missed(), ["throughput_vs_bare", "p50_vs_bare", "p50_vs_restate"]);
        let json: Value = serde_json::from_str(&figures.to_json().unwrap()).unwrap();
        let [lowest, highest] = ["lowest", "highest"].map(|end| &json[format!("throughput_vs_bare_{end}")]);
        assert_eq!([lowest, highest], [0.3, 9.0]);
    }
}
