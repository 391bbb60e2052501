//! Everything that is done with a text's words, and needs no model.

pub(crate) mod clauses;
pub(crate) mod cue;
pub(crate) mod keywords;
pub(crate) mod material;
pub(crate) mod negatives;
pub(crate) mod prohibitions;
pub(crate) mod spelling;
pub(crate) mod synonyms;
pub(crate) mod terms;

use regex::Regex;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}
