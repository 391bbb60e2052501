//! Makes one routing decision from the rankings of a request and of its clauses.

use itertools::Itertools;
use skillet_skill::{Name, text::clip};

use super::{
    merge::{Entry, intents, merged},
    offer, penalty,
    ranking::Ranking,
};
use crate::{Decision, Intent, RouteResult, Routing, question};

/// Above this confidence, the nearest skills are still worth suggesting to the user or to an LLM.
pub(crate) const MIN_CONFIDENCE_TO_SUGGEST: f32 = 0.3;

/// `rankings` has the whole request first, and then any clauses. The skills of `also_offer` are offered in any case.
pub(crate) fn decide(rankings: &[Ranking], limit: usize, also_offer: &[Name]) -> RouteResult {
    let whole = &rankings[0];
    let intents = intents(rankings);
    let mut entries = merged(rankings, &intents);
    let eligible = entries.iter().filter(|entry| !entry.skill().is_ruled_out());
    let offered = offer::choose(eligible.map(|entry| (entry.name(), entry.share)), also_offer);
    let beyond = entries.split_off(limit.max(intents.len()).min(entries.len()));
    entries.extend(beyond.into_iter().filter(|entry| offered.contains(entry.name())));

    let named = match &intents[..] {
        [] => whole.asked_about(),
        intents => intents.iter().map(|intent| intent.skill().manifest()).collect(),
    };
    let names = named.iter().map(|skill| format!("`{}`", skill.name)).join(", ");
    let (decision, mut reason) = match intents.len() {
        0 => whole.judge(&names),
        count => (Decision::Several, format!("The request needs {count} skills: {names}.")),
    };
    if intents.is_empty() {
        reason.extend(whole.leader_ruled_out());
    }
    let is_too_unlikely = intents.is_empty() && whole.confidence < MIN_CONFIDENCE_TO_SUGGEST;
    let confidence = intents.iter().map(|intent| intent.ranking.confidence).reduce(f32::max);
    let candidate = |entry: &Entry| entry.ranking.candidate(entry.position, entry.score, entry.clause > 0);
    let intent = |entry: &Entry| Intent {
        text: entry.ranking.input.part.typed.clone(),
        skill: entry.name().clone(),
        score: entry.score,
    };
    let routing = Routing {
        decision,
        confidence: confidence.unwrap_or(whole.confidence),
        reason,
        question: question::about(
            decision,
            &whole.input.part.typed,
            if is_too_unlikely { &[] } else { &named },
        ),
        domains: whole.domains.clone(),
        candidates: entries.iter().map(candidate).collect(),
        offered,
        intents: intents.iter().map(intent).collect(),
        rewrites: Vec::new(),
        decided_by_llm: false,
        keyword_only_reason: None,
        llm_fallback_reason: None,
    };
    let skills = entries.iter().map(|entry| (entry.name().clone(), entry.skill().indexed.manifest().clone()));
    let evidence = whole.evidence.clone();
    let bar = |entry: &Entry| {
        // With one intent, a negative counts wherever it is in the request, even if another clause drew the skill.
        let is_for_whole = intents.is_empty() && entry.clause > 0;
        let in_whole = || is_for_whole.then(|| penalty::of(whole.input, entry.skill().indexed).bar)?;
        Some((entry.name().clone(), entry.skill().bar.or_else(in_whole)?.into()))
    };
    let mut routed = RouteResult {
        routing,
        other_offered: Vec::new(),
        skills: skills.collect(),
        evidence,
        barred: entries.iter().filter_map(bar).collect(),
        named: entries
            .iter()
            .filter(|entry| entry.skill().is_named)
            .map(|entry| entry.name().clone())
            .collect(),
        outweighed_instruction: None,
        from_context: false,
    };
    routed.truncate(limit);
    routed
}

/// Decides for a request with a payload. The payload may choose among the skills that could serve the instruction. It
/// brings in another skill only if none fits the instruction.
pub(crate) fn decide_with_payload(
    whole: &[Ranking],
    instruction: &[Ranking],
    limit: usize,
    also_offer: &[Name],
) -> RouteResult {
    let (mut with, mut without) = (decide(whole, limit, also_offer), decide(instruction, limit, also_offer));
    let chosen: Vec<&Name> = match with.routing.decision {
        Decision::Match => with.routing.candidates.iter().take(1).map(|best| &best.name).collect(),
        _ => with.routing.intents.iter().map(|intent| &intent.skill).collect(),
    };
    let could_serve = |name: &&Name| instruction.iter().any(|part| part.could_be_served_by(name));
    let agrees = chosen.len() >= without.routing.intents.len().max(1) && chosen.iter().all(could_serve);
    if agrees || without.routing.decision == Decision::NoMatch {
        let leader = |routed: &RouteResult| routed.first().map(|skill| skill.name.clone());
        let is_outweighed = without.routing.decision == Decision::NoMatch
            || with.routing.decision == Decision::Match && leader(&with) != leader(&without);
        with.outweighed_instruction = is_outweighed.then(|| instruction[0].input.part.typed.clone());
        return with;
    }
    let ranked = clip(&instruction[0].input.part.typed, 120);
    without.routing.reason += &format!(" Only “{ranked}” was ranked; the rest is text to work on.");
    without
}
