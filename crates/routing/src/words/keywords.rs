//! BM25 over each skill's own words.

use rustc_hash::FxHashMap;

use super::terms::{Key, is_filler};

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
/// Fillers still tell "how do I" from "do it", so they are not dropped.
const FILLER_WEIGHT: f32 = 0.5;

#[derive(Default)]
pub(crate) struct Keywords {
    /// For each term, the slots of the skills that use it, and how often.
    postings: FxHashMap<Key, Vec<(u32, f32)>>,
    lengths: Vec<f32>,
    total_length: f64,
}

impl Keywords {
    /// `terms` is sorted, and holds each term as often as the skill uses it.
    pub fn insert(&mut self, slot: usize, terms: &[Key]) {
        self.lengths.resize(self.lengths.len().max(slot + 1), 0.0);
        self.lengths[slot] = terms.len() as f32;
        self.total_length += terms.len() as f64;
        for uses in terms.chunk_by(|a, b| a == b) {
            self.postings.entry(uses[0]).or_default().push((slot as u32, uses.len() as f32));
        }
    }

    pub fn remove(&mut self, slot: usize, terms: &[Key]) {
        self.total_length -= f64::from(std::mem::take(&mut self.lengths[slot]));
        for uses in terms.chunk_by(|a, b| a == b) {
            let users = self.postings.entry(uses[0]).or_default();
            users.retain(|(user, _)| *user as usize != slot);
            if users.is_empty() {
                self.postings.remove(&uses[0]);
            }
        }
    }

    /// For each slot, its BM25 as a share of the most that the query could score. Unlike BM25
    /// itself, that can be compared across queries.
    pub fn scores(&self, query: &[Key]) -> Vec<f32> {
        let most: f32 = query.iter().map(|key| self.weight(*key)).sum();
        let (mut scores, average_length) = (vec![0.0; self.lengths.len()], self.average_length());
        for key in query {
            let share = self.weight(*key) / most;
            for &(slot, count) in self.postings.get(key).into_iter().flatten() {
                scores[slot as usize] +=
                    saturated(share, count, self.lengths[slot as usize] / average_length);
            }
        }
        scores
    }

    /// The same for sorted `terms` that are in no slot.
    pub fn score_of(&self, terms: &[Key], query: &[Key]) -> f32 {
        let most: f32 = query.iter().map(|key| self.weight(*key)).sum();
        let length = if self.total_length > 0.0 { terms.len() as f32 / self.average_length() } else { 1.0 };
        let count =
            |key: &Key| terms.partition_point(|term| term <= key) - terms.partition_point(|term| term < key);
        query.iter().map(|key| saturated(self.weight(*key) / most, count(key) as f32, length)).sum()
    }

    fn average_length(&self) -> f32 {
        (self.total_length / self.lengths.len().max(1) as f64) as f32
    }

    /// How telling a term is. One that no skill uses counts as one that a single skill does.
    pub fn weight(&self, key: Key) -> f32 {
        let users = self.postings.get(&key).map_or(1, Vec::len) as f32;
        let rarity = (1.0 + (self.lengths.len() as f32 - users + 0.5).max(0.5) / (users + 0.5)).ln();
        if is_filler(key) { FILLER_WEIGHT * rarity } else { rarity }
    }
}

/// `length` is relative to the average.
fn saturated(share: f32, count: f32, length: f32) -> f32 {
    share * count / (count + SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length))
}
