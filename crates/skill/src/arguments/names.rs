//! Finds the names that an open schema lets through, but that were probably meant for one of its fields.
//! A skill would ignore them, and run with the field's default.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use super::{Policy, Sender, reading::is_blank};
use crate::{
    json::child_path,
    schema::{Guide, Rules},
    text::clip,
};

/// Past this many unknown names in one object, the rest are compared only by case and separators.
const MAX_COMPARED: usize = 50;

/// A name that the schema does not declare.
pub(super) struct Unknown {
    pub path: String,
    pub doubt: Doubt,
}

pub(super) enum Doubt {
    /// It resembles the field at this path.
    Misspelt(String),
    /// It holds fields that belong beside it.
    Wrapper,
    /// It resembles nothing, but may stand for one of these fields, which were left out.
    Unrelated(Vec<String>),
}

/// The names that a schema declares for one object.
pub(super) struct Declared<'s> {
    names: BTreeSet<&'s str>,
    by_folded: HashMap<String, &'s str>,
    /// Its author asked for other fields too, with `additionalProperties` or `patternProperties`.
    welcomes_others: bool,
    /// Validation refuses every other field.
    is_closed: bool,
}

impl<'s> Declared<'s> {
    pub fn new(guide: &Guide<'s>, rules: &Rules<'s>) -> Self {
        let names = guide.names(rules);
        let others =
            || ["additionalProperties", "unevaluatedProperties"].into_iter().flat_map(|key| rules.all(key));
        Self {
            by_folded: names.iter().map(|name| (fold(name), *name)).collect(),
            names,
            welcomes_others: others().any(|others| *others != false)
                || rules.first("patternProperties").is_some(),
            is_closed: others().any(|others| *others == false),
        }
    }

    /// The items of a list are often data with more fields than a skill needs, so less is suspected of them.
    pub fn unknown(
        &self,
        fields: &Map<String, Value>,
        path: &str,
        in_list: bool,
        policy: Policy,
    ) -> Vec<Unknown> {
        // Strict tool schemas make models send a blank for a field that they leave out.
        let absent = || self.names.iter().copied().filter(|name| fields.get(*name).is_none_or(is_blank));
        let is_written = policy.sender == Sender::Caller && !in_list && !self.welcomes_others;
        let looks_for_slips =
            !self.welcomes_others && (policy.sender == Sender::Caller || policy.has_effects());
        let misspelt = |name: &str| Doubt::Misspelt(child_path(path, name));
        let strays = fields.iter().filter(|(name, _)| !self.names.contains(name.as_str()));
        let judged = strays.enumerate().filter_map(|(count, (name, value))| {
            let folded = fold(name);
            let is_compared = looks_for_slips && count < MAX_COMPARED;
            let holds = |name: &str| value.get(name).is_some();
            let doubt = match self.by_folded.get(&folded) {
                Some(known) if is_written || !fields.contains_key(*known) => misspelt(known),
                _ if !is_compared => return None,
                _ => match absent()
                    .find(|known| is_slip(&folded, known) || is_written && shares_words(name, known))
                {
                    Some(known) => misspelt(known),
                    None if !is_written || absent().next().is_none() => return None,
                    None if absent().any(holds) => Doubt::Wrapper,
                    None if self.is_closed => return None,
                    None => Doubt::Unrelated(absent().take(20).map(|name| clip(name, 80).into()).collect()),
                },
            };
            Some(Unknown { path: child_path(path, name), doubt })
        });
        judged.take(MAX_COMPARED).collect()
    }
}

impl Unknown {
    pub fn fix(&self) -> String {
        let path = &self.path;
        match &self.doubt {
            Doubt::Misspelt(meant) => format!("Rename `{path}` to `{meant}`, or remove it."),
            Doubt::Wrapper => format!("Send the fields of `{path}` without `{path}` around them."),
            Doubt::Unrelated(absent) => {
                format!("Remove `{path}`, or rename it to one of: {}.", absent.join(", "))
            }
        }
    }
}

/// Whether `name` is `known` with a typing mistake, or in another case or with other separators.
pub(crate) fn is_misspelling(name: &str, known: &str) -> bool {
    is_slip(&fold(name), known)
}

/// `dryRun`, `dry-run` and `dry_run` fold to the same text. A leading mark, as in `_id`, makes another name.
fn fold(name: &str) -> String {
    let kept = name.trim().chars().take(256).enumerate().filter(|(at, c)| *at == 0 || !"_-. ".contains(*c));
    kept.flat_map(|(_, c)| c.to_lowercase()).collect()
}

/// Whether a name, already folded, is a typing mistake away from `known`.
fn is_slip(folded: &str, known: &str) -> bool {
    let allowed = match known.len() {
        0..=3 => 0,
        4..=8 => 1,
        _ => 2,
    };
    folded.len() <= known.len() + allowed && strsim::osa_distance(folded, &fold(known)) <= allowed
}

/// Whether one name has all the words of the other, as `depth` and `max_depth` do.
fn shares_words(one: &str, other: &str) -> bool {
    let (one, other) = (words(one), words(other));
    !one.is_empty() && !other.is_empty() && (one.is_subset(&other) || other.is_subset(&one))
}

fn words(name: &str) -> BTreeSet<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars().take(256) {
        spaced.extend((after_lower && c.is_uppercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
        after_lower = c.is_lowercase();
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}
