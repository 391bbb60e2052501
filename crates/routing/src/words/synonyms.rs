//! An operator's list of words that mean the same.

use std::{ops::Range, str::FromStr};

use rustc_hash::FxHashMap;
use skillet_skill::text::clip;

use super::terms::{Key, Term, fold, keys, units};

/// Written one group to a line, such as `k8s, kubernetes, 容器集群`.
#[derive(Default)]
pub struct Synonyms {
    groups: Vec<Vec<Phrase>>,
    /// The group and place of each phrase, by its first unit.
    starts: FxHashMap<Key, Vec<(usize, usize)>>,
}

pub(crate) struct Phrase {
    pub text: String,
    pub units: Vec<Key>,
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
                let units = units(phrase);
                Some(Phrase {
                    text: phrase[units.first()?.span.start..units.last()?.span.end].into(),
                    units: keys(&units),
                })
            });
            let group: Vec<Phrase> = phrases.collect();
            if group.len() == 1 {
                return Err(format!(
                    "line {number}: `{}` has no synonym. Write each group on one line, with commas between",
                    clip(line, 60)
                ));
            }
            for (place, phrase) in group.iter().enumerate() {
                synonyms.starts.entry(phrase.units[0]).or_default().push((synonyms.groups.len(), place));
            }
            synonyms.groups.push(group);
        }
        Ok(synonyms)
    }
}

impl Synonyms {
    /// The longest listed phrase that `units` starts with: its length in units, its span, and its synonyms.
    pub(crate) fn starting(&self, units: &[Term]) -> Option<(usize, Range<usize>, Vec<&Phrase>)> {
        let listed = self.starts.get(&units.first()?.key)?;
        let phrase = |(group, place): &(usize, usize)| &self.groups[*group][*place];
        let opens = |phrase: &&Phrase| {
            units.get(..phrase.units.len()).is_some_and(|start| keys(start) == phrase.units)
        };
        let found = listed.iter().map(phrase).filter(opens).max_by_key(|phrase| phrase.units.len())?;
        let groups = listed.iter().filter(|entry| phrase(entry).units == found.units);
        let others =
            groups.flat_map(|(group, _)| &self.groups[*group]).filter(|other| other.units != found.units);
        let length = found.units.len();
        Some((length, units[0].span.start..units[length - 1].span.end, others.collect()))
    }
}
