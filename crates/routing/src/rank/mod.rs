//! Scores the skills that were recalled for one part of a request.

mod confidence;
mod contrast;
mod decide;
mod domains;
mod explain;
mod penalty;

use std::cmp::Reverse;

pub use confidence::Evidence;
pub(crate) use decide::{LEAST_FIT_TO_SUGGEST, decide, decide_with_material};
use jiff::Timestamp;
use penalty::Cause;
pub(crate) use penalty::RULED_OUT;
use skillet_encoder::dot;
use skillet_skill::Manifest;

use crate::{
    Domain, Query, Signals,
    catalogue::{Catalogue, Offered, StandIns, Vectors},
    meaning::Sense,
    reading::{Part, Prohibition},
};

const RECALLED_BY_KEYWORD: usize = 50;
const RECALLED_FROM_OWN: usize = 30;
// Each weight is relative to that of meaning.
const KEYWORD_WEIGHT: f32 = 1.2;
const CONTRAST_WEIGHT: f32 = 1.3;
/// The domain is only a prior: a wrong guess must not hide the right skill.
const DOMAIN_WEIGHT: f32 = 0.02;
/// A skill's mean vector is steadier than its one nearest text.
const NEAREST_WEIGHT: f32 = 0.1;
const SPARSE_BONUS: f32 = 0.35;
/// A small catalogue makes every word look common, but its author has vouched for a trigger hint.
const HINTED_GAIN: f32 = 0.6;
/// The usual ratio of keywords to meaning for the right skill.
const ACROSS_LANGUAGES: f32 = 0.5;
/// Two skills are too close to tell apart unless one is this many times as likely.
const CLEAR_ODDS: f32 = 2.0;

pub(crate) struct Ranking<'a> {
    part: &'a Part,
    domains: Vec<Domain>,
    /// Best first, and those that are ruled out last.
    skills: Vec<Scored<'a>>,
    evidence: Option<Evidence>,
    /// The chance that one of the first few fits.
    fit: f32,
    /// How many of the first were too close to tell apart by their signals.
    tied: usize,
}

struct Scored<'a> {
    offered: &'a Offered,
    signals: Signals,
    /// The scaled keyword score, or what stands in for it across languages.
    words: f32,
    /// The total before the penalty.
    sum: f32,
    cause: Option<Cause<'a>>,
    recent_until: Option<Timestamp>,
    /// The chance that it is this one, if it is any.
    share: f32,
}

impl<'a> Ranking<'a> {
    pub fn new(
        catalogue: &'a Catalogue,
        part: &'a Part,
        prohibitions: &'a [Prohibition],
        sense: Option<&Sense>,
        allowed: &[String],
        query: &Query,
        stand_ins: &'a StandIns,
    ) -> Self {
        let keywords = catalogue.keywords.scores(&part.keys);
        let is_allowed = |skill: &Offered| {
            skill.is_open()
                && query.may_see(&skill.profile.manifest)
                && (allowed.is_empty() || allowed.binary_search(&skill.profile.manifest.domain).is_ok())
        };
        let is_offered =
            |skill: &Offered| is_allowed(skill) && !stand_ins.contains_key(&skill.profile.manifest.name);
        let slots = recalled(catalogue, &keywords, sense, query.only.is_some(), &|slot| {
            is_offered(&catalogue.skills[*slot])
        });
        let others = stand_ins.values().flatten().filter(|skill| is_allowed(skill));
        let others =
            others.map(|skill| (skill, catalogue.keywords.score_of(&skill.profile.terms, &part.keys)));
        let others: Vec<_> = others
            .filter(|(skill, share)| *share > 0.0 || (sense.is_some() && skill.vectors.is_some()))
            .collect();
        let best_share =
            keywords.iter().chain(others.iter().map(|(_, share)| share)).copied().fold(0.05, f32::max);
        let gain =
            keyword_gain(best_share, part.keys.iter().map(|key| catalogue.keywords.weight(*key)).sum());
        let score = |(skill, share)| Scored::new(catalogue, skill, share, gain, part, prohibitions, sense);
        let live = slots.into_iter().map(|slot| (&catalogue.skills[slot], keywords[slot]));
        let mut skills: Vec<Scored> = live.chain(others).map(score).collect();
        let domains = domains::classify(catalogue, sense, &mut skills);
        sort(&mut skills);
        // A skill that is ruled out is listed, but is no rival and no evidence that anything fits.
        let open = skills.partition_point(|skill| !skill.is_ruled_out());
        let open = &mut skills[..open];
        if let Some(sense) = sense {
            contrast::among_rivals(open, &catalogue.keywords, part, sense);
            sort(open);
        }

        let evidence = Evidence::of(open, part, catalogue);
        let fit = evidence.as_ref().map_or(0.0, |evidence| evidence.weigh(open));
        let best = open.first().map_or(0.0, |best| best.share);
        let tied = open.partition_point(|skill| skill.share * CLEAR_ODDS > best);
        // Priority and use settle only what the evidence cannot.
        open[..tied].sort_by_key(|skill| Reverse((skill.manifest().priority, skill.recent_until)));
        Self { part, domains, skills, evidence, fit, tied }
    }
}

