//! Measures routing on a golden set, through the same [`SkillSelector`](crate::SkillSelector) that serves `Route`.

mod baseline;
mod golden;
mod metrics;
mod prediction;

pub use baseline::Baseline;
pub use golden::{GoldenCase, cases, skills};
pub use metrics::{Confusion, Metrics};
pub use prediction::{Prediction, predict};
