//! What a skill loses for a request that it says it is not for. This can only ever lower a score.

use crate::{
    catalogue::Offered,
    meaning::Sense,
    profile::{Profile, Text},
    reading::{Part, Prohibition},
    words::{keywords::Keywords, terms::is_filler},
};

/// A skill with this penalty is never the one to run. Only a negative keyword or the user's own "don't" is that sure.
pub(crate) const RULED_OUT: f32 = 1.0;
const MOST_FOR_A_DENIAL: f32 = 0.45;
/// What a skill denies is akin to what it offers, so its own requests come about this near to it.
const USUAL_NEARNESS: f32 = 0.6;
const STEEPNESS: f32 = 1.5;
const NEGLIGIBLE: f32 = 0.01;

#[derive(Clone, Copy)]
pub(super) enum Cause<'a> {
    /// The words that rule it out.
    Veto(&'a str),
    Denial(&'a str),
}

/// The share of its score that the skill loses.
pub(super) fn of<'a>(
    skill: &'a Offered,
    part: &Part,
    prohibitions: &'a [Prohibition],
    sense: Option<&Sense>,
    keywords: &Keywords,
) -> Option<(f32, Cause<'a>)> {
    if let Some(words) = veto(&skill.profile, part, prohibitions) {
        return Some((RULED_OUT, Cause::Veto(words)));
    }
    let penalties: Vec<(f32, &Text)> = match sense.zip(skill.vectors.as_deref()) {
        Some((sense, vectors)) => {
            let usual = USUAL_NEARNESS * sense.likeness(&vectors.centroid, vectors.chinese_share).max(0.0);
            let beyond_usual = |denial: &Text, vector| sense.likeness(vector, denial.chinese_share) - usual;
            vectors
                .denials()
                .map(|(denial, vector)| (STEEPNESS * beyond_usual(denial, vector), denial))
                .collect()
        }
        None => {
            let by_words = |denial| MOST_FOR_A_DENIAL * coverage(denial, skill, part, keywords).powi(2);
            skill.profile.denials.iter().map(|denial| (by_words(denial), denial)).collect()
        }
    };
    let (penalty, denial) = penalties.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    (penalty >= NEGLIGIBLE).then(|| (penalty.min(MOST_FOR_A_DENIAL), Cause::Denial(&denial.text)))
}

fn veto<'a>(skill: &'a Profile, part: &Part, prohibitions: &'a [Prohibition]) -> Option<&'a str> {
    // "Don't delete them" does not ask to delete, so there a keyword counts only if it forbids too.
    let keyword = skill.negative_keywords.iter().find(|cue| {
        cue.is_in(&part.words)
            || cue.is_in(&part.material)
            || cue.forbids && prohibitions.iter().any(|said| cue.is_in(&said.words))
    });
    let is_its_purpose = |said: &&Prohibition| {
        !said.deed.is_empty() && said.deed.iter().all(|key| skill.purpose.binary_search(key).is_ok())
    };
    keyword
        .map(|cue| &*cue.text)
        .or_else(|| prohibitions.iter().find(is_its_purpose).map(|said| &*said.typed))
}

/// How much of a denial the request says. Words that the skill also offers prove nothing alone.
fn coverage(denial: &Text, skill: &Offered, part: &Part, keywords: &Keywords) -> f32 {
    let telling = || denial.keys.iter().copied().filter(|key| !is_filler(*key));
    let said = || telling().filter(|key| part.keys.binary_search(key).is_ok());
    let weight = |key| keywords.weight(key);
    if said().all(|key| skill.profile.shows(key)) {
        0.0
    } else {
        said().map(weight).sum::<f32>() / telling().map(weight).sum::<f32>()
    }
}
