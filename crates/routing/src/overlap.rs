//! Measures how similar the descriptions of two skills are.

use skillet_skill::{Manifest, Name};

use crate::{
    SkillIndex,
    catalogue::IndexedSkill,
    operation::Operations,
    semantic::{QueryEmbedding, VectorSpace},
    words::terms::{Term, TermHash, fold, key_set, tokens},
};

/// The similarity from which two skills are reported as overlapping.
const OVERLAP_THRESHOLD: f32 = 0.65;
/// The similarity from which two descriptions count as duplicates.
const DUPLICATE_THRESHOLD: f32 = 0.8;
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
        let embedded = space.zip(skill.vectors.as_ref());
        let embedding =
            embedded.map(|(space, vectors)| space.as_query(vectors.by_text[0].clone(), Vec::new()));
        Self { skill, embedding }
    }

    /// Returns the share of words in common, or the embeddings' similarity if that is higher.
    fn similarity(&self, other: &IndexedSkill) -> f32 {
        let (ours, theirs) = (&self.skill.profile.description_terms, &other.profile.description_terms);
        let common = in_common(ours, theirs);
        let words = common as f32 / (ours.len() + theirs.len() - common).max(1) as f32;
        let embedded = self.embedding.as_ref().zip(other.vectors.as_ref());
        words.max(embedded.map_or(0.0, |(embedding, vectors)| {
            embedding.similarity(&vectors.by_text[0], other.profile.positives[0].chinese_share)
        }))
    }

    pub fn is_duplicate_of(&self, other: &IndexedSkill) -> bool {
        self.similarity(other) >= DUPLICATE_THRESHOLD
            && !Operations::of(self.skill.manifest()).differ_from(&Operations::of(other.manifest()))
            && !are_siblings(self.skill.manifest(), other.manifest())
    }

    pub fn overlap(&self, other: &IndexedSkill) -> Overlap {
        let skills = [self.skill, other].map(|skill| skill.manifest().name.clone());
        Overlap { skills, likeness: self.similarity(other) }
    }
}

impl SkillIndex {
    /// Lists the overlapping pairs, most similar first, for one skill or for all. Returns `None` if there are too
    /// many skills to compare them all.
    pub fn overlaps(&self, of: Option<&Name>) -> Option<Vec<Overlap>> {
        let skills = self.routable_skills();
        let space = self.space();
        if of.is_none() && skills.len() > MAX_SKILLS_COMPARED {
            return None;
        }
        let mut found = Vec::new();
        for (index, skill) in skills.iter().enumerate() {
            let earlier = match of {
                None => &[][..],
                Some(name) if *name == skill.manifest().name => &skills[..index],
                Some(_) => continue,
            };
            let comparator = Comparator::new(skill, space.as_deref());
            let others = earlier.iter().chain(&skills[index + 1..]);
            let similar = others.filter(|other| comparator.similarity(other) >= OVERLAP_THRESHOLD);
            found.extend(similar.map(|other| comparator.overlap(other)));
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

/// Whether each description has a subject that the other skill never mentions. Such siblings share one text but are
/// not duplicates, like a client's guide for Go and for Java.
fn are_siblings(one: &Manifest, other: &Manifest) -> bool {
    has_a_subject_apart_from(one, other) && has_a_subject_apart_from(other, one)
}

fn has_a_subject_apart_from(skill: &Manifest, other: &Manifest) -> bool {
    let theirs = key_set([other.name.as_str(), &fold(&other.description)]);
    subjects(skill).iter().any(|subject| theirs.binary_search(subject).is_err())
}

/// The proper names in a description, and the words that it shares with the skill's name. The first word is
/// left out, since that is the verb, and a copy often swaps it for a synonym.
fn subjects(skill: &Manifest) -> Vec<TermHash> {
    let description = fold(&skill.description);
    let words = tokens(&description);
    let in_the_name = key_set([skill.name.as_str()]);
    let is_a_proper_name = |word: &Term| {
        let before = description[..word.span.start].trim_end();
        let starts_a_sentence = before.is_empty() || before.ends_with(['.', '!', '?']);
        !starts_a_sentence && description[word.span.clone()].contains(char::is_uppercase)
    };
    let verb = words.first().map(|word| word.key);
    let is_a_subject =
        |word: &&Term| Some(word.key) != verb && (in_the_name.contains(&word.key) || is_a_proper_name(word));
    words.iter().filter(is_a_subject).map(|word| word.key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_subject_makes_a_sibling_and_other_words_do_not() {
        let skill = |text: &str| {
            let (name, description) = text.split_once(' ').unwrap();
            Manifest::parse(format!("name: {name}\nversion: 1.0.0\ndescription: {description}").as_bytes())
                .unwrap()
        };
        for (one, other, expected) in [
            ("lint_a Lints C++ sources.", "lint_b Lints C# sources.", true),
            ("ship_staging Ships a build to staging.", "ship_production Ships a build to production.", true),
            ("upload_a 把文件上传到 S3。", "upload_b 把文件上传到 OSS。", true),
            ("redact_text Redacts numbers in a text.", "mask_text Masks numbers in a text.", false),
            ("lint_a Lints Java sources.", "lint_b Lints Java and Kotlin sources.", false),
            ("lint_go Lints sources. Use it often.", "lint_java Lints sources. Run it often.", false),
        ] {
            assert_eq!(are_siblings(&skill(one), &skill(other)), expected, "{one}");
        }
    }
}
