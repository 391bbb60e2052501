//! Cuts English and Chinese text into search terms.
//!
//! Chinese becomes characters and pairs of characters, which needs no dictionary and so cannot cut
//! a new word wrongly.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

pub(crate) struct Term {
    /// What is compared.
    pub key: String,
    /// What was written.
    pub written: String,
}

pub(crate) fn terms(text: &str) -> Vec<Term> {
    let stemmer = Stemmer::create(Algorithm::English);
    let chars: Vec<char> = text.nfkc().collect();
    let mut terms = Vec::new();
    let same_run = |a: &char, b: &char| {
        a.is_alphanumeric()
            && b.is_alphanumeric()
            && is_unspaced(*a) == is_unspaced(*b)
            && !(a.is_lowercase() && b.is_uppercase())
    };
    for run in chars.chunk_by(same_run).filter(|run| run[0].is_alphanumeric()) {
        if is_unspaced(run[0]) {
            let pieces = run.windows(2).chain(run.windows(1)).map(String::from_iter);
            terms.extend(pieces.map(|piece| Term { key: piece.clone(), written: piece }));
        } else {
            let written = String::from_iter(run);
            terms.push(Term { key: stemmer.stem(&written.to_lowercase()).into_owned(), written });
        }
    }
    terms
}

/// How much of a text is Chinese, from 0 to 1. One character says about as much as three letters.
pub(crate) fn chinese_share(text: &str) -> f32 {
    let chinese = 3 * text.chars().filter(|c| is_unspaced(*c)).count();
    chinese as f32 / (chinese + text.chars().filter(char::is_ascii_alphabetic).count()).max(1) as f32
}

/// Han and kana.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

#[cfg(test)]
mod tests {
    fn keys(text: &str) -> String {
        super::terms(text).into_iter().map(|term| term.key).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn english_is_stemmed_and_identifiers_are_split() {
        assert_eq!(keys("Scanning log_errors, getWeather 404!"), "scan log error get weather 404");
    }

    #[test]
    fn chinese_needs_no_spaces_and_full_width_forms_fold() {
        assert_eq!(keys("查ＮＧＩＮＸ日志，５ｘｘ"), "查 nginx 日志 日 志 5xx");
    }
}
