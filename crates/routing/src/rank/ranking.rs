//! Retrieves and ranks the skills for one part of a request.

use std::cmp::Reverse;

use skillet_encoder::dot;

use super::{contrast, domains, scored::ScoredSkill};
use crate::{
    Domain, Evidence, Query,
    catalogue::{Catalogue, IndexedSkill, Overrides},
    parse::{Prohibition, QueryPart},
    semantic::QueryEmbedding,
};

const RECALLED_BY_KEYWORD: usize = 50;
const RECALLED_FROM_VISIBLE: usize = 30;
/// Two skills are too close to tell apart unless one is this many times as likely.
const CLEAR_ODDS: f32 = 2.0;

pub(crate) struct Ranking<'a> {
    pub(super) part: &'a QueryPart,
    pub(super) domains: Vec<Domain>,
    /// The skills, best first, with those that are ruled out last.
    pub(super) skills: Vec<ScoredSkill<'a>>,
    pub(super) evidence: Option<Evidence>,
    /// The probability that one of the first few skills fits.
    pub(super) confidence: f32,
    /// How many of the first skills were too close to tell apart by their signals.
    pub(super) tied: usize,
}

impl<'a> Ranking<'a> {
    pub fn new(
        catalogue: &'a Catalogue,
        part: &'a QueryPart,
        prohibitions: &'a [Prohibition],
        embedding: Option<&QueryEmbedding>,
        allowed: &[String],
        query: &Query,
        overrides: &'a Overrides,
    ) -> Self {
        let keywords = catalogue.keywords.scores(&part.keys);
        let is_allowed = |skill: &IndexedSkill| {
            skill.is_routable()
                && query.may_see(&skill.profile.manifest)
                && (allowed.is_empty() || allowed.binary_search(&skill.profile.manifest.domain).is_ok())
        };
        let is_live =
            |skill: &IndexedSkill| is_allowed(skill) && !overrides.contains_key(&skill.profile.manifest.name);
        let slots = recalled(catalogue, &keywords, embedding, query.visible.is_some(), &|slot| {
            is_live(&catalogue.skills[*slot])
        });
        let others = overrides.values().flatten().filter(|skill| is_allowed(skill));
        let others =
            others.map(|skill| (skill, catalogue.keywords.score_of(&skill.profile.terms, &part.keys)));
        let others: Vec<_> = others
            .filter(|(skill, share)| *share > 0.0 || (embedding.is_some() && skill.vectors.is_some()))
            .collect();
        let best_share =
            keywords.iter().chain(others.iter().map(|(_, share)| share)).copied().fold(0.05, f32::max);
        let gain =
            keyword_gain(best_share, part.keys.iter().map(|key| catalogue.keywords.weight(*key)).sum());
        let score =
            |(skill, share)| ScoredSkill::new(catalogue, skill, share, gain, part, prohibitions, embedding);
        let live = slots.into_iter().map(|slot| (&catalogue.skills[slot], keywords[slot]));
        let mut skills: Vec<ScoredSkill> = live.chain(others).map(score).collect();
        let domains = domains::classify(catalogue, embedding, &mut skills);
        sort(&mut skills);
        // A skill that is ruled out is still listed, but is neither a competitor nor evidence that anything fits.
        let eligible = skills.partition_point(|skill| !skill.is_ruled_out());
        let eligible = &mut skills[..eligible];
        if let Some(embedding) = embedding {
            contrast::among_competitors(eligible, &catalogue.keywords, part, embedding);
            sort(eligible);
        }

        let evidence = Evidence::of(eligible, part, catalogue);
        let confidence = evidence.as_ref().map_or(0.0, |evidence| evidence.calibrate(eligible));
        let best = eligible.first().map_or(0.0, |best| best.share);
        let tied = eligible.partition_point(|skill| skill.share * CLEAR_ODDS > best);
        // Priority and recent use only break ties.
        eligible[..tied].sort_by_key(|skill| Reverse((skill.manifest().priority, skill.recent_until)));
        Self { part, domains, skills, evidence, confidence, tied }
    }
}

/// Returns the factor that makes the best keyword score proportional to the square root of its BM25. A long request
/// shares only a small part of its words with any skill, but those words are no less informative.
fn keyword_gain(best_share: f32, most_possible: f32) -> f32 {
    0.1 * (most_possible / best_share).sqrt()
}

/// Returns the slots of the skills that keyword search or semantic search finds.
fn recalled(
    catalogue: &Catalogue,
    keywords: &[f32],
    embedding: Option<&QueryEmbedding>,
    is_restricted: bool,
    is_allowed: &impl Fn(&usize) -> bool,
) -> Vec<usize> {
    let mut slots: Vec<usize> =
        (0..keywords.len()).filter(|slot| keywords[*slot] > 0.0 && is_allowed(slot)).collect();
    if slots.len() > RECALLED_BY_KEYWORD {
        slots.select_nth_unstable_by(RECALLED_BY_KEYWORD, |a, b| {
            keywords[*b].total_cmp(&keywords[*a]).then(a.cmp(b))
        });
        slots.truncate(RECALLED_BY_KEYWORD);
    }
    let hits = embedding.iter().flat_map(|embedding| &embedding.hits);
    slots.extend(hits.filter_map(|id| catalogue.slot_of_point.get(id).copied()).filter(is_allowed));
    // The index's nearest points may all belong to skills that the caller may not see.
    if let Some(embedding) = embedding.filter(|_| is_restricted) {
        let near = |slot: usize| {
            Some((dot(&embedding.vector, &catalogue.skills[slot].vectors.as_ref()?.centroid), slot))
        };
        let mut visible: Vec<_> = (0..catalogue.skills.len()).filter(is_allowed).filter_map(near).collect();
        visible.sort_by(|a, b| b.0.total_cmp(&a.0));
        slots.extend(visible.into_iter().take(RECALLED_FROM_VISIBLE).map(|(_, slot)| slot));
    }
    slots.sort_unstable();
    slots.dedup();
    slots
}

fn sort(skills: &mut [ScoredSkill]) {
    skills.iter_mut().for_each(ScoredSkill::add_up);
    skills.sort_by(|a, b| {
        (a.is_ruled_out().cmp(&b.is_ruled_out()))
            .then(b.signals.total.total_cmp(&a.signals.total))
            .then(b.sum.total_cmp(&a.sum))
            .then_with(|| a.manifest().name.cmp(&b.manifest().name))
    });
}
