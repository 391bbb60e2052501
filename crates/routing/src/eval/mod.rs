//! Measures routing on a golden set, through the same [`Chooser`](crate::Chooser) that serves `Route`.

mod baseline;
mod golden;
mod metrics;
mod prediction;

pub use baseline::Baseline;
pub use golden::{Case, cases, skills};
pub use metrics::{Confusion, Figures};
pub use prediction::{Prediction, predict};
