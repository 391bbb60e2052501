//! An operator's list of words that mean the same.

use std::str::FromStr;

use rustc_hash::FxHashMap;
use skillet_skill::text::clip;

use super::terms::{Term, TermHash, fold, keys, tokens};

/// The list has one group to a line, such as `k8s, kubernetes, 容器集群`.
#[derive(Default)]
pub struct Synonyms {
    groups: Vec<Vec<Phrase>>,
    /// The group and position of each phrase, by its first token.
    starts: FxHashMap<TermHash, Vec<(usize, usize)>>,
}

pub(crate) struct Phrase {
    pub text: String,
    pub tokens: Vec<TermHash>,
}

impl FromStr for Synonyms {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut synonyms = Self::default();
        for (number, line) in (1..).zip(fold(text).replace("\r\n", "\n").split(['\r', '\n'])) {
            let line = line.split(" #").next().unwrap_or_default().trim();
            if line.starts_with('#') {
                continue;
            }
            let phrases = line.split([',', '、', ';', ':', '=', '\t']).filter_map(|phrase| {
                let tokens = tokens(phrase);
                let span = tokens.first()?.span.start..tokens.last()?.span.end;
                Some(Phrase { text: phrase[span].into(), tokens: keys(&tokens) })
            });
            let group: Vec<Phrase> = phrases.collect();
            if group.len() == 1 {
                let fix = "Write each group on one line, with commas between";
                return Err(format!("line {number}: `{}` has no synonym. {fix}", clip(line, 60)));
            }
            for (place, phrase) in group.iter().enumerate() {
                synonyms.starts.entry(phrase.tokens[0]).or_default().push((synonyms.groups.len(), place));
            }
            synonyms.groups.push(group);
        }
        Ok(synonyms)
    }
}

impl Synonyms {
    /// Finds the longest listed phrase that `tokens` starts with. Returns its length in tokens, and its synonyms.
    pub(crate) fn starting(&self, tokens: &[Term]) -> Option<(usize, Vec<&Phrase>)> {
        let listed = self.starts.get(&tokens.first()?.key)?;
        let phrase = |(group, place): &(usize, usize)| &self.groups[*group][*place];
        let opens = |phrase: &&Phrase| {
            tokens.get(..phrase.tokens.len()).is_some_and(|start| keys(start) == phrase.tokens)
        };
        let found = listed.iter().map(phrase).filter(opens).max_by_key(|phrase| phrase.tokens.len())?;
        let groups = listed.iter().filter(|entry| phrase(entry).tokens == found.tokens);
        let members = groups.flat_map(|(group, _)| &self.groups[*group]);
        Some((found.tokens.len(), members.filter(|other| other.tokens != found.tokens).collect()))
    }
}
