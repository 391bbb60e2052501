//! Converts routing results and learned examples to `skillet.v1` messages.

use skillet_proto::v1;
use skillet_routing::{
    Advice, Candidate, Decision, Expected, FilledArguments, Intent, Passage, RouteResult, Routing, Signals,
    Suggestion,
};

use super::wire::{skill, text, timestamp};
use crate::routing::SkillExample;

pub fn response(
    routed: RouteResult,
    filled: Option<FilledArguments>,
    include_skills: bool,
) -> v1::RouteResponse {
    let mut response = explanation(routed.routing);
    if include_skills {
        response.other_offered = routed.other_offered.into_iter().map(candidate).collect();
        for candidate in response.candidates.iter_mut().chain(&mut response.other_offered) {
            candidate.skill = routed.skills.get(candidate.name.as_str()).map(|manifest| skill(manifest));
        }
    }
    if let Some(FilledArguments { arguments, missing }) = filled {
        response.arguments_json = arguments.into_value().to_string();
        response.missing_arguments = missing;
    }
    response
}

pub(crate) fn explanation(routing: Routing) -> v1::RouteResponse {
    let decision = match routing.decision {
        Decision::Match => v1::Decision::Match,
        Decision::Several => v1::Decision::Several,
        Decision::Ambiguous => v1::Decision::Ambiguous,
        Decision::NoMatch => v1::Decision::NoMatch,
    };
    let intent = |Intent { text, skill, score, .. }| v1::Intent { text, skill: skill.to_string(), score };
    let domains = routing.domains.into_iter();
    let rewrites = routing.rewrites.into_iter();
    v1::RouteResponse {
        decision: decision.into(),
        confidence: routing.confidence,
        reason: routing.reason,
        question: routing.question.unwrap_or_default(),
        domains: domains.map(|it| v1::Domain { name: it.name, probability: it.probability }).collect(),
        candidates: routing.candidates.into_iter().map(candidate).collect(),
        offered: routing.offered.iter().map(ToString::to_string).collect(),
        intents: routing.intents.into_iter().map(intent).collect(),
        rewrites: rewrites.map(|rewrite| v1::Rewrite { from: rewrite.from, to: rewrite.to }).collect(),
        decided_by_llm: routing.decided_by_llm,
        keyword_only_reason: routing.keyword_only_reason.unwrap_or_default(),
        llm_fallback_reason: routing.llm_fallback_reason.unwrap_or_default(),
        ..Default::default()
    }
}

pub fn advice(Advice { expected, suggestions }: Advice) -> v1::Advice {
    let expected = expected.map(|Expected { name, ranked, is_offered }| {
        let (place, ranked) = ranked.unzip();
        v1::Expected {
            name: name.to_string(),
            place: place.unwrap_or_default() as u32,
            offered: is_offered,
            candidate: ranked.map(candidate),
        }
    });
    let suggestion = |it: Suggestion| v1::Suggestion {
        skill: text(it.skill),
        remedy: it.remedy.as_str().into(),
        text: it.text,
    };
    v1::Advice { expected, suggestions: suggestions.into_iter().map(suggestion).collect() }
}

fn candidate(candidate: Candidate) -> v1::Candidate {
    let Signals { meaning, keywords, contrast, domain, penalty, total } = candidate.signals;
    let passage =
        |it: Passage| v1::Passage { kind: it.kind.as_str().into(), text: it.text.unwrap_or_default() };
    v1::Candidate {
        name: candidate.name.to_string(),
        version: candidate.version.to_string(),
        score: candidate.score,
        why: candidate.why,
        skill: None,
        signals: Some(v1::Signals { meaning, keywords, contrast, domain, penalty, total }),
        drawn_by: candidate.drawn_by.map(passage),
        held_back_by: candidate.held_back_by.map(passage),
    }
}

pub(crate) fn example(SkillExample { skill, example }: SkillExample) -> v1::LearnedExample {
    v1::LearnedExample {
        example_id: example.id,
        skill: skill.to_string(),
        query: example.query,
        learned_at: Some(timestamp(example.at)),
    }
}
