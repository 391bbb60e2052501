//! Turns scores into probabilities.

use super::{input::Input, scored::ScoredSkill};
use crate::{
    result::{Evidence, FEATURES},
    words::terms::{Term, is_stop_word, tokens},
};

// `bench/calibrate.py` prints these. Run it after any change to a signal or a weight.
const BY_MEANING: Calibration = Calibration {
    bias: -4.60,
    weights: [12.39, -5.55, 3.96, -0.16, 3.40, 1.77, 1.22, -2.18, -0.42, 0.79, -0.46],
    temperature: 0.11,
};
const BY_KEYWORD: Calibration = Calibration {
    bias: -0.74,
    weights: [0.00, 0.00, 0.76, 0.00, 15.99, 4.90, 2.09, -2.49, -0.68, -0.43, 0.00],
    temperature: 0.07,
};

struct Calibration {
    /// The bias and weights of a logistic regression that predicts whether one of the first five skills fits.
    bias: f32,
    weights: [f32; FEATURES],
    /// The temperature of a softmax over the totals, which predicts which of those skills it is.
    temperature: f32,
}

impl Evidence {
    /// `skills` must be sorted best first.
    pub(super) fn of(Input { catalogue, part, .. }: Input, skills: &[ScoredSkill]) -> Option<Self> {
        let best = skills.first()?;
        let profile = &best.indexed.profile;
        // A request of only stop words, such as "do it", matches by chance, unless the skill's own examples are as
        // bare.
        let is_bare = |words: &[Term]| words.iter().all(|word| is_stop_word(word.key));
        if is_bare(&part.words) && !profile.positives.iter().any(|text| is_bare(&tokens(&text.text))) {
            return None;
        }
        let kept = |skill: &ScoredSkill| 1.0 - skill.signals.penalty;
        let meaning = |skill: &ScoredSkill| kept(skill) * skill.signals.meaning.unwrap_or_default();
        let sparseness = 1.0 / profile.positives.len() as f32;
        let features = [
            meaning(best),
            meaning(best) * sparseness,
            sparseness,
            skills.iter().map(meaning).fold(0.0, f32::max),
            kept(best) * best.words,
            kept(best) * best.signals.keywords,
            kept(best) * catalogue.keywords.coverage(&part.keys, &profile.terms),
            // A request that is near to many skills at once is seldom for any of them.
            skills.get(4).map_or(0.0, |fifth| fifth.signals.total),
            // The more skills there are, the nearer one comes by chance.
            (catalogue.skills.len().max(1) as f32).ln(),
            part.chinese_share,
            best.indexed.vectors.as_ref().map_or(0.0, |vectors| vectors.language_gap(part.chinese_share)),
        ];
        let ranked = skills.iter().take(10).map(|skill| (skill.manifest().name.clone(), skill.signals.total));
        Some(Self { by_meaning: best.signals.meaning.is_some(), features, ranked: ranked.collect() })
    }

    /// Sets each skill's share of the probability, and returns the probability that any skill fits.
    pub(super) fn calibrate(&self, skills: &mut [ScoredSkill]) -> f32 {
        let Calibration { bias, weights, temperature } =
            if self.by_meaning { BY_MEANING } else { BY_KEYWORD };
        let best = skills.first().map_or(0.0, |best| best.signals.total);
        let odds = |skill: &ScoredSkill| ((skill.signals.total - best) / temperature).exp();
        let total: f32 = skills.iter().map(odds).sum();
        skills.iter_mut().for_each(|skill| skill.share = odds(skill) / total);
        1.0 / (1.0 + (-bias - skillet_encoder::dot(&weights, &self.features)).exp())
    }
}
