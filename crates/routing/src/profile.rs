//! A skill as routing sees it: what it offers and what it denies, as texts and as terms.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;
use skillet_skill::Manifest;
use uuid::Uuid;

use crate::words::{
    cue::Cue,
    negatives,
    terms::{Key, chinese_share, fold, is_filler, key_set, keys, terms, units},
};

/// Further examples count only by their words.
const MOST_EMBEDDED_EXAMPLES: usize = 64;
const MOST_DENIALS: usize = 24;
const SCHEMA_DEPTH: usize = 4;

pub(crate) struct Profile {
    pub manifest: Arc<Manifest>,
    /// Never empty.
    pub offers: Vec<Text>,
    pub denials: Vec<Text>,
    pub hints: Vec<Cue>,
    pub negative_keywords: Vec<Cue>,
    /// Sorted. The terms of its name, description and hints, which say what it does.
    pub purpose: Vec<Key>,
    /// Sorted. The telling terms of its description alone.
    pub gist: Vec<Key>,
    /// Sorted, and each as often as it counts.
    pub terms: Vec<Key>,
    /// Sorted. These come only from learned requests, so no explanation may name them.
    pub private_terms: Vec<Key>,
    /// The manifest's own words, folded.
    pub wording: String,
}

/// Something that gets a vector.
pub(crate) struct Text {
    /// The same on every router, and for as long as the text stays.
    pub id: Uuid,
    pub text: String,
    pub keys: Vec<Key>,
    pub chinese_share: f32,
}

impl Profile {
    pub fn new(manifest: Arc<Manifest>, learned: &[String]) -> Self {
        let skill = &*manifest;
        let name = skill.name.as_str().replace(['_', '-'], " ");
        let description = fold(&skill.description);
        let (offered, mut denied) = negatives::split(&description);
        let negative_description = fold(skill.negative_description.as_deref().unwrap_or_default());
        denied.push(&negative_description);
        let hints = fold(&skill.trigger_hints.join(", "));
        let examples: Vec<String> = skill.examples.iter().map(|example| fold(&example.input)).collect();
        let learned: Vec<String> = learned.iter().map(|request| fold(request)).collect();

        let mut parameters = String::new();
        parameter_text(skill.input_schema.as_value(), SCHEMA_DEPTH, &mut parameters);
        // The name and the hints were chosen to be found by, so they count twice.
        let wording = [&*name, &name, &hints, &hints, &offered, &examples.join("\n"), &parameters].join("\n");
        let mut all_terms = keys(&terms(&wording));
        all_terms.sort_unstable();
        let own_terms = all_terms.clone();
        let learned_terms = keys(&terms(&learned.join("\n")));
        let mut private_terms = learned_terms.clone();
        private_terms.retain(|key| all_terms.binary_search(key).is_err());
        private_terms.sort_unstable();
        all_terms.extend(learned_terms);
        all_terms.sort_unstable();

        let purpose = key_set([&*name, &offered, &hints]);
        let gist = key_set([&*offered]).into_iter().filter(|key| !is_filler(*key)).collect();
        let offers = [format!("{} ({name})", offered.trim()), hints].into_iter();
        let offers = offers.chain(examples.into_iter().take(MOST_EMBEDDED_EXAMPLES)).chain(learned);
        // "An article or text" leaves the lone word "text", which must not count against a skill that uses it too.
        let is_own_word =
            |phrase: &str| matches!(&units(phrase)[..], [word] if own_terms.contains(&word.key));
        let denials = denied.into_iter().flat_map(negatives::phrases);
        let denials = denials.filter(|phrase| !is_own_word(phrase)).take(MOST_DENIALS);
        Self {
            offers: texts(skill, "offer", offers),
            denials: texts(skill, "denial", denials),
            hints: Cue::each(&skill.trigger_hints),
            negative_keywords: Cue::each(&skill.negative_keywords),
            purpose,
            gist,
            terms: all_terms,
            private_terms,
            wording,
            manifest,
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        self.offers.iter().chain(&self.denials)
    }

    pub fn routes_like(&self, other: &Self) -> bool {
        let (a, b) = (&self.manifest, &other.manifest);
        self.wording == other.wording
            && self.texts().map(|text| text.id).eq(other.texts().map(|text| text.id))
            && (a.priority, a.internal, a.routable, &a.negative_keywords)
                == (b.priority, b.internal, b.routable, &b.negative_keywords)
    }

    pub fn shows(&self, key: Key) -> bool {
        self.terms.binary_search(&key).is_ok() && self.private_terms.binary_search(&key).is_err()
    }
}

fn texts(skill: &Manifest, kind: &str, texts: impl Iterator<Item = String>) -> Vec<Text> {
    let mut seen = HashSet::new();
    let text = |text: String| Text {
        id: Uuid::new_v5(
            &Uuid::NAMESPACE_OID,
            format!("{}\n{}\n{kind}\n{text}", skill.name, skill.domain).as_bytes(),
        ),
        keys: key_set([text.as_str()]),
        chinese_share: chinese_share(&text),
        text,
    };
    texts.filter(|text| !text.trim().is_empty() && seen.insert(text.clone())).map(text).collect()
}

/// The names, descriptions and choices of the parameters.
fn parameter_text(schema: &Value, depth: usize, text: &mut String) {
    let Some(depth) = depth.checked_sub(1) else { return };
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let description = fold(field["description"].as_str().unwrap_or_default());
        let choices = field["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).map(fold);
        for words in [fold(name), negatives::split(&description).0].into_iter().chain(choices) {
            text.extend([&words, "\n"]);
        }
        parameter_text(field.get("items").unwrap_or(field), depth, text);
    }
}
