//! Matches a key phrase, which is a trigger hint or a negative keyword, against a request.

use super::{
    prohibitions::forbidden_by,
    terms::{TermHash, fold, tokens},
};

pub(crate) struct KeyPhrase {
    pub text: String,
    /// Whether the phrase is a prohibition, such as "don't delete".
    pub forbids: bool,
    words: Words,
}

/// Each word's stem, and whether the word ended in "ing". The key phrase "meeting" must not match "meet".
#[derive(Clone, Default)]
pub(crate) struct Words(Vec<(TermHash, bool)>);

impl Words {
    /// `text` must be folded.
    pub fn of(text: &str) -> Self {
        let is_ing = |word: &str| word.to_lowercase().trim_end_matches('s').ends_with("ing");
        Self(tokens(text).into_iter().map(|token| (token.key, is_ing(&text[token.span]))).collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = TermHash> {
        self.0.iter().map(|(key, _)| *key)
    }
}

impl KeyPhrase {
    /// Builds a key phrase from each text that has at least one word.
    pub fn each(texts: &[String]) -> Vec<Self> {
        let phrase = |text: &String| {
            let folded = fold(text);
            Self { text: text.clone(), forbids: forbidden_by(&folded).is_some(), words: Words::of(&folded) }
        };
        texts.iter().map(phrase).filter(|phrase| !phrase.words.0.is_empty()).collect()
    }

    pub fn is_in(&self, request: &Words) -> bool {
        let own = &self.words.0;
        let says = |(said, phrase): (&(TermHash, bool), &(TermHash, bool))| {
            said.0 == phrase.0 && (said.1 || !phrase.1)
        };
        request.0.windows(own.len()).any(|run| run.iter().zip(own).all(says))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_phrase_is_found_in_its_other_forms_but_not_in_another_word() {
        for (phrase, request, is_in) in [
            ("delete rows", "Deleting row 7", true),
            ("meeting", "both MEETINGS", true),
            ("meeting", "to meet demand", false),
            ("雾霾", "天氣和霧霾", true),
            ("会议", "回忆", false),
            ("c++", "plan c", false),
            ("c++", "in C++.", true),
        ] {
            assert_eq!(
                KeyPhrase::each(&[phrase.into()])[0].is_in(&Words::of(request)),
                is_in,
                "{phrase} in {request}"
            );
        }
    }
}
