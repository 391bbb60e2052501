//! Routes one golden case, and records the result.

use serde::Serialize;
use serde_json::Value;
use skillet_skill::{Name, Problem, arguments::RawArguments, json::canonical};

use super::golden::GoldenCase;
use crate::{Decision, Evidence, Query, SkillSelector};

const RANKED: usize = 10;

/// The result of routing one case.
#[derive(Debug, Serialize)]
pub struct Prediction {
    pub query: String,
    pub kind: Option<String>,
    pub ranked: Vec<Name>,
    pub offered: Vec<Name>,
    pub confidence: f32,
    pub decision: Decision,
    pub reason: String,
    pub scores: Vec<f32>,
    pub intents: Vec<Name>,
    pub keyword_only_reason: Option<String>,
    pub llm_fallback_reason: Option<String>,
    /// For a case with arguments, whether the first skill is an expected one and accepts the arguments.
    pub arguments_valid: Option<bool>,
    /// With an LLM, whether the extracted arguments equal those of the case.
    pub arguments_equal: Option<bool>,
    pub evidence: Option<Evidence>,
}

pub async fn predict(selector: &SkillSelector, case: &GoldenCase) -> Result<Prediction, Problem> {
    let query = Query { limit: RANKED, ..case.query.clone() };
    // With no LLM, the caller supplies the arguments, so the case's own arguments are used.
    let given =
        |expected: &RawArguments| if selector.has_llm() { RawArguments::default() } else { expected.clone() };
    let mut sent = case.arguments.as_ref().map(given);
    let (mut routed, missing) = selector.select(&query, sent.as_mut()).await?;
    let (mut arguments_valid, mut arguments_equal) = (None, None);
    if let Some((expected, mut sent)) = case.arguments.as_ref().zip(sent) {
        // Arguments are measured whatever the decision, but only those of a match have been filled in.
        if missing.is_none() {
            selector.fill(&query, &mut routed, &mut sent).await;
        }
        let fitted = |sent: RawArguments| {
            let skill = routed.first().filter(|skill| case.expect.contains(&skill.name))?;
            let valid = sent.validate(skill, skill.min_effects()).ok()?;
            Some(canonical(&serde_json::from_str::<Value>(valid.json.as_str()).ok()?))
        };
        let got = fitted(sent);
        arguments_valid = Some(got.is_some());
        arguments_equal = selector.has_llm().then(|| got.is_some() && got == fitted(expected.clone()));
    }
    let routing = routed.routing;
    Ok(Prediction {
        query: query.text,
        kind: case.kind.clone(),
        offered: routing.offered,
        scores: routing.candidates.iter().map(|candidate| candidate.score).collect(),
        ranked: routing.candidates.into_iter().map(|candidate| candidate.name).collect(),
        confidence: routing.confidence,
        decision: routing.decision,
        reason: routing.reason,
        intents: routing.intents.into_iter().map(|intent| intent.skill).collect(),
        keyword_only_reason: routing.keyword_only_reason,
        llm_fallback_reason: routing.llm_fallback_reason,
        arguments_valid,
        arguments_equal,
        evidence: routed.evidence,
    })
}
