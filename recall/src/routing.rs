use std::sync::Arc;

use skillet_skill::{
    Code, Manifest, Problem, Retry, limits,
    text::{clip, size},
};

/// The answer to one request.
#[derive(Debug)]
pub struct Routing {
    pub decision: Decision,
    pub confidence: f32,
    pub domains: Vec<Domain>,
    /// Best first.
    pub candidates: Vec<Candidate>,
    /// Why the model or the vector index took no part.
    pub keyword_only_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Match,
    Ambiguous,
    NoMatch,
}

#[derive(Clone, Debug)]
pub struct Domain {
    pub name: String,
    pub probability: f32,
}

#[derive(Debug)]
pub struct Candidate {
    pub skill: Arc<Manifest>,
    pub score: f32,
    pub why: String,
}

impl Routing {
    /// The skill to run, if exactly one clearly fits.
    pub fn chosen(&self) -> Result<&Arc<Manifest>, Problem> {
        let nearest = |count| {
            let about = |candidate: &Candidate| {
                format!("`{}` ({})", candidate.skill.name, clip(&candidate.skill.description, 120))
            };
            self.candidates.iter().take(count).map(about).collect::<Vec<_>>().join(", ")
        };
        let (code, message, fix) = match (self.decision, self.candidates.first()) {
            (Decision::Match, Some(best)) => return Ok(&best.skill),
            (Decision::Ambiguous, _) => (
                Code::AMBIGUOUS,
                format!("Two skills fit about equally: {}.", nearest(2)),
                "Ask the user which is meant, and call it by name.",
            ),
            (_, Some(_)) => (
                Code::NO_MATCH,
                format!("No skill fits the request. The nearest: {}.", nearest(3)),
                "Reword the request, call a skill by name, or answer without one.",
            ),
            (_, None) => (
                Code::NO_MATCH,
                "No skill fits the request.".into(),
                "Reword the request, or answer without a skill.",
            ),
        };
        Err(Problem::new(code, message, fix, Retry::SameId))
    }
}

pub fn check_query(query: &str) -> Result<(), Problem> {
    if query.len() > limits::QUERY_BYTES {
        let message = format!(
            "The query is {} bytes, over the limit of {}.",
            query.len(),
            size(limits::QUERY_BYTES as u64)
        );
        return Err(Problem::new(
            Code::REQUEST_TOO_LARGE,
            message,
            "Say only what is wanted, and put the data in the arguments.",
            Retry::SameId,
        ));
    }
    if query.trim().is_empty() {
        return Err(Problem::new(
            Code::REQUEST_INVALID,
            "The query is empty.",
            "Say what is wanted, in the user's words.",
            Retry::SameId,
        ));
    }
    Ok(())
}
