//! Corrects spelling against the words that manifests use.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::terms::{TermHash, tokens};

const LENGTHS: std::ops::RangeInclusive<usize> = 4..=24;
const LONG_WORD: usize = 8;

#[derive(Default)]
pub(crate) struct Vocabulary {
    terms: FxHashMap<TermHash, i32>,
    /// The words and their counts, grouped by length and by first letter, which people seldom get wrong.
    words: FxHashMap<(u8, usize), FxHashMap<String, i32>>,
}

impl Vocabulary {
    /// `change` is 1 to add a folded text, and -1 to take it away again.
    pub fn count(&mut self, text: &str, change: i32) {
        for token in tokens(text) {
            adjust(&mut self.terms, token.key, change);
            let word = text[token.span].to_ascii_lowercase();
            if is_plain(&word) {
                adjust(self.words.entry((word.as_bytes()[0], word.len())).or_default(), word, change);
            }
        }
    }

    pub fn has(&self, key: TermHash) -> bool {
        self.terms.contains_key(&key)
    }

    /// Returns the most frequent word within one edit, or two edits for a long word.
    pub fn nearest(&self, typed: &str) -> Option<&str> {
        let typed = Some(typed.to_ascii_lowercase()).filter(|typed| is_plain(typed))?;
        let max_edits = if typed.len() >= LONG_WORD { 2 } else { 1 };
        let letters = |word: &str| word.bytes().fold(0u32, |set, letter| set | 1 << (letter - b'a'));
        (typed.len() - max_edits..=typed.len() + max_edits)
            .filter_map(|length| self.words.get(&(typed.as_bytes()[0], length)))
            .flatten()
            .filter(|(word, _)| (letters(word) ^ letters(&typed)).count_ones() as usize <= 2 * max_edits)
            .map(|(word, uses)| (strsim::osa_distance(word, &typed), -uses, word.as_str()))
            .filter(|(distance, ..)| *distance <= max_edits)
            .min()
            .map(|(.., word)| word)
    }
}

/// Changes a key's count, and forgets a key whose count reaches zero.
fn adjust<K: Eq + Hash>(counts: &mut FxHashMap<K, i32>, key: K, change: i32) {
    let count = counts.remove(&key).unwrap_or(0) + change;
    counts.extend((count != 0).then_some((key, count)));
}

fn is_plain(word: &str) -> bool {
    LENGTHS.contains(&word.len()) && word.bytes().all(|letter| letter.is_ascii_lowercase())
}
