//! Reads a request: mends its typos, applies the operator's synonyms, and cuts it into parts.

use skillet_skill::text::clip;

use crate::{
    Rewrite, Synonyms,
    words::{
        clauses::clauses,
        cue::Words,
        material,
        prohibitions::{self, forbidden_by},
        spelling::Vocabulary,
        terms::{Key, Term, chinese_share, fold, is_filler, key_set, keys, terms, units},
    },
};

const MOST_REWRITES: usize = 16;
const MOST_SYNONYMS: usize = 3;
/// A pasted log is full of unknown words, and each costs a search.
const MOST_SPELLING_CHECKS: usize = 48;

pub(crate) struct Reading {
    /// The whole request, and then each clause if it has more than one.
    pub parts: Vec<Part>,
    pub prohibitions: Vec<Prohibition>,
    pub rewrites: Vec<Rewrite>,
}

/// A part of the request that forbids something. It attracts no skill.
pub(crate) struct Prohibition {
    pub typed: String,
    pub words: Words,
    /// What it forbids, without the words that the request also uses for what it wants.
    pub deed: Vec<Key>,
}

pub(crate) struct Part {
    /// Before any rewriting.
    pub typed: String,
    pub text: String,
    pub asks: bool,
    pub words: Words,
    /// Of the material that this part was read without. A negative keyword counts there too.
    pub material: Words,
    pub terms: Vec<Term>,
    /// The different terms, sorted.
    pub keys: Vec<Key>,
    pub chinese_share: f32,
}

pub(crate) struct Reader<'a> {
    pub vocabulary: &'a Vocabulary,
    pub synonyms: &'a Synonyms,
    /// Whether a word that no manifest uses is a word all the same.
    pub is_word: &'a dyn Fn(&str) -> bool,
}

impl Reader<'_> {
    pub fn read(&self, request: &str) -> Reading {
        let folded = fold(request);
        let (request, dropped) = prohibitions::split(folded.trim());
        let shown = dropped.iter().take(MOST_REWRITES / 2);
        let mut rewrites =
            shown.map(|typed| Rewrite { from: clip(typed, 120).into(), to: String::new() }).collect();
        let mut parts = vec![self.part(&request, true, &mut rewrites)];
        let clauses = clauses(&request);
        if clauses.len() > 1 {
            parts.extend(clauses.iter().map(|clause| self.part(clause.text, clause.asks, &mut Vec::new())));
        }
        let prohibition = |typed: &str| {
            let mut deed = keys(&units(forbidden_by(typed).unwrap_or_default()));
            deed.retain(|key| !is_filler(*key) && parts[0].keys.binary_search(key).is_err());
            Prohibition { typed: typed.into(), words: Words::of(typed), deed }
        };
        Reading { prohibitions: dropped.into_iter().map(prohibition).collect(), parts, rewrites }
    }

    /// The parts of the request without the material that it hands over, or none if it has no material.
    pub fn read_instruction(&self, request: &str) -> Vec<Part> {
        let Some(parted) = material::split(&fold(request)) else { return Vec::new() };
        let material = Words::of(&prohibitions::split(&parted.material).0);
        let parts = self.read(&parted.instruction).parts;
        parts.into_iter().map(|part| Part { material: material.clone(), ..part }).collect()
    }

    fn part(&self, typed: &str, asks: bool, rewrites: &mut Vec<Rewrite>) -> Part {
        // Models take shouted words for abbreviations.
        let is_shouted =
            typed.contains(' ') && chinese_share(typed) == 0.0 && !typed.contains(char::is_lowercase);
        let text = self.rewritten(&if is_shouted { typed.to_lowercase() } else { typed.into() }, rewrites);
        Part {
            typed: typed.into(),
            asks,
            words: Words::of(&text),
            material: Words::default(),
            terms: terms(&text),
            keys: key_set([text.as_str()]),
            chinese_share: chinese_share(&text),
            text,
        }
    }

    fn rewritten(&self, typed: &str, rewrites: &mut Vec<Rewrite>) -> String {
        let units = units(typed);
        let in_use = |keys: &[Key]| keys.iter().all(|key| self.vocabulary.has(*key));
        let (mut text, mut copied, mut at, mut checks) = (String::new(), 0, 0, 0);
        while let Some(unit) = units.get(at).filter(|_| rewrites.len() < MOST_REWRITES) {
            let (length, span, to) =
                if let Some((length, span, synonyms)) = self.synonyms.starting(&units[at..]) {
                    let own = in_use(&keys(&units[at..at + length])).then(|| &typed[span.clone()]);
                    let others = synonyms.iter().filter(|phrase| in_use(&phrase.units)).take(MOST_SYNONYMS);
                    let words: Vec<&str> =
                        own.into_iter().chain(others.map(|phrase| phrase.text.as_str())).collect();
                    (length, span, words.join(" / "))
                } else {
                    let word = &typed[unit.span.clone()];
                    // A capital inside a sentence marks a name.
                    let suspect = (at == 0 || word.starts_with(char::is_lowercase))
                        && word.is_ascii()
                        && !in_use(&[unit.key])
                        && !is_filler(unit.key);
                    checks += usize::from(suspect);
                    let meant =
                        (suspect && checks <= MOST_SPELLING_CHECKS).then(|| self.vocabulary.nearest(word));
                    let meant = meant.flatten().filter(|_| !(self.is_word)(word));
                    (1, unit.span.clone(), meant.unwrap_or_default().into())
                };
            at += length;
            if !to.is_empty() && to != typed[span.clone()] {
                text.extend([&typed[copied..span.start], &to]);
                copied = span.end;
                rewrites.push(Rewrite { from: typed[span].into(), to });
            }
        }
        text + &typed[copied..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_rewritten_only_into_words_that_a_manifest_uses() {
        let mut vocabulary = Vocabulary::default();
        vocabulary.count("restart a kubernetes pod; weather forecast; 会议", 1);
        let synonyms = "\u{feff}# ours\r\nk8s，Kubernetes、容器集群\r\nbounce, restart, reboot\r例会 = 会议"
            .parse()
            .unwrap();
        let reader =
            Reader { vocabulary: &vocabulary, synonyms: &synonyms, is_word: &|word| word == "whether" };
        for (typed, read) in [
            ("bounce the K8S pod", "restart the Kubernetes pod"),
            ("重启容器集群", "重启Kubernetes"),
            ("记录例会", "记录会议"),
            ("restart it", "restart it"),
            ("waether forcast", "weather forecast"),
            ("WEATHER FORCAST", "weather forecast"),
            ("ask Waether whether", "ask Waether whether"),
        ] {
            assert_eq!(reader.read(typed).parts[0].text, read);
        }
    }
}
