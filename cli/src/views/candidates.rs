//! The candidates of a routing decision.

use skillet_proto::v1::Candidate;

use super::format::{cells, listing};

/// A table of the text that drew the request to each candidate, and of any that held it back.
pub fn passages(candidates: &[Candidate]) -> Option<String> {
    let rows = candidates.iter().flat_map(|Candidate { name, drawn_by, held_back_by, .. }| {
        let drawn = drawn_by.iter().map(move |passage| cells([name, passage]));
        drawn.chain(held_back_by.iter().map(move |passage| cells([name, &format!("held back by {passage}")])))
    });
    listing(["SKILL", "DRAWN BY"], rows)
}
