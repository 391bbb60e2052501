//! Chooses the skills that an agent's model is shown.

use itertools::Itertools;
use skillet_skill::Name;

use crate::result::MAX_OFFERED;

/// A skill that is less likely than this is not worth a model's attention.
const MIN_SHARE: f32 = 0.0003;
/// A model can tell that the leader is wrong only if it sees something else.
const MIN_OFFERED: usize = 3;

/// `ranked` has each skill with its probability, best first. The skills in `kept` take the last places if need be.
pub(super) fn choose<'a>(ranked: impl Iterator<Item = (&'a Name, f32)>, kept: &[Name]) -> Vec<Name> {
    let (kept, others): (Vec<_>, Vec<_>) = ranked.enumerate().partition(|(_, (name, _))| kept.contains(name));
    let likely = others.into_iter().filter(|(place, (_, share))| *place < MIN_OFFERED || *share >= MIN_SHARE);
    let likely = likely.take(MAX_OFFERED.saturating_sub(kept.len()));
    likely.merge_by(kept, |a, b| a.0 < b.0).map(|(_, (name, _))| name.clone()).collect()
}
