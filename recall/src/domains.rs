//! Classifies a request's domain from the manifests alone, with no training.

use std::collections::{BTreeMap, HashMap};

use skillet_encoder::dot;

use crate::{Domain, catalogue::Catalogue, meaning::Sense, rank::blend};

const TEMPERATURE: f32 = 0.05;
/// Domains are only compared with each other, so they need not each have their own floor.
const EITHER_LANGUAGE: f32 = 0.5;
const LIKELY_MASS: f32 = 0.95;
const MOST_LIKELY: usize = 5;

/// Every domain with any evidence, likeliest first.
pub(crate) fn classify(
    catalogue: &Catalogue,
    sense: Option<&Sense>,
    keyword_scores: &HashMap<usize, f32>,
) -> Vec<Domain> {
    let mut best_keywords: BTreeMap<&str, f32> =
        catalogue.domain_vectors.keys().map(|name| (name.as_str(), 0.0)).collect();
    for (slot, score) in keyword_scores {
        let best = best_keywords.entry(&catalogue.skills[*slot].manifest.domain).or_default();
        *best = best.max(*score);
    }
    let likeness = |name: &str| {
        let (sense, sum) = (sense?, catalogue.domain_vectors.get(name)?);
        Some(sense.likeness(dot(&sense.vector, sum) / dot(sum, sum).sqrt(), EITHER_LANGUAGE))
    };
    let odds = best_keywords
        .into_iter()
        .map(|(name, keywords)| (name, (blend(likeness(name), keywords) / TEMPERATURE).exp()));
    let odds: Vec<(&str, f32)> = odds.collect();
    let total: f32 = odds.iter().map(|(_, odds)| odds).sum();
    let mut domains: Vec<Domain> = odds
        .into_iter()
        .map(|(name, odds)| Domain { name: name.into(), probability: odds / total })
        .collect();
    domains.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    domains
}

/// The few domains that hold nearly all the probability.
pub(crate) fn likely(domains: &[Domain]) -> &[Domain] {
    let mass = |count: usize| domains[..count].iter().map(|domain| domain.probability).sum::<f32>();
    let most = domains.len().min(MOST_LIKELY);
    &domains[..(1..most).find(|count| mass(*count) >= LIKELY_MASS).unwrap_or(most)]
}
