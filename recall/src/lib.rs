//! Finds the skills that fit a request: classifies its domain, recalls by meaning and by keyword,
//! and ranks what was recalled.

mod catalogue;
mod domains;
mod hub;
mod keywords;
mod meaning;
mod rank;
mod recall;
mod routing;
mod terms;
mod vectors;

pub use meaning::{DEFAULT_MODEL, Meaning, ModelOptions};
pub use recall::Recall;
pub use routing::{Candidate, Decision, Domain, Routing, check_query};

/// Hears about work that takes long enough to show.
pub trait Progress: Send + Sync {
    fn downloading(&self, file: &str, bytes: u64, total: Option<u64>);
    fn indexing(&self, skills: usize, total: usize);
}
