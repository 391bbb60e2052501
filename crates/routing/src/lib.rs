//! Finds the skills that fit a request: recalls by meaning and by keyword, ranks what was recalled,
//! and decides whether to answer with one skill, several, a question or none.

mod catalogue;
mod choose;
pub mod eval;
mod indexing;
mod meaning;
mod overlap;
mod profile;
mod question;
mod rank;
mod reading;
mod recall;
mod review;
mod routing;
mod siblings;
mod vectors;
mod words;

pub use choose::{Chooser, Filled};
pub use meaning::{DEFAULT_MODEL, Embedder, Meaning};
pub use overlap::Overlap;
pub use rank::Evidence;
pub use recall::Recall;
pub use review::{Review, RoutingRegression};
pub use routing::{Candidate, Decision, Domain, Intent, Query, Rewrite, Routed, Routing, Signals};
pub use vectors::IndexPlace;
pub use words::synonyms::Synonyms;

/// Hears about work that takes long enough to show.
pub trait Progress: Send + Sync {
    fn downloading(&self, file: &str, bytes: u64, total: Option<u64>);
    fn indexing(&self, skills: usize, total: usize);
}
