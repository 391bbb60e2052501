//! The signals and the total score of one recalled skill.

use jiff::Timestamp;
use skillet_skill::Manifest;

use super::{
    input::Input,
    penalty::{self, Cause, Penalty, RULED_OUT},
    reading::Recalled,
    readings::{Fits, Readings},
};
use crate::{Signals, catalogue::IndexedSkill, words::acts::Agreement};

// Each weight is relative to that of the `meaning` signal.
const CONTRAST_WEIGHT: f32 = 0.65;
/// The domain is only a prior: a wrong guess must not hide the right skill.
const DOMAIN_WEIGHT: f32 = 0.02;
/// Embeddings hardly tell "star" from "unstar".
const AGREEMENT_BONUS: f32 = 0.03;
const OPPOSITION_COST: f32 = 0.15;
/// A request that names a skill outweighs whatever else it says.
const NAMED_BONUS: f32 = 1.5;
/// Until a skill has vectors, its keywords also stand in for its `meaning`, at this ratio.
pub(super) const WORDS_AS_MEANING: f32 = 2.0;

pub(super) struct ScoredSkill<'a> {
    pub indexed: &'a IndexedSkill,
    pub slot: Option<usize>,
    pub signals: Signals,
    pub fits: Fits,
    pub is_named: bool,
    /// Whether the request asks for the skill's action, or for its opposite.
    pub agreement: Agreement,
    /// What the facts about the user add to the total, or take from it.
    pub from_facts: f32,
    /// The total before the penalty.
    pub sum: f32,
    pub cause: Option<Cause<'a>>,
    /// The words, of a negative keyword or description, that keep the skill from being the match.
    pub bar: Option<&'a str>,
    pub recent_until: Option<Timestamp>,
    /// The probability that this skill is the right one, given that some skill is.
    pub share: f32,
    /// The probability that this skill is the right one.
    pub score: f32,
}

impl<'a> ScoredSkill<'a> {
    pub fn new(input: Input<'a>, readings: &Readings, recalled: Recalled<'a>) -> Self {
        let Recalled { indexed, slot } = recalled;
        let fits = readings.fits(input.catalogue, recalled);
        let Penalty { share: penalty, cause, bar } = penalty::of(input, indexed);
        let meaning = input.embedding().and(indexed.vectors.as_ref()).map(|_| fits.blended.meaning);
        let mut scored = Self {
            indexed,
            slot,
            signals: Signals { meaning, keywords: fits.blended.keywords, penalty, ..Signals::default() },
            fits,
            is_named: input.part.names.contains(&indexed.profile.normalised_name),
            agreement: input.actions.agreement(&indexed.profile.action),
            from_facts: 0.0,
            sum: 0.0,
            cause,
            bar,
            recent_until: input.catalogue.recent_until(&indexed.manifest().name),
            share: 0.0,
            score: 0.0,
        };
        scored.add_up();
        scored
    }

    pub fn manifest(&self) -> &'a Manifest {
        self.indexed.manifest()
    }

    pub fn is_ruled_out(&self) -> bool {
        self.signals.penalty >= RULED_OUT
    }

    pub fn add_up(&mut self) {
        let Signals { meaning, contrast, domain, penalty, .. } = self.signals;
        let words = self.fits.blended.words;
        self.sum = meaning.unwrap_or(WORDS_AS_MEANING * words)
            + words
            + CONTRAST_WEIGHT * contrast
            + DOMAIN_WEIGHT * domain
            + if self.is_named { NAMED_BONUS } else { 0.0 }
            + self.from_facts;
        // An action counts only for a skill that has something else in common with the request.
        self.sum = match self.agreement {
            Agreement::Agrees => self.sum + AGREEMENT_BONUS.min(self.sum),
            Agreement::Neutral => self.sum,
            Agreement::Opposes => self.sum - OPPOSITION_COST.min(self.sum / 2.0),
        };
        self.signals.total = self.sum * (1.0 - penalty);
    }
}
