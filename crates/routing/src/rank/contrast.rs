//! Tells the best few skills apart, by a kernel ridge regression over their own texts.
//!
//! The regression discounts what the competitors have in common, as a trained classifier would. It is fitted for
//! each request, so it needs no training and no work at publishing.

use nalgebra::{DMatrix, DVector};
use skillet_encoder::dot;

use super::scored::ScoredSkill;
use crate::{
    parse::QueryPart,
    semantic::QueryEmbedding,
    words::{keywords::Keywords, terms::TermHash},
};

const MAX_COMPETITORS: usize = 5;
const TEXTS_EACH: usize = 12;
const TERMS_WEIGHT: f32 = 0.3;
const RIDGE: f32 = 0.1;
/// The number of texts per competitor at which the regression gets half its full weight.
const HALF_WEIGHT_TEXTS: f32 = 4.0;

/// A sparse unit vector of term weights, sorted by key.
struct WeightedTerms(Vec<(TermHash, f32)>);

struct Sample<'a> {
    competitor: usize,
    vector: &'a [f32],
    terms: WeightedTerms,
    /// The text's similarity to the request.
    similarity: f32,
}

/// Sets the `contrast` signal of the first few skills, which must be sorted best first.
pub(super) fn among_competitors(
    skills: &mut [ScoredSkill],
    keywords: &Keywords,
    part: &QueryPart,
    embedding: &QueryEmbedding,
) {
    let mut samples = Vec::new();
    for (competitor, skill) in skills.iter().enumerate().take(MAX_COMPETITORS) {
        let positives = skill.indexed.vectors.iter().flat_map(|vectors| vectors.positives());
        let mut positives: Vec<_> = positives
            .map(|(text, vector)| (embedding.similarity(vector, text.chinese_share), text, vector))
            .collect();
        positives.sort_by(|a, b| b.0.total_cmp(&a.0));
        samples.extend(positives.into_iter().take(TEXTS_EACH).map(|(similarity, text, vector)| Sample {
            competitor,
            vector,
            terms: WeightedTerms::new(&text.keys, keywords),
            similarity,
        }));
    }
    let kernel = |similarity: f32, a: &WeightedTerms, b: &WeightedTerms| {
        (similarity - 1.0).exp() + TERMS_WEIGHT * a.cosine(b)
    };
    // The factorisation reads only the lower triangle.
    let gram = DMatrix::from_fn(samples.len(), samples.len(), |row, column| {
        let (a, b) = (&samples[row], &samples[column]);
        let ridge = if row == column { RIDGE } else { 0.0 };
        let similarity = || embedding.scaled(dot(a.vector, b.vector), part.chinese_share);
        if row < column { 0.0 } else { kernel(similarity(), &a.terms, &b.terms) + ridge }
    });
    let request_terms = WeightedTerms::new(&part.keys, keywords);
    let to_request = samples.iter().map(|sample| kernel(sample.similarity, &sample.terms, &request_terms));
    let to_request = DVector::from_iterator(samples.len(), to_request);
    let Some(factors) = gram.cholesky() else { return };
    for (sample, weight) in samples.iter().zip(&factors.solve(&to_request)) {
        skills[sample.competitor].signals.contrast += weight;
    }
    // This is a harmonic mean, since a third skill's many examples do not help to tell two bare descriptions apart.
    let competitors = || samples.chunk_by(|a, b| a.competitor == b.competitor);
    let scarcity: f32 = competitors().map(|texts| 1.0 / texts.len() as f32).sum();
    let texts_each = competitors().count() as f32 / scarcity.max(f32::MIN_POSITIVE);
    for skill in skills {
        skill.signals.contrast =
            skill.signals.contrast.clamp(0.0, 1.0) * texts_each / (texts_each + HALF_WEIGHT_TEXTS);
    }
}

impl WeightedTerms {
    fn new(keys: &[TermHash], keywords: &Keywords) -> Self {
        let mut terms: Vec<(TermHash, f32)> = keys.iter().map(|key| (*key, keywords.weight(*key))).collect();
        let length = terms.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        terms.iter_mut().for_each(|(_, weight)| *weight /= length);
        Self(terms)
    }

    fn cosine(&self, other: &Self) -> f32 {
        let (mut here, mut there) = (0, 0);
        let mut sum = 0.0;
        while let (Some(a), Some(b)) = (self.0.get(here), other.0.get(there)) {
            if a.0 == b.0 {
                sum += a.1 * b.1;
            }
            here += usize::from(a.0 <= b.0);
            there += usize::from(b.0 <= a.0);
        }
        sum
    }
}
