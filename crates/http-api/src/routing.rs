//! A routing decision.

use serde::Serialize;
use skillet_proto::v1;
use utoipa::ToSchema;

use crate::{
    skill::Skill,
    values::{Json, each, given},
};

/// Which skills fit a request.
#[derive(Serialize, ToSchema)]
pub struct Routing {
    /// One of match, several, ambiguous and no_match. More may be added.
    decision: String,
    /// The probability that one of the first five candidates fits.
    confidence: f64,
    reason: String,
    /// What to ask the user, in the request's language.
    question: Option<String>,
    domains: Vec<Domain>,
    /// Best first.
    candidates: Vec<Candidate>,
    /// The names of the skills that a model should be shown, ten at most, whatever the decision.
    offered: Vec<String>,
    /// For several, each part of the request with its skill.
    intents: Vec<Intent>,
    rewrites: Vec<Rewrite>,
    arguments: Json,
    missing_arguments: Vec<String>,
    decided_by_llm: bool,
    keyword_only_reason: Option<String>,
    llm_fallback_reason: Option<String>,
    /// Pass it with the call that follows.
    route_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<Advice>,
    /// With include_skills, the offered skills that are not among the candidates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_offered: Vec<Candidate>,
    /// If tools were asked for, the offered skills as the provider's tool definitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Object>>)]
    tools: Option<Json>,
}

#[derive(Serialize, ToSchema)]
struct Domain {
    name: String,
    probability: f64,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Candidate {
    name: String,
    version: String,
    /// The probability that this is the right skill.
    score: f64,
    why: String,
    signals: Signals,
    #[serde(skip_serializing_if = "Option::is_none")]
    drawn_by: Option<Passage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    held_back_by: Option<Passage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skill: Option<Skill>,
}

/// The components of a score.
#[derive(Serialize, ToSchema)]
struct Signals {
    meaning: Option<f64>,
    keywords: f64,
    contrast: f64,
    domain: f64,
    penalty: f64,
    total: f64,
}

/// One of a skill's texts.
#[derive(Serialize, ToSchema)]
struct Passage {
    kind: String,
    text: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Intent {
    text: String,
    skill: String,
    score: f64,
}

/// A typo that was corrected, or a synonym that was applied.
#[derive(Serialize, ToSchema)]
struct Rewrite {
    from: String,
    to: String,
}

/// What the skills' author could change.
#[derive(Serialize, ToSchema)]
pub struct Advice {
    expected: Option<Expected>,
    suggestions: Vec<Suggestion>,
}

#[derive(Serialize, ToSchema)]
struct Expected {
    name: String,
    place: Option<u32>,
    offered: bool,
    candidate: Option<Candidate>,
}

#[derive(Serialize, ToSchema)]
struct Suggestion {
    skill: Option<String>,
    remedy: String,
    text: String,
}

impl From<v1::RouteResponse> for Routing {
    fn from(routed: v1::RouteResponse) -> Self {
        let domain = |it: v1::Domain| Domain { name: it.name, probability: rounded(it.probability) };
        Self {
            decision: routed.decision().label(),
            confidence: rounded(routed.confidence),
            reason: routed.reason,
            question: given(routed.question),
            domains: routed.domains.into_iter().map(domain).collect(),
            candidates: each(routed.candidates),
            offered: routed.offered,
            intents: each(routed.intents),
            rewrites: routed.rewrites.into_iter().map(|it| Rewrite { from: it.from, to: it.to }).collect(),
            arguments: Json::of(routed.arguments_json),
            missing_arguments: routed.missing_arguments,
            decided_by_llm: routed.decided_by_llm,
            keyword_only_reason: given(routed.keyword_only_reason),
            llm_fallback_reason: given(routed.llm_fallback_reason),
            route_id: given(routed.route_id),
            advice: routed.advice.map(Into::into),
            other_offered: each(routed.other_offered),
            tools: Json::if_given(routed.tools_json),
        }
    }
}

impl From<v1::Candidate> for Candidate {
    fn from(candidate: v1::Candidate) -> Self {
        let signals = candidate.signals.unwrap_or_default();
        let passage = |it: v1::Passage| Passage { kind: it.kind, text: given(it.text) };
        Self {
            name: candidate.name,
            version: candidate.version,
            score: rounded(candidate.score),
            why: candidate.why,
            signals: Signals {
                meaning: signals.meaning.map(rounded),
                keywords: rounded(signals.keywords),
                contrast: rounded(signals.contrast),
                domain: rounded(signals.domain),
                penalty: rounded(signals.penalty),
                total: rounded(signals.total),
            },
            drawn_by: candidate.drawn_by.map(passage),
            held_back_by: candidate.held_back_by.map(passage),
            skill: candidate.skill.map(Into::into),
        }
    }
}

impl From<v1::Intent> for Intent {
    fn from(v1::Intent { text, skill, score }: v1::Intent) -> Self {
        Self { text, skill, score: rounded(score) }
    }
}

impl From<v1::Advice> for Advice {
    fn from(v1::Advice { expected, suggestions }: v1::Advice) -> Self {
        let suggestion =
            |it: v1::Suggestion| Suggestion { skill: given(it.skill), remedy: it.remedy, text: it.text };
        Self {
            expected: expected.map(|expected| Expected {
                name: expected.name,
                place: Some(expected.place).filter(|place| *place > 0),
                offered: expected.offered,
                candidate: expected.candidate.map(Into::into),
            }),
            suggestions: suggestions.into_iter().map(suggestion).collect(),
        }
    }
}

fn rounded(value: f32) -> f64 {
    (f64::from(value) * 1e4).round() / 1e4
}
