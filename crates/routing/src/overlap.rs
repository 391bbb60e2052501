//! How alike the descriptions of two skills are.

use skillet_skill::Name;

use crate::{
    Recall,
    catalogue::Offered,
    meaning::{Sense, Space},
    siblings::are_siblings,
    words::terms::Key,
};

/// From here, two skills are worth a look.
const OVERLAPPING: f32 = 0.65;
/// From here, they say the same.
pub(crate) const DUPLICATE: f32 = 0.8;
/// Every pair is compared, so the work grows with the square of this.
const MOST_SKILLS_COMPARED: usize = 5000;

#[derive(Clone, Debug)]
pub struct Overlap {
    pub skills: [Name; 2],
    /// About 0 for unrelated descriptions, and 1 for the same.
    pub likeness: f32,
}

/// A skill that others are held against.
pub(crate) struct Yardstick<'a> {
    skill: &'a Offered,
    sense: Option<Sense>,
}

impl<'a> Yardstick<'a> {
    pub fn new(skill: &'a Offered, space: Option<&Space>) -> Self {
        Self {
            skill,
            sense: space.zip(skill.vectors.as_ref()).map(|(space, vectors)| space.sense_of(&vectors.each[0])),
        }
    }

    /// By the share of words in common, or by meaning if that says more.
    pub fn likeness(&self, other: &Offered) -> f32 {
        let (ours, theirs) = (&self.skill.profile, &other.profile);
        let common = in_common(&ours.gist, &theirs.gist);
        let words = common as f32 / (ours.gist.len() + theirs.gist.len() - common).max(1) as f32;
        let sensed = self.sense.as_ref().zip(other.vectors.as_ref());
        let meaning =
            sensed.map(|(sense, vectors)| sense.likeness(&vectors.each[0], theirs.offers[0].chinese_share));
        words.max(meaning.unwrap_or_default())
    }

    pub fn is_a_copy_of(&self, other: &Offered) -> bool {
        self.likeness(other) >= DUPLICATE
            && !are_siblings(&self.skill.profile.manifest, &other.profile.manifest)
    }

    pub fn overlap(&self, other: &Offered, least: f32) -> Option<Overlap> {
        let likeness = Some(self.likeness(other)).filter(|likeness| *likeness >= least)?;
        Some(Overlap {
            skills: [self.skill, other].map(|skill| skill.profile.manifest.name.clone()),
            likeness,
        })
    }
}

impl Recall {
    /// The most alike first; of one skill if it is named. `None` if there are too many skills to compare them all.
    pub fn overlaps(&self, of: Option<&Name>) -> Option<Vec<Overlap>> {
        let (skills, space) =
            (self.open_skills(), self.meaning.as_ref().ok().and_then(|meaning| meaning.space().ok()));
        if of.is_none() && skills.len() > MOST_SKILLS_COMPARED {
            return None;
        }
        let mut found = Vec::new();
        for (index, skill) in skills.iter().enumerate() {
            let earlier = match of {
                None => &[][..],
                Some(name) if *name == skill.profile.manifest.name => &skills[..index],
                Some(_) => continue,
            };
            let yardstick = Yardstick::new(skill, space.as_deref());
            let others = earlier.iter().chain(&skills[index + 1..]);
            found.extend(others.filter_map(|other| yardstick.overlap(other, OVERLAPPING)));
        }
        found.sort_by(|a, b| b.likeness.total_cmp(&a.likeness));
        Some(found)
    }

    /// A copy, so that long work on it delays no release.
    pub(crate) fn open_skills(&self) -> Vec<Offered> {
        self.catalogue.read().skills.iter().filter(|skill| skill.is_open()).cloned().collect()
    }
}

/// `others` is sorted.
pub(crate) fn in_common(keys: &[Key], others: &[Key]) -> usize {
    keys.iter().filter(|key| others.binary_search(key).is_ok()).count()
}
