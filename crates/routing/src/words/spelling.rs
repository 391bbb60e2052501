//! The words that manifests use, and the one that a misspelt word meant.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::terms::{Key, units};

const LENGTHS: std::ops::RangeInclusive<usize> = 4..=24;
const LONG_WORD: usize = 8;

#[derive(Default)]
pub(crate) struct Vocabulary {
    terms: FxHashMap<Key, i32>,
    /// By first letter, which people seldom get wrong, and length.
    words: FxHashMap<(u8, usize), BTreeMap<String, i32>>,
}

impl Vocabulary {
    /// `change` is 1 to add a folded text, and -1 to take it away again.
    pub fn count(&mut self, text: &str, change: i32) {
        for unit in units(text) {
            let uses = self.terms.entry(unit.key).or_default();
            *uses += change;
            if *uses == 0 {
                self.terms.remove(&unit.key);
            }
            let word = text[unit.span].to_ascii_lowercase();
            if is_plain(&word) {
                let alike = self.words.entry((word.as_bytes()[0], word.len())).or_default();
                let uses = alike.entry(word.clone()).or_default();
                *uses += change;
                if *uses == 0 {
                    alike.remove(&word);
                }
            }
        }
    }

    pub fn has(&self, key: Key) -> bool {
        self.terms.contains_key(&key)
    }

    /// The most used word that is one slip away, or two if the word is long.
    pub fn nearest(&self, typed: &str) -> Option<&str> {
        let typed = Some(typed.to_ascii_lowercase()).filter(|typed| is_plain(typed))?;
        let slips = if typed.len() >= LONG_WORD { 2 } else { 1 };
        let letters = |word: &str| word.bytes().fold(0u32, |set, letter| set | 1 << (letter - b'a'));
        (typed.len() - slips..=typed.len() + slips)
            .filter_map(|length| self.words.get(&(typed.as_bytes()[0], length)))
            .flatten()
            .filter(|(word, _)| (letters(word) ^ letters(&typed)).count_ones() as usize <= 2 * slips)
            .map(|(word, uses)| (strsim::osa_distance(word, &typed), -uses, word.as_str()))
            .filter(|(distance, ..)| *distance <= slips)
            .min()
            .map(|(.., word)| word)
    }
}

fn is_plain(word: &str) -> bool {
    LENGTHS.contains(&word.len()) && word.bytes().all(|letter| letter.is_ascii_lowercase())
}
