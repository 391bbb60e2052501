//! Tells the best few skills apart, by a kernel ridge regression over their own texts.
//!
//! It discounts what the rivals have in common, as a trained classifier would. Being fitted anew for
//! each request, it needs no training and nothing at a publish.

use nalgebra::{DMatrix, DVector};
use skillet_encoder::dot;

use super::Scored;
use crate::{
    meaning::Sense,
    reading::Part,
    words::{keywords::Keywords, terms::Key},
};

const RIVALS: usize = 5;
const TEXTS_EACH: usize = 12;
const TERMS_WEIGHT: f32 = 0.3;
const RIDGE: f32 = 0.1;
/// With this many texts to each rival, the regression is half trusted.
const HALF_TRUST: f32 = 4.0;

/// Sorted by key, and of length 1.
struct WeightedTerms(Vec<(Key, f32)>);

struct Sample<'a> {
    rival: usize,
    vector: &'a [f32],
    terms: WeightedTerms,
    /// To the request.
    likeness: f32,
}

/// `skills` come best first.
pub(super) fn among_rivals(skills: &mut [Scored], keywords: &Keywords, part: &Part, sense: &Sense) {
    let mut samples = Vec::new();
    for (rival, skill) in skills.iter().enumerate().take(RIVALS) {
        let offers = skill.offered.vectors.iter().flat_map(|vectors| vectors.offers());
        let mut offers: Vec<_> =
            offers.map(|(text, vector)| (sense.likeness(vector, text.chinese_share), text, vector)).collect();
        offers.sort_by(|a, b| b.0.total_cmp(&a.0));
        samples.extend(offers.into_iter().take(TEXTS_EACH).map(|(likeness, text, vector)| Sample {
            rival,
            vector,
            terms: WeightedTerms::new(&text.keys, keywords),
            likeness,
        }));
    }
    let kernel = |likeness: f32, a: &WeightedTerms, b: &WeightedTerms| {
        (likeness - 1.0).exp() + TERMS_WEIGHT * a.cosine(b)
    };
    // The factorisation reads only the lower triangle.
    let among = DMatrix::from_fn(samples.len(), samples.len(), |row, column| {
        let (a, b) = (&samples[row], &samples[column]);
        let ridge = if row == column { RIDGE } else { 0.0 };
        let likeness = || sense.scaled(dot(a.vector, b.vector), part.chinese_share);
        if row < column { 0.0 } else { kernel(likeness(), &a.terms, &b.terms) + ridge }
    });
    let asked = WeightedTerms::new(&part.keys, keywords);
    let to_request = samples.iter().map(|sample| kernel(sample.likeness, &sample.terms, &asked));
    let to_request = DVector::from_iterator(samples.len(), to_request);
    let Some(factors) = among.cholesky() else { return };
    for (sample, weight) in samples.iter().zip(&factors.solve(&to_request)) {
        skills[sample.rival].signals.contrast += weight;
    }
    // The harmonic mean, since a neighbour's examples do not help to tell two bare descriptions apart.
    let rivals = || samples.chunk_by(|a, b| a.rival == b.rival);
    let scarcity: f32 = rivals().map(|texts| 1.0 / texts.len() as f32).sum();
    let texts_each = rivals().count() as f32 / scarcity.max(f32::MIN_POSITIVE);
    for skill in skills {
        skill.signals.contrast =
            skill.signals.contrast.clamp(0.0, 1.0) * texts_each / (texts_each + HALF_TRUST);
    }
}

impl WeightedTerms {
    fn new(keys: &[Key], keywords: &Keywords) -> Self {
        let mut terms: Vec<(Key, f32)> = keys.iter().map(|key| (*key, keywords.weight(*key))).collect();
        let length = terms.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
        terms.iter_mut().for_each(|(_, weight)| *weight /= length);
        Self(terms)
    }

    fn cosine(&self, other: &Self) -> f32 {
        let (mut here, mut there, mut sum) = (0, 0, 0.0);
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
