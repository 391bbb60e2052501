//! Ranks the skills for one part of a request.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{
    confidence, contrast, domains,
    input::Input,
    reading::{Reading, Recalled},
    readings::Readings,
    recall,
    scored::{ScoredSkill, WORDS_AS_MEANING},
};
use crate::{Domain, Evidence};

/// Two skills are too close to tell apart unless one is this many times as likely.
const CLEAR_ODDS: f32 = 2.0;
/// Facts about the user choose among this many skills, and bring in no other.
const SWAYED_BY_FACTS: usize = 5;
const FACTS_WEIGHT: f32 = 0.35;

pub(crate) struct Ranking<'a> {
    pub(super) input: Input<'a>,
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
    pub fn new(input: Input<'a>) -> Self {
        let Input { catalogue, overrides, .. } = input;
        let others =
            overrides.values().flatten().filter(|skill| recall::is_allowed(input, skill)).collect_vec();
        let readings = Readings::new(input, &others);
        let slots = recall::slots(input, readings.weighted().map(|(reading, _)| reading));
        let live =
            slots.into_iter().map(|slot| Recalled { indexed: &catalogue.skills[slot], slot: Some(slot) });
        let recalled = live.chain(others.iter().map(|indexed| Recalled { indexed, slot: None }));
        let mut skills = recalled.map(|skill| ScoredSkill::new(input, &readings, skill)).collect_vec();
        skills.retain(|skill| skill.sum > 0.0 || skill.signals.meaning.is_some());
        let domains = domains::classify(input, &mut skills);
        sort(&mut skills);
        // A skill that is ruled out is still listed, but is neither a competitor nor evidence that anything fits.
        let eligible = skills.partition_point(|skill| !skill.is_ruled_out());
        let eligible = &mut skills[..eligible];
        contrast::among_competitors(input, &readings, eligible);
        sort(eligible);
        if let Some(facts) = &readings.facts {
            sway(input, facts, eligible);
            sort(eligible);
        }

        let evidence = Evidence::of(input, &readings, eligible);
        let confidence = evidence.as_ref().map_or(0.0, |evidence| confidence::calibrate(evidence, eligible));
        let best = eligible.first().map_or(0.0, |best| best.share);
        let tied = eligible.partition_point(|skill| skill.share * CLEAR_ODDS > best);
        // Priority and recent use only break ties.
        eligible[..tied].sort_by_key(|skill| Reverse((skill.manifest().priority, skill.recent_until)));
        Self { input, domains, skills, evidence, confidence, tied }
    }
}

/// Moves the best skills apart by how well each suits the facts. Their mean stays, so facts are no evidence that
/// any skill fits.
fn sway(input: Input, facts: &Reading, skills: &mut [ScoredSkill]) {
    let suits = |skill: &ScoredSkill| {
        let fit = facts.fit(input.catalogue, Recalled { indexed: skill.indexed, slot: skill.slot });
        skill.signals.meaning.map_or(WORDS_AS_MEANING * fit.words, |_| fit.meaning) + fit.words
    };
    let scores = skills.iter().take(SWAYED_BY_FACTS).map(suits).collect_vec();
    let mean = scores.iter().sum::<f32>() / scores.len() as f32;
    for (skill, score) in skills.iter_mut().zip(scores) {
        skill.from_facts = FACTS_WEIGHT * (score - mean);
    }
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
