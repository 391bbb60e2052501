//! Makes one routing decision from the rankings of a request and of its clauses.

use std::collections::BTreeMap;

use skillet_skill::{Name, text::clip};

use super::{ranking::Ranking, scored::ScoredSkill};
use crate::{Decision, Intent, RouteResult, Routing, question};

/// Below this confidence, it is more likely than not that no skill fits.
const MIN_CONFIDENCE: f32 = 0.5;
/// Above this confidence, the nearest skills are still worth suggesting to the user or to an LLM.
pub(crate) const MIN_CONFIDENCE_TO_SUGGEST: f32 = 0.25;
/// A clause whose best skill scores less is too vague to be an intent of its own.
const MIN_INTENT_SCORE: f32 = 0.2;
/// A skill could serve a clause if it is this likely, relative to the clause's best.
const SERVING_ODDS: f32 = 0.2;

/// The weight of the clauses of a request with one intent, and of the whole of a request with several.
const SECONDARY_WEIGHT: f32 = 0.3;

/// A skill in one of the rankings.
#[derive(Clone, Copy)]
struct Entry {
    ranking: usize,
    position: usize,
    score: f32,
}

/// `rankings` has the whole request first, and then any clauses.
pub(crate) fn decide(rankings: &[Ranking], limit: usize) -> RouteResult {
    let whole = &rankings[0];
    let skill = |entry: &Entry| &rankings[entry.ranking].skills[entry.position];
    let intents = intents(rankings);
    let mut entries = merged(rankings, &intents);
    entries.truncate(limit.max(intents.len()));

    let names = |skills: &mut dyn Iterator<Item = &ScoredSkill>| {
        skills.map(|skill| format!("`{}`", skill.manifest().name)).collect::<Vec<_>>().join(", ")
    };
    let competitors = whole.competitors();
    let (decision, mut reason) = match whole.skills.first() {
        _ if !intents.is_empty() => (
            Decision::Several,
            format!("The request needs {} skills: {}.", intents.len(), names(&mut intents.iter().map(skill))),
        ),
        None => (Decision::NoMatch, "No skill has anything in common with the request.".into()),
        Some(_) if whole.confidence < MIN_CONFIDENCE => {
            (Decision::NoMatch, "No skill is likely to fit the request.".into())
        }
        Some(_) if competitors.len() > 1 => (
            Decision::Ambiguous,
            format!("These are too close to tell apart: {}.", names(&mut competitors.iter().copied())),
        ),
        Some(best) => {
            let how = if whole.tied > 1 {
                "has the highest priority of those that fit"
            } else {
                "fits, and is at least twice as likely as any other"
            };
            (Decision::Match, format!("`{}` {how}.", best.manifest().name))
        }
    };
    if intents.is_empty() {
        reason.extend(whole.leader_ruled_out());
    }
    let options: Vec<_> = match decision {
        Decision::Several => intents.iter().map(|entry| skill(entry).manifest()).collect(),
        _ if whole.confidence < MIN_CONFIDENCE_TO_SUGGEST => Vec::new(),
        _ => competitors.iter().map(|skill| skill.manifest()).collect(),
    };
    let confidence = intents
        .iter()
        .map(|entry| rankings[entry.ranking].confidence)
        .reduce(f32::max)
        .unwrap_or(whole.confidence);
    let routing = Routing {
        decision,
        confidence,
        reason,
        question: question::about(decision, &whole.part.typed, &options),
        domains: whole.domains.clone(),
        candidates: entries
            .iter()
            .map(|entry| rankings[entry.ranking].candidate(entry.position, entry.score, entry.ranking > 0))
            .collect(),
        intents: intents
            .iter()
            .map(|entry| Intent {
                text: rankings[entry.ranking].part.typed.clone(),
                skill: skill(entry).manifest().name.clone(),
                score: entry.score,
            })
            .collect(),
        rewrites: Vec::new(),
        decided_by_llm: false,
        keyword_only_reason: None,
        llm_fallback_reason: None,
    };
    let manifests = entries.iter().map(|entry| skill(entry).indexed.profile.manifest.clone());
    let skills = manifests.map(|manifest| (manifest.name.clone(), manifest)).collect();
    RouteResult { routing, skills, evidence: whole.evidence.clone() }
}

