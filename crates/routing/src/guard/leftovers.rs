//! Finds the words of a request that a skill would ignore.
//!
//! No list has every way to name another object, a delay or a condition. So the rule goes the other way: each word of
//! a command must be one of the skill's own, a value, or part of the call's arguments.

use std::ops::Range;

use itertools::Itertools;
use serde_json::Value;
use skillet_skill::{Manifest, json, text::clip};

use super::{light_verbs::carries_out, timing::Timing, wording::SkillWording};
use crate::words::{
    cues::Cue,
    lexicon::Word,
    passages::Passage,
    terms::{TermHash, fold, is_stop_word, key_set, tokens},
    values,
};

/// The words of a request are looked for in this much of the arguments.
const MAX_ARGUMENT_TEXTS: usize = 256;
const MAX_CHARS_OF_EACH: usize = 512;
/// A lone Chinese character is most often a measure word, a particle or the end of a word that the skill has.
const MIN_CHINESE_CHARS: usize = 2;
const MAX_WORDS_OF_NAME: usize = 6;

/// Adjacent words that are neither the skill's nor values by their form.
pub(super) struct Leftover {
    pub words: String,
    /// Whether the words take the place of the skill's own object, as in "cancel the gift wrap on my order".
    is_object: bool,
}

/// Returns the leftovers of a passage, whose text is `text`.
pub(super) fn of(text: &str, passage: &Passage, wording: &SkillWording) -> Vec<Leftover> {
    let (words, offset) = (&passage.words, passage.span().start);
    let span = |word: &Word| word.span.start - offset..word.span.end - offset;
    let values = values::spans(text).chain(wording.timing.arguments_in(text)).collect_vec();
    let has_capital = |word: &Word| text[span(word).start..].starts_with(char::is_uppercase);
    let is_determiner = |word: &Word| word.is(&[Cue::Definite, Cue::Indefinite]);
    // In "cancel Ann's Insurance", the capital marks a thing. In "the Berlin office", it marks a name.
    let is_thing = |at: usize| {
        let names_own_noun = words.get(at + 1).is_some_and(|next| next.is_content() && wording.knows(next));
        let before = words[..at].iter().rev().take(MAX_WORDS_OF_NAME).find(|word| !has_capital(word));
        before.is_some_and(is_determiner) && !names_own_noun
    };
    let is_heading = is_heading(text);
    let is_value = |at: usize| {
        let Range { start, end } = span(&words[at]);
        let is_name = at > 0 && has_capital(&words[at]) && !is_heading && !is_thing(at);
        values.iter().any(|value| value.start < end && start < value.end)
            || is_name && !Timing::is_time(&text[start..end])
            || words.get(at + 1).is_some_and(Word::is_possessive)
    };
    let is_own = |at: usize| {
        let word = &words[at];
        wording.knows(word)
            || word.is_action() && word.meaning.groups.meets(wording.groups)
            || word.is_particle
            || is_stop_word(word.key)
            || carries_out(word.key)
    };
    // Unknown Chinese is read as overlapping pairs, so a character is accounted for if any word that has it is.
    let mut is_left = vec![false; text.len()];
    let (known, unknown): (Vec<usize>, Vec<usize>) = (0..words.len())
        .filter(|at| words[*at].is_content() || words[*at].is(&[Cue::Topic]))
        .partition(|at| is_own(*at) || is_value(*at));
    unknown.iter().for_each(|at| is_left[span(&words[*at])].fill(true));
    known.iter().for_each(|at| is_left[span(&words[*at])].fill(false));

    let left = tokens(text).into_iter().map(|token| token.span).filter(|token| is_left[token.start]);
    let runs = left.coalesce(|run, next| match text[run.end..next.start].trim_matches([' ', '-']) {
        "" => Ok(run.start..next.end),
        _ => Err((run, next)),
    });
    let is_noun = |word: &&Word| word.is_content() && !word.is_action() && wording.knows(word);
    let own_object = words.iter().find(is_noun).map(span);
    let is_object = |run: &Range<usize>| match &own_object {
        // English puts the object before what it belongs to, and Chinese after it.
        Some(own) if run.end <= own.start => text.is_ascii() && !text[run.end..own.start].trim().is_empty(),
        // In "the appointment reminder", the last noun is the object.
        Some(own) => text[..run.start].ends_with('的') || text.is_ascii() && own.end + 1 == run.start,
        None => words.iter().any(|word| word.is_possessive() && span(word).end + 1 == run.start),
    };
    let runs = runs.filter(|run| is_word(&text[run.clone()]));
    runs.map(|run| Leftover { is_object: is_object(&run), words: text[run].into() }).collect()
}

/// Returns the first of the leftovers that the arguments do not hold either. An optional argument, such as a note or a
/// reason, can hold any words, so it does not account for another object.
pub(super) fn outside<'a>(leftovers: &'a [Leftover], skill: &Manifest, arguments: &Value) -> Option<&'a str> {
    leftovers.first()?;
    let in_any = words_in([arguments].into_iter());
    let in_required = words_in(skill.required_parameters().filter_map(|name| arguments.get(name)));
    let is_outside = |Leftover { words, is_object }: &&Leftover| {
        let given = if *is_object { &in_required } else { &in_any };
        let missing = tokens(words).into_iter().filter(|token| given.binary_search(&token.key).is_err());
        is_word(&missing.map(|token| &words[token.span]).collect::<String>())
    };
    leftovers.iter().find(is_outside).map(|leftover| &*leftover.words)
}

fn words_in<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<TermHash> {
    let texts = values.flat_map(json::scalars).filter_map(Value::as_str).take(MAX_ARGUMENT_TEXTS);
    let texts = texts.map(|text| fold(&clip(text, MAX_CHARS_OF_EACH))).collect_vec();
    key_set(texts.iter().map(String::as_str))
}

fn is_word(text: &str) -> bool {
    text.chars().count() >= MIN_CHINESE_CHARS
}

/// In a text such as "Order History", capitals mark no names.
fn is_heading(text: &str) -> bool {
    text.split_whitespace().all(|word| !word.starts_with(char::is_lowercase)) && text.is_ascii()
}
