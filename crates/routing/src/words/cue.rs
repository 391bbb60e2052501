//! A trigger hint or a negative keyword, and whether a request says it.

use super::{
    prohibitions::forbidden_by,
    terms::{Key, fold, units},
};

pub(crate) struct Cue {
    pub text: String,
    /// Such as "don't delete".
    pub forbids: bool,
    words: Words,
}

/// Each stem, and whether the word ended in "ing": "meeting" is a noun that "meet" does not say.
#[derive(Clone, Default)]
pub(crate) struct Words(Vec<(Key, bool)>);

impl Words {
    /// Of a folded text.
    pub fn of(text: &str) -> Self {
        let is_ing = |word: &str| word.to_lowercase().trim_end_matches('s').ends_with("ing");
        Self(units(text).into_iter().map(|unit| (unit.key, is_ing(&text[unit.span]))).collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.0.iter().map(|(key, _)| *key)
    }
}

impl Cue {
    /// Leaves out any that has no word.
    pub fn each(texts: &[String]) -> Vec<Self> {
        let cue = |text: &String| {
            let folded = fold(text);
            Self { text: text.clone(), forbids: forbidden_by(&folded).is_some(), words: Words::of(&folded) }
        };
        texts.iter().map(cue).filter(|cue| !cue.words.0.is_empty()).collect()
    }

    pub fn is_in(&self, request: &Words) -> bool {
        let own = &self.words.0;
        let says = |(said, cue): (&(Key, bool), &(Key, bool))| said.0 == cue.0 && (said.1 || !cue.1);
        request.0.windows(own.len()).any(|run| run.iter().zip(own).all(says))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cue_is_found_in_its_other_forms_but_not_in_another_word() {
        for (cue, request, is_in) in [
            ("delete rows", "Deleting row 7", true),
            ("meeting", "both MEETINGS", true),
            ("meeting", "to meet demand", false),
            ("雾霾", "天氣和霧霾", true),
            ("会议", "回忆", false),
            ("c++", "plan c", false),
            ("c++", "in C++.", true),
        ] {
            assert_eq!(Cue::each(&[cue.into()])[0].is_in(&Words::of(request)), is_in, "{cue} in {request}");
        }
    }
}
