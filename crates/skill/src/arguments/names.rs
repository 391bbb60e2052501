//! Finds the names that an open schema allows, but that were probably meant for one of its fields. A skill would
//! ignore such a name, and run with the default of the intended field.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde_json::{Map, Value};

use super::{
    coerce::is_blank,
    policy::{Policy, Sender},
};
use crate::{
    json::child_path,
    schema::{Resolver, Rules},
    text::clip,
};

/// Past this many unknown names in one object, the rest are compared only by case and separators.
const MAX_COMPARED: usize = 50;

/// A name that the schema does not declare.
pub(super) struct UnknownName {
    pub path: String,
    pub suspicion: Suspicion,
}

pub(super) enum Suspicion {
    /// The name resembles that of the field at this path.
    Misspelt(String),
    /// The name's value is an object whose fields belong one level up.
    Wrapper,
    /// The name resembles no field, but may stand for one of the fields that were left out, which this text lists.
    Unrelated(String),
}

/// The names that a schema declares for one object.
pub(super) struct DeclaredNames<'s> {
    names: BTreeSet<&'s str>,
    by_folded: HashMap<String, &'s str>,
    /// Whether the schema asks for other fields too, with `additionalProperties` or `patternProperties`.
    allows_others: bool,
    /// Whether validation refuses every other field.
    is_closed: bool,
}

impl<'s> DeclaredNames<'s> {
    pub fn new(resolver: &Resolver<'s>, rules: &Rules<'s>) -> Self {
        let names = resolver.names(rules);
        let others =
            || ["additionalProperties", "unevaluatedProperties"].into_iter().flat_map(|key| rules.all(key));
        Self {
            by_folded: names.iter().map(|name| (fold(name), *name)).collect(),
            names,
            allows_others: others().any(|others| *others != false)
                || rules.first("patternProperties").is_some(),
            is_closed: others().any(|others| *others == false),
        }
    }

    /// Finds the suspicious names in `fields`. The check is milder inside a list, whose items are often data with more
    /// fields than the skill needs.
    pub fn unknown(
        &self,
        fields: &Map<String, Value>,
        path: &str,
        in_list: bool,
        policy: Policy,
    ) -> Vec<UnknownName> {
        // Strict tool schemas make models send a blank for a field that they leave out.
        let absent = || self.names.iter().copied().filter(|name| fields.get(*name).is_none_or(is_blank));
        let is_hand_written = policy.sender == Sender::Caller && !in_list && !self.allows_others;
        let looks_for_typos =
            !self.allows_others && (policy.sender == Sender::Caller || policy.has_effects());
        let misspelt = |name: &str| Suspicion::Misspelt(child_path(path, name));
        let undeclared = fields.iter().filter(|(name, _)| !self.names.contains(name.as_str()));
        let judged = undeclared.enumerate().filter_map(|(count, (name, value))| {
            let folded = fold(name);
            let is_compared = looks_for_typos && count < MAX_COMPARED;
            let resembles =
                |known: &&str| is_typo(&folded, known) || is_hand_written && shares_words(name, known);
            let holds = |name: &str| value.get(name).is_some();
            let suspicion = match self.by_folded.get(&folded) {
                Some(known) if is_hand_written || !fields.contains_key(*known) => misspelt(known),
                _ if !is_compared => return None,
                _ if let Some(known) = absent().find(resembles) => misspelt(known),
                _ if !is_hand_written || absent().next().is_none() => return None,
                _ if absent().any(holds) => Suspicion::Wrapper,
                _ if self.is_closed => return None,
                _ => Suspicion::Unrelated(absent().take(20).map(|name| clip(name, 80)).join(", ")),
            };
            Some(UnknownName { path: child_path(path, name), suspicion })
        });
        judged.take(MAX_COMPARED).collect()
    }
}

impl UnknownName {
    pub fn fix(&self) -> String {
        let path = &self.path;
        match &self.suspicion {
            Suspicion::Misspelt(meant) => format!("Rename `{path}` to `{meant}`, or remove it."),
            Suspicion::Wrapper => format!("Send the fields of `{path}` without `{path}` around them."),
            Suspicion::Unrelated(absent) => format!("Remove `{path}`, or rename it to one of: {absent}."),
        }
    }
}

/// Whether `name` is `known` with a typing mistake, or in another case or with other separators.
pub(crate) fn is_misspelling(name: &str, known: &str) -> bool {
    is_typo(&fold(name), known)
}

/// `dryRun`, `dry-run` and `dry_run` fold to the same text. A leading mark, as in `_id`, makes another name.
fn fold(name: &str) -> String {
    let kept = name.trim().chars().take(256).enumerate().filter(|(at, c)| *at == 0 || !"_-. ".contains(*c));
    kept.flat_map(|(_, c)| c.to_lowercase()).collect()
}

/// Whether a name, already folded, is a typing mistake away from `known`.
fn is_typo(folded: &str, known: &str) -> bool {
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
