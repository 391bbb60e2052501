//! Patterns are compiled when they are first needed, since most texts need few of them.

use std::{collections::HashMap, rc::Rc};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

type Words = &'static [&'static str];

#[derive(Default)]
pub struct Patterns {
    regexes: HashMap<&'static str, Rc<Regex>>,
    /// Compiled word lists, keyed by the address of the list.
    word_lists: HashMap<*const &'static str, AhoCorasick>,
}

impl Patterns {
    pub fn regex(&mut self, pattern: &'static str) -> Rc<Regex> {
        self.regexes.entry(pattern).or_insert_with(|| ascii_regex(pattern).into()).clone()
    }

    pub fn holds_any(&mut self, text: &str, words: Words) -> bool {
        !words.is_empty()
            && self.word_lists.entry(words.as_ptr()).or_insert_with(|| any_case(words)).is_match(text)
    }
}

/// Word boundaries are ASCII, so they also fall between a Chinese character and a digit.
pub fn ascii_regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the patterns are fixed, and valid")
}

pub fn any_case(words: &[&str]) -> AhoCorasick {
    AhoCorasick::builder().ascii_case_insensitive(true).build(words).expect("the words are few, and short")
}
