//! A request, and the answer to it. A [`Routing`] is stored as an event, so its fields are a format.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use semver::Version;
use serde::{Deserialize, Serialize};
use skillet_skill::{
    Code, Manifest, Name, Problem, Retry, limits,
    text::{clip, size},
};
use tokio::time::Instant;

use crate::Evidence;

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub text: String,
    /// Only skills of these domains, unless it is empty.
    pub domains: Vec<String>,
    /// Earlier turns and known facts. Only an LLM reads it.
    pub context: String,
    /// The skills whose canary this request gets.
    pub canaries: Vec<Name>,
    /// The only skills that its caller may learn of, unless it is `None`.
    pub only: Option<Arc<HashSet<Name>>>,
    /// How many candidates to return. Each intent's skill is returned in any case.
    pub limit: usize,
    /// When the caller stops waiting.
    pub answer_by: Option<Instant>,
}

/// A routing with the very manifests that were ranked.
#[derive(Debug)]
pub struct Routed {
    pub routing: Routing,
    pub skills: HashMap<Name, Arc<Manifest>>,
    pub evidence: Option<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    pub decision: Decision,
    /// The chance that a skill among the first candidates fits the request.
    pub confidence: f32,
    pub reason: String,
    /// What to ask the user, when nothing can be run yet.
    pub question: Option<String>,
    pub domains: Vec<Domain>,
    /// Best first.
    pub candidates: Vec<Candidate>,
    /// For [`Decision::Several`], in the request's order.
    pub intents: Vec<Intent>,
    pub rewrites: Vec<Rewrite>,
    pub decided_by_llm: bool,
    /// Why the model or the vector index took no part.
    pub keyword_only_reason: Option<String>,
    /// Why an LLM that was asked took no part.
    pub llm_fallback_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Match,
    Several,
    Ambiguous,
    NoMatch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    pub name: String,
    pub probability: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub name: Name,
    pub version: Version,
    /// The chance that this is the skill.
    pub score: f32,
    pub why: String,
    pub signals: Signals,
}

/// `total` is the weighted sum of the first four, less the share of it that `penalty` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signals {
    pub meaning: Option<f32>,
    pub keywords: f32,
    /// How it fares against its nearest rivals, by what tells their texts apart.
    pub contrast: f32,
    pub domain: f32,
    pub penalty: f32,
    pub total: f32,
}

/// One part of a request, and the skill for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub text: String,
    pub skill: Name,
    pub score: f32,
}

/// A word of the request that was read as another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    pub from: String,
    pub to: String,
}

impl Decision {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Match => "match",
            Self::Several => "several",
            Self::Ambiguous => "ambiguous",
            Self::NoMatch => "no_match",
        }
    }
}

impl Routed {
    pub fn first(&self) -> Option<&Arc<Manifest>> {
        self.skills.get(&self.routing.candidates.first()?.name)
    }

    /// The skill to run, if exactly one clearly fits.
    pub fn chosen(&self) -> Result<&Arc<Manifest>, Problem> {
        let Routing { decision, reason, question, candidates, .. } = &self.routing;
        let question = question.as_deref().unwrap_or_default();
        let (code, fix) = match (decision, self.first()) {
            (Decision::Match, Some(skill)) => return Ok(skill),
            (Decision::Ambiguous, _) => {
                (Code::AMBIGUOUS, format!("Ask the user, and call that skill by name: {question}"))
            }
            (Decision::Several, _) => {
                (Code::SEVERAL_SKILLS, "Call each skill by name, with a request_id of its own.".into())
            }
            _ => (Code::NO_MATCH, format!("Answer without a skill, or ask the user: {question}")),
        };
        let nearest = candidates.iter().take(3).filter_map(|candidate| self.skills.get(&candidate.name));
        let nearest: Vec<String> =
            nearest.map(|skill| format!("`{}` ({})", skill.name, clip(&skill.description, 120))).collect();
        let message = match decision {
            Decision::Several => reason.clone(),
            _ if nearest.is_empty() => reason.clone(),
            _ => format!("{reason} The nearest: {}.", nearest.join(", ")),
        };
        Err(Problem::new(code, message, fix, Retry::SameId))
    }
}

impl Query {
    pub(crate) fn may_see(&self, skill: &Manifest) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&skill.name))
    }

    pub fn check(&self) -> Result<(), Problem> {
        let domain_bytes = self.domains.iter().map(|domain| domain.len() + 1).sum();
        for (what, bytes, limit, fix) in [
            (
                "query",
                self.text.len(),
                limits::QUERY_BYTES,
                "Say only what is wanted, and put the data in the arguments.",
            ),
            ("context", self.context.len(), limits::CONTEXT_BYTES, "Send only the last few turns."),
            ("list of domains", domain_bytes, limits::QUERY_BYTES, "Name fewer, or none to allow them all."),
        ] {
            if bytes > limit {
                let message =
                    format!("The {what} is {bytes} bytes, over the limit of {}.", size(limit as u64));
                return Err(Problem::new(Code::REQUEST_TOO_LARGE, message, fix, Retry::SameId));
            }
        }
        if self.text.trim().is_empty() {
            let fix = "Say what is wanted, in the user's words.";
            return Err(Problem::new(Code::REQUEST_INVALID, "The query is empty.", fix, Retry::SameId));
        }
        Ok(())
    }
}