/// Scales keyword shares so that the best counts by the root of its BM25. A long request shares only
/// a small part of its words with any skill, and they tell no less for that.
fn keyword_gain(best_share: f32, most_possible: f32) -> f32 {
    0.1 * (most_possible / best_share).sqrt()
}

/// The slots that either kind of recall brings.
fn recalled(
    catalogue: &Catalogue,
    keywords: &[f32],
    sense: Option<&Sense>,
    is_confined: bool,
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
    let hits = sense.iter().flat_map(|sense| &sense.hits);
    slots.extend(hits.filter_map(|id| catalogue.slot_of_point.get(id).copied()).filter(is_allowed));
    // The index's nearest points may all belong to skills that the caller may not see.
    if let Some(sense) = sense.filter(|_| is_confined) {
        let near = |slot: usize| {
            Some((dot(&sense.vector, &catalogue.skills[slot].vectors.as_ref()?.centroid), slot))
        };
        let mut own: Vec<_> = (0..catalogue.skills.len()).filter(is_allowed).filter_map(near).collect();
        own.sort_by(|a, b| b.0.total_cmp(&a.0));
        slots.extend(own.into_iter().take(RECALLED_FROM_OWN).map(|(_, slot)| slot));
    }
    slots.sort_unstable();
    slots.dedup();
    slots
}

fn sort(skills: &mut [Scored]) {
    skills.iter_mut().for_each(Scored::add_up);
    skills.sort_by(|a, b| {
        (a.is_ruled_out().cmp(&b.is_ruled_out()))
            .then(b.signals.total.total_cmp(&a.signals.total))
            .then(b.sum.total_cmp(&a.sum))
            .then_with(|| a.manifest().name.cmp(&b.manifest().name))
    });
}

impl<'a> Scored<'a> {
    fn new(
        catalogue: &'a Catalogue,
        offered: &'a Offered,
        keywords: f32,
        gain: f32,
        part: &Part,
        prohibitions: &'a [Prohibition],
        sense: Option<&Sense>,
    ) -> Self {
        let sensed = sense.zip(offered.vectors.as_deref());
        let meaning = sensed.map(|(sense, vectors)| meaning(sense, vectors));
        // A skill described in the other language has no words to share, which is not held against it.
        let gap = sensed.map_or(0.0, |(_, vectors)| vectors.language_gap(part.chinese_share));
        let stand_in = ACROSS_LANGUAGES * gap * meaning.unwrap_or_default();
        let is_hinted = offered.profile.hints.iter().any(|hint| hint.is_in(&part.words));
        let gain = if is_hinted { gain.max(HINTED_GAIN) } else { gain };
        let mut scored = Self {
            offered,
            signals: Signals { meaning, keywords, ..Signals::default() },
            words: (gain * keywords).max(stand_in),
            sum: 0.0,
            cause: None,
            recent_until: catalogue
                .recent_until
                .get(&offered.profile.manifest.name)
                .copied()
                .filter(|until| *until > Timestamp::now()),
            share: 0.0,
        };
        if let Some((penalty, cause)) = penalty::of(offered, part, prohibitions, sense, &catalogue.keywords) {
            (scored.signals.penalty, scored.cause) = (penalty, Some(cause));
        }
        scored.add_up();
        scored
    }

    fn manifest(&self) -> &'a Manifest {
        &self.offered.profile.manifest
    }

    fn is_ruled_out(&self) -> bool {
        self.signals.penalty >= RULED_OUT
    }

    fn add_up(&mut self) {
        let Signals { meaning, contrast, domain, penalty, .. } = self.signals;
        // Until a skill has vectors, its keywords speak for it twice.
        self.sum = meaning.unwrap_or(self.words)
            + KEYWORD_WEIGHT * self.words
            + CONTRAST_WEIGHT * contrast
            + DOMAIN_WEIGHT * domain;
        self.signals.total = self.sum * (1.0 - penalty);
    }
}

fn meaning(sense: &Sense, vectors: &Vectors) -> f32 {
    let each = vectors.offers().map(|(text, vector)| sense.likeness(vector, text.chinese_share));
    let nearest = each.fold(f32::MIN, f32::max);
    let central = sense.likeness(&vectors.centroid, vectors.chinese_share);
    // The mean of many texts is nearer to every request, which would hide a skill that has only a description.
    let sparseness = 1.0 + SPARSE_BONUS / vectors.of.offers.len() as f32;
    (sparseness * (central + NEAREST_WEIGHT * (nearest - central))).max(0.0)
}
