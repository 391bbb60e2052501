//! Finds credentials in text, also where they are escaped or encoded for a log, a URL or a page.

mod check;
mod patterns;
mod rules;
mod spans;
mod view;

use std::{cell::RefCell, ops::Range};

use aho_corasick::AhoCorasick;
pub use patterns::ascii_regex;
use patterns::{Patterns, any_case};
pub use rules::Rule;
pub use spans::Spans;
pub use view::{Level, View};

/// How far a match can start before its keyword, and how far after it the secret can start.
const BEFORE_KEYWORD: usize = 128;
const AFTER_KEYWORD: usize = 320;
/// How far a private key can extend after its header. An RSA key of 16,384 bits fits.
const AFTER_KEY_HEADER: usize = 32 << 10;

pub struct Secret {
    pub rule: &'static Rule,
    pub bytes: Range<usize>,
}

struct Scanner {
    rules: Vec<&'static Rule>,
    keywords: AhoCorasick,
    /// For each keyword, the index of its rule.
    owners: Vec<usize>,
    patterns: Patterns,
}

thread_local!(static SCANNER: RefCell<Scanner> = RefCell::new(Scanner::new()));

/// Returns the secrets in the order in which they appear. They never overlap.
pub fn find(text: &str) -> Vec<Secret> {
    SCANNER.with_borrow_mut(|scanner| scanner.find(text))
}

impl Scanner {
    fn new() -> Self {
        let rules: Vec<_> = rules::all().collect();
        let keywords =
            rules.iter().enumerate().flat_map(|(at, rule)| rule.keywords.iter().map(move |word| (*word, at)));
        let (words, owners): (Vec<_>, _) = keywords.unzip();
        Self { rules, keywords: any_case(&words), owners, patterns: Patterns::default() }
    }

    fn find(&mut self, text: &str) -> Vec<Secret> {
        // A backslash or a percent sign may be an escape or part of a password, so both interpretations are
        // searched.
        let mut views = vec![View::new(text, Level::Typography)];
        for (level, signs) in [(Level::Backslashes, "\\"), (Level::Web, "%&")] {
            views.extend(signs.chars().any(|sign| text.contains(sign)).then(|| View::new(text, level)));
            views.dedup_by(|one, other| one.text == other.text);
        }
        let windows: Vec<_> = views.iter().map(|view| self.windows(&view.text)).collect();
        let mut found = Spans::default();
        for (at, rule) in self.rules.iter().enumerate() {
            for (view, windows) in views.iter().zip(&windows).filter(|(_, windows)| !windows[at].is_empty()) {
                let regex = self.patterns.regex(rule.pattern);
                for window in &windows[at] {
                    let mut from = window.start;
                    while let Some(groups) = regex.captures_at(&view.text.as_bytes()[..window.end], from) {
                        from = groups.get_match().end();
                        if let Some(bytes) = rule.check.secret(&view.text, &groups, &mut self.patterns) {
                            found.claim_or_extend(outside_escapes(text, view.source(bytes)), *rule);
                        }
                    }
                }
            }
        }
        found.into_iter().map(|(bytes, rule)| Secret { rule, bytes }).collect()
    }

    /// Returns, for each rule, the ranges of `text` that are near its keywords. No range ends inside a word.
    fn windows(&self, text: &str) -> Vec<Vec<Range<usize>>> {
        let mut windows = vec![Vec::<Range<usize>>::new(); self.rules.len()];
        for keyword in self.keywords.find_overlapping_iter(text) {
            let at = self.owners[keyword.pattern()];
            let reach = if self.rules[at].id == "private_key" { AFTER_KEY_HEADER } else { AFTER_KEYWORD };
            let start = keyword.start().saturating_sub(BEFORE_KEYWORD);
            let end = text.len().min(keyword.end() + reach);
            let to_space =
                || end + text.as_bytes()[end..].iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
            match windows[at].last_mut() {
                Some(last) if end <= last.end => {}
                Some(last) if start <= last.end => last.end = to_space(),
                _ => windows[at].push(start..to_space()),
            }
        }
        windows
    }
}

/// Adjusts a range, because a match in undecoded text can start or end in the middle of a backslash escape.
fn outside_escapes(text: &str, Range { start, end }: Range<usize>) -> Range<usize> {
    let escapes = |at: usize| text[..at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2;
    let start = start - escapes(start);
    start..(end - escapes(end)).max(start + 1)
}