/// Decides for a request with a payload. The payload may choose among the skills that could serve the instruction,
/// but cannot bring in another skill.
pub(crate) fn decide_with_payload(whole: &[Ranking], instruction: &[Ranking], limit: usize) -> RouteResult {
    let (with, mut without) = (decide(whole, limit), decide(instruction, limit));
    let chosen: Vec<&Name> = match with.routing.decision {
        Decision::Match => with.routing.candidates.iter().take(1).map(|best| &best.name).collect(),
        _ => with.routing.intents.iter().map(|intent| &intent.skill).collect(),
    };
    let could_serve = |name: &&Name| instruction.iter().any(|part| part.could_be_served_by(name));
    let agrees = chosen.len() >= without.routing.intents.len().max(1) && chosen.iter().all(could_serve);
    if agrees || without.routing.decision == Decision::NoMatch {
        return with;
    }
    without.routing.reason += &format!(
        " Only “{}” was ranked; the rest is text to work on.",
        clip(&instruction[0].part.typed, 120)
    );
    without
}

/// Returns the best skill of each clause that asks for something, if there are at least two different ones.
fn intents(rankings: &[Ranking]) -> Vec<Entry> {
    let mut clauses: Vec<(usize, &Ranking)> = rankings.iter().enumerate().skip(1).collect();
    clauses.retain(|(_, clause)| clause.part.asks && clause.confidence >= MIN_CONFIDENCE);
    clauses.sort_by(|a, b| b.1.score(0).total_cmp(&a.1.score(0)));
    let mut intents: Vec<Entry> = Vec::new();
    for (ranking, clause) in clauses {
        // A clause that a skill already chosen could serve is only saying more about the same thing.
        let is_served = intents
            .iter()
            .any(|intent| clause.could_be_served_by(&rankings[intent.ranking].skills[0].manifest().name));
        if !is_served && clause.score(0) >= MIN_INTENT_SCORE {
            intents.push(Entry { ranking, position: 0, score: clause.score(0) });
        }
    }
    intents.sort_by_key(|intent| intent.ranking);
    if intents.len() > 1 { intents } else { Vec::new() }
}

/// Merges the rankings into one list, with each skill once. The skills that the decision names come first.
fn merged(rankings: &[Ranking], intents: &[Entry]) -> Vec<Entry> {
    let name = |entry: &Entry| &rankings[entry.ranking].skills[entry.position].manifest().name;
    // Each skill maps to its best entry, and to the probability that no part of the request wants it.
    let mut skills: BTreeMap<_, (Entry, f64)> = BTreeMap::new();
    for (index, ranking) in rankings.iter().enumerate() {
        let stands_alone = if intents.is_empty() { index == 0 } else { index > 0 && ranking.part.asks };
        let weight = if stands_alone {
            1.0
        } else if intents.is_empty() {
            SECONDARY_WEIGHT / (rankings.len() - 1) as f32
        } else {
            SECONDARY_WEIGHT
        };
        for position in 0..ranking.skills.len() {
            let entry = Entry { ranking: index, position, score: weight * ranking.score(position) };
            let (best, unwanted) = skills.entry(name(&entry)).or_insert((entry, 1.0));
            // With one intent, a negative keyword counts whichever clause it stands in.
            if intents.is_empty() && rankings[best.ranking].skills[best.position].is_ruled_out() {
                continue;
            }
            *best = if entry.score > best.score { entry } else { *best };
            *unwanted *= 1.0 - f64::from(entry.score);
        }
    }
    let mut entries: Vec<Entry> = skills
        .into_values()
        .map(|(best, unwanted)| Entry { score: (1.0 - unwanted) as f32, ..best })
        .collect();
    let whole = &rankings[0];
    let precedence = |entry: &Entry| match intents {
        [] => whole.skills[..whole.tied].iter().position(|skill| skill.manifest().name == *name(entry)),
        _ => intents.iter().any(|intent| name(intent) == name(entry)).then_some(0),
    };
    entries.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.position.cmp(&b.position)));
    entries.sort_by_cached_key(|entry| precedence(entry).unwrap_or(usize::MAX));
    entries
}

impl Ranking<'_> {
    fn score(&self, position: usize) -> f32 {
        self.confidence * self.skills[position].share
    }

    fn could_be_served_by(&self, name: &Name) -> bool {
        let is_likely = |skill: &ScoredSkill| skill.share >= SERVING_ODDS * self.skills[0].share;
        self.skills.iter().any(|skill| skill.manifest().name == *name && is_likely(skill))
    }

    /// Returns the skills that are tied for first place and have the same priority.
    fn competitors(&self) -> Vec<&ScoredSkill<'_>> {
        let tied = &self.skills[..self.tied];
        let is_competitor = |skill: &&ScoredSkill| skill.manifest().priority == tied[0].manifest().priority;
        tied.iter().filter(is_competitor).take(4).collect()
    }
}
