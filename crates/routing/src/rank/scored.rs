//! The signals and the total score of one recalled skill.

use jiff::Timestamp;
use skillet_skill::Manifest;

use super::{
    input::Input,
    penalty::{self, Cause, RULED_OUT},
};
use crate::{
    Signals,
    catalogue::{IndexedSkill, Vectors},
    semantic::QueryEmbedding,
};

// Each weight is relative to that of the `meaning` signal.
const KEYWORD_WEIGHT: f32 = 1.2;
const CONTRAST_WEIGHT: f32 = 1.3;
/// The domain is only a prior: a wrong guess must not hide the right skill.
const DOMAIN_WEIGHT: f32 = 0.02;
/// A skill's mean vector is steadier than its one nearest text.
const NEAREST_WEIGHT: f32 = 0.1;
const SPARSE_BONUS: f32 = 0.35;
/// The least keyword gain for a request with a trigger hint. A small catalogue makes every word look common, but the
/// skill's author chose the hint.
const HINTED_GAIN: f32 = 0.6;
/// The usual ratio of the keyword signal to the `meaning` signal, for the right skill.
const ACROSS_LANGUAGES: f32 = 0.5;

pub(super) struct ScoredSkill<'a> {
    pub indexed: &'a IndexedSkill,
    pub signals: Signals,
    /// The scaled keyword score, or an estimate of it if the request and the skill differ in language.
    pub words: f32,
    /// The total before the penalty.
    pub sum: f32,
    pub cause: Option<Cause<'a>>,
    pub recent_until: Option<Timestamp>,
    /// The probability that this skill is the right one, given that some skill is.
    pub share: f32,
}

impl<'a> ScoredSkill<'a> {
    pub fn new(input: Input<'a>, indexed: &'a IndexedSkill, keywords: f32, gain: f32) -> Self {
        let Input { catalogue, part, embedding, .. } = input;
        let embedded = embedding.zip(indexed.vectors.as_deref());
        let meaning = embedded.map(|(embedding, vectors)| meaning(embedding, vectors));
        // A skill described in the other language has no words to share, which is not held against it.
        let gap = embedded.map_or(0.0, |(_, vectors)| vectors.language_gap(part.chinese_share));
        let cross_language = ACROSS_LANGUAGES * gap * meaning.unwrap_or_default();
        let is_hinted = indexed.profile.hints.iter().any(|hint| hint.is_in(&part.words));
        let gain = if is_hinted { gain.max(HINTED_GAIN) } else { gain };
        let (penalty, cause) = penalty::of(input, indexed).unzip();
        let signals = Signals { meaning, keywords, penalty: penalty.unwrap_or(0.0), ..Signals::default() };
        let words = (gain * keywords).max(cross_language);
        let recent_until = catalogue.recent_until(&indexed.manifest().name);
        let mut scored = Self { indexed, signals, words, sum: 0.0, cause, recent_until, share: 0.0 };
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
        // Until a skill has vectors, its keyword score also serves as its `meaning` signal.
        self.sum = meaning.unwrap_or(self.words)
            + KEYWORD_WEIGHT * self.words
            + CONTRAST_WEIGHT * contrast
            + DOMAIN_WEIGHT * domain;
        self.signals.total = self.sum * (1.0 - penalty);
    }
}

fn meaning(embedding: &QueryEmbedding, vectors: &Vectors) -> f32 {
    let each = vectors.positives().map(|(text, vector)| embedding.similarity(vector, text.chinese_share));
    let nearest = each.fold(f32::MIN, f32::max);
    let central = embedding.similarity(&vectors.centroid, vectors.chinese_share);
    // The mean of many texts is nearer to every request, which would hide a skill that has only a description.
    let sparseness = 1.0 + SPARSE_BONUS / vectors.profile.positives.len() as f32;
    (sparseness * (central + NEAREST_WEIGHT * (nearest - central))).max(0.0)
}
