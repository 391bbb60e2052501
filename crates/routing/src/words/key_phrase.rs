//! Matches a key phrase, which is a trigger hint or a negative keyword, against a request.

use super::{
    prohibitions::forbidden_by,
    terms::{Term, fold, tokens},
};

pub(crate) struct KeyPhrase {
    pub text: String,
    /// Whether the phrase is a prohibition, such as "don't delete".
    pub forbids: bool,
    words: Vec<Term>,
}

impl KeyPhrase {
    /// Builds a key phrase from each text that has at least one word.
    pub fn each(texts: &[String]) -> Vec<Self> {
        let phrase = |text: &String| {
            let folded = fold(text);
            Self { text: text.clone(), forbids: forbidden_by(&folded).is_some(), words: tokens(&folded) }
        };
        texts.iter().map(phrase).filter(|phrase| !phrase.words.is_empty()).collect()
    }

    /// Words are compared by their stems, except that the key phrase "meeting" must not match "meet".
    pub fn is_in(&self, request: &[Term]) -> bool {
        let says = |(said, own): (&Term, &Term)| said.key == own.key && (said.is_ing || !own.is_ing);
        request.windows(self.words.len()).any(|run| run.iter().zip(&self.words).all(says))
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
                KeyPhrase::each(&[phrase.into()])[0].is_in(&tokens(request)),
                is_in,
                "{phrase} in {request}"
            );
        }
    }
}
