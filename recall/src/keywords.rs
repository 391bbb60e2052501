//! BM25 over each skill's own words. Text that says what a skill is not for is never indexed.

use std::collections::HashMap;

use skillet_skill::Manifest;

use crate::terms::{Term, terms};

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;

#[derive(Default)]
pub(crate) struct Keywords {
    /// For each term, how often each skill uses it.
    postings: HashMap<String, HashMap<usize, f32>>,
    lengths: HashMap<usize, f32>,
    total_length: f32,
}

impl Keywords {
    pub fn insert(&mut self, slot: usize, skill: &Manifest) {
        let terms = skill_terms(skill);
        self.total_length += terms.len() as f32;
        self.lengths.insert(slot, terms.len() as f32);
        for term in terms {
            *self.postings.entry(term.key).or_default().entry(slot).or_default() += 1.0;
        }
    }

    pub fn remove(&mut self, slot: usize, skill: &Manifest) {
        self.total_length -= self.lengths.remove(&slot).unwrap_or(0.0);
        for term in skill_terms(skill) {
            if self
                .postings
                .get_mut(&term.key)
                .is_some_and(|users| users.remove(&slot).is_some() && users.is_empty())
            {
                self.postings.remove(&term.key);
            }
        }
    }

    /// For each skill that shares a term with the query, its BM25 as a share of the most that the
    /// query could score. Unlike BM25 itself, that can be compared across queries.
    pub fn scores(&self, query: &[Term]) -> HashMap<usize, f32> {
        let average_length = self.total_length / self.lengths.len().max(1) as f32;
        let most: f32 = query.iter().map(|term| self.rarity(term)).sum();
        let mut scores = HashMap::new();
        for term in query {
            let share = self.rarity(term) / most;
            for (slot, count) in self.postings.get(&term.key).into_iter().flatten() {
                let damping =
                    SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.lengths[slot] / average_length);
                *scores.entry(*slot).or_default() += share * count / (count + damping);
            }
        }
        scores
    }

    /// The query's most telling words that a skill also uses.
    pub fn shared<'q>(&self, slot: usize, query: &'q [Term]) -> Vec<&'q str> {
        let mut shared: Vec<&Term> = query
            .iter()
            .filter(|term| self.postings.get(&term.key).is_some_and(|users| users.contains_key(&slot)))
            .collect();
        shared.sort_by(|a, b| {
            self.rarity(b).total_cmp(&self.rarity(a)).then(b.written.len().cmp(&a.written.len()))
        });
        let mut words: Vec<&str> = Vec::new();
        for term in shared {
            if words.len() < 4 && !words.iter().any(|word| word.contains(&term.written)) {
                words.push(&term.written);
            }
        }
        words
    }

    /// A term that no skill uses counts as one that a single skill does.
    fn rarity(&self, term: &Term) -> f32 {
        let users = self.postings.get(&term.key).map_or(1, HashMap::len) as f32;
        (1.0 + (self.lengths.len() as f32 - users + 0.5).max(0.5) / (users + 0.5)).ln()
    }
}

fn skill_terms(skill: &Manifest) -> Vec<Term> {
    let parameters = skill.input_schema.as_value()["properties"].as_object().into_iter().flatten();
    let parameters = parameters
        .flat_map(|(name, schema)| [name.as_str(), schema["description"].as_str().unwrap_or_default()]);
    let examples = skill.examples.iter().map(|example| example.input.as_str());
    let hints = skill.trigger_hints.iter().map(String::as_str);
    [skill.name.as_str(), &skill.description]
        .into_iter()
        .chain(hints)
        .chain(examples)
        .chain(parameters)
        .flat_map(terms)
        .collect()
}
