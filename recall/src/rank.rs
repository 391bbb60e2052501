//! Scores the recalled skills, and decides whether the best one is good enough.

use std::collections::HashMap;

use skillet_encoder::dot;

use crate::{
    Candidate, Decision, Domain,
    catalogue::Catalogue,
    meaning::Sense,
    terms::{Term, chinese_share, terms},
};

const MEANING_WEIGHT: f32 = 0.7;
/// A skill's mean vector is steadier than its one nearest text.
const CENTROID_WEIGHT: f32 = 0.7;
/// The domain is only a prior: a wrong guess must not hide the right skill.
const DOMAIN_WEIGHT: f32 = 0.03;
const NEGATIVE_KEYWORD_FACTOR: f32 = 0.5;
const LEAST_MATCH: f32 = 0.33;
/// A request shares few words even with the right skill.
const LEAST_KEYWORD_MATCH: f32 = 0.24;
const LEAST_LEAD: f32 = 0.02;

/// What was found out about one request.
pub(crate) struct Evidence<'a> {
    pub terms: &'a [Term],
    pub sense: Option<&'a Sense>,
    pub domains: &'a [Domain],
    pub keyword_scores: &'a HashMap<usize, f32>,
    /// For each recalled skill, the cosine of its nearest text, if the vector index returned one.
    pub recalled: HashMap<usize, Option<f32>>,
}

pub(crate) fn blend(likeness: Option<f32>, keywords: f32) -> f32 {
    likeness.map_or(keywords, |likeness| MEANING_WEIGHT * likeness + (1.0 - MEANING_WEIGHT) * keywords)
}

impl Evidence<'_> {
    pub fn rank(&self, catalogue: &Catalogue) -> Vec<Candidate> {
        let mut candidates: Vec<Candidate> =
            self.recalled.iter().map(|(slot, nearest)| self.score(catalogue, *slot, *nearest)).collect();
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.skill.name.cmp(&b.skill.name)));
        // Priority settles what the evidence cannot.
        let best = candidates.first().map_or(0.0, |candidate| candidate.score);
        let tied = candidates.partition_point(|candidate| best - candidate.score < LEAST_LEAD);
        candidates[..tied].sort_by_key(|candidate| std::cmp::Reverse(candidate.skill.priority));
        candidates
    }

    fn score(&self, catalogue: &Catalogue, slot: usize, nearest: Option<f32>) -> Candidate {
        let offered = &catalogue.skills[slot];
        let skill = &offered.manifest;
        let mut why = Vec::new();
        let (mut penalty, mut language_gap) = (0.0, 0.0);
        let likeness = self.sense.zip(offered.embedded()).map(|(sense, embedded)| {
            let central = dot(&sense.vector, &embedded.centroid);
            let cosine = CENTROID_WEIGHT * central + (1.0 - CENTROID_WEIGHT) * nearest.unwrap_or(central);
            let likeness = sense.likeness(cosine, embedded.chinese_share);
            why.push(format!("meaning {likeness:.2}"));
            language_gap = (2.0 * (sense.chinese_share - embedded.chinese_share).abs() - 1.0).max(0.0);
            if let Some((vector, text)) = embedded.negative.as_ref().zip(skill.negative_description.as_ref())
            {
                penalty =
                    (sense.likeness(dot(&sense.vector, vector), chinese_share(text)) - likeness).max(0.0);
            }
            likeness
        });
        let keywords = self.keyword_scores.get(&slot).copied().unwrap_or(0.0);
        if keywords > 0.0 {
            why.push(format!(
                "keywords {keywords:.2} ({})",
                catalogue.keywords.shared(slot, self.terms).join(", ")
            ));
        }
        let prior = self
            .domains
            .iter()
            .find(|domain| domain.name == skill.domain)
            .map_or(0.0, |domain| domain.probability);
        why.push(format!("domain {} {prior:.2}", skill.domain));
        if penalty > 0.0 {
            why.push(format!("less {penalty:.2}: nearer to what it is not for"));
        }
        // A skill described in the other language has no words to share, which is not held against it.
        let words = keywords.max(language_gap * likeness.unwrap_or(0.0));
        let mut score = (blend(likeness, words) + DOMAIN_WEIGHT * prior - penalty).clamp(0.0, 1.0);
        if let Some(word) = skill.negative_keywords.iter().find(|word| self.mentions(word)) {
            score *= NEGATIVE_KEYWORD_FACTOR;
            why.push(format!("halved: not for “{word}”"));
        }
        Candidate { skill: skill.clone(), score, why: why.join("; ") }
    }

    fn mentions(&self, phrase: &str) -> bool {
        let wanted = terms(phrase);
        !wanted.is_empty() && wanted.iter().all(|term| self.terms.iter().any(|asked| asked.key == term.key))
    }
}

pub(crate) fn decide(ranked: &[Candidate], with_meaning: bool) -> Decision {
    let least = if with_meaning { LEAST_MATCH } else { LEAST_KEYWORD_MATCH };
    match ranked {
        [] => Decision::NoMatch,
        [best, ..] if best.score < least => Decision::NoMatch,
        [best, second, ..]
            if best.score - second.score < LEAST_LEAD && best.skill.priority == second.skill.priority =>
        {
            Decision::Ambiguous
        }
        _ => Decision::Match,
    }
}
