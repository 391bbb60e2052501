//! Measures how similar the descriptions of two skills are.

use skillet_skill::Name;

use crate::{
    SkillIndex,
    catalogue::IndexedSkill,
    semantic::{QueryEmbedding, VectorSpace},
    siblings::are_siblings,
    words::terms::TermHash,
};

/// The similarity from which two skills are reported as overlapping.
const OVERLAP_THRESHOLD: f32 = 0.65;
/// The similarity from which two descriptions count as duplicates.
pub(crate) const DUPLICATE_THRESHOLD: f32 = 0.8;
/// Every pair is compared, so the work grows with the square of the number of skills.
const MAX_SKILLS_COMPARED: usize = 5000;

#[derive(Clone, Debug)]
pub struct Overlap {
    pub skills: [Name; 2],
    /// About 0 for unrelated descriptions, and 1 for the same.
    pub likeness: f32,
}

/// Compares one skill with others.
pub(crate) struct Comparator<'a> {
    skill: &'a IndexedSkill,
    embedding: Option<QueryEmbedding>,
}

impl<'a> Comparator<'a> {
    pub fn new(skill: &'a IndexedSkill, space: Option<&VectorSpace>) -> Self {
        Self {
            skill,
            embedding: space
                .zip(skill.vectors.as_ref())
                .map(|(space, vectors)| space.as_query(&vectors.by_text[0])),
        }
    }

    /// Returns the share of words in common, or the embeddings' similarity if that is higher.
    pub fn similarity(&self, other: &IndexedSkill) -> f32 {
        let (ours, theirs) = (&self.skill.profile, &other.profile);
        let common = in_common(&ours.description_terms, &theirs.description_terms);
        let words = common as f32
            / (ours.description_terms.len() + theirs.description_terms.len() - common).max(1) as f32;
        let embedded = self.embedding.as_ref().zip(other.vectors.as_ref());
        let by_embedding = embedded.map(|(embedding, vectors)| {
            embedding.similarity(&vectors.by_text[0], theirs.positives[0].chinese_share)
        });
        words.max(by_embedding.unwrap_or_default())
    }

    pub fn is_duplicate_of(&self, other: &IndexedSkill) -> bool {
        self.similarity(other) >= DUPLICATE_THRESHOLD
            && !are_siblings(&self.skill.profile.manifest, &other.profile.manifest)
    }

    pub fn overlap(&self, other: &IndexedSkill, threshold: f32) -> Option<Overlap> {
        let similarity = Some(self.similarity(other)).filter(|similarity| *similarity >= threshold)?;
        Some(Overlap {
            skills: [self.skill, other].map(|skill| skill.profile.manifest.name.clone()),
            likeness: similarity,
        })
    }
}

impl SkillIndex {
    /// Lists the overlapping pairs, most similar first, for one skill or for all. Returns `None` if there are too
    /// many skills to compare them all.
    pub fn overlaps(&self, of: Option<&Name>) -> Option<Vec<Overlap>> {
        let skills = self.routable_skills();
        let space = self.semantic.as_ref().ok().and_then(|semantic| semantic.space().ok());
        if of.is_none() && skills.len() > MAX_SKILLS_COMPARED {
            return None;
        }
        let mut found = Vec::new();
        for (index, skill) in skills.iter().enumerate() {
            let earlier = match of {
                None => &[][..],
                Some(name) if *name == skill.profile.manifest.name => &skills[..index],
                Some(_) => continue,
            };
            let comparator = Comparator::new(skill, space.as_deref());
            let others = earlier.iter().chain(&skills[index + 1..]);
            found.extend(others.filter_map(|other| comparator.overlap(other, OVERLAP_THRESHOLD)));
        }
        found.sort_by(|a, b| b.likeness.total_cmp(&a.likeness));
        Some(found)
    }

    /// Returns a copy of the routable skills, so that long work on them holds no lock and delays no release.
    pub(crate) fn routable_skills(&self) -> Vec<IndexedSkill> {
        self.catalogue.read().skills.iter().filter(|skill| skill.is_routable()).cloned().collect()
    }
}

/// Counts the keys that are also in `others`, which must be sorted.
pub(crate) fn in_common(keys: &[TermHash], others: &[TermHash]) -> usize {
    keys.iter().filter(|key| others.binary_search(key).is_ok()).count()
}
