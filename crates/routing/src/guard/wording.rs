//! How a skill's own texts ask for it, which is the evidence that a request must show before the skill starts.

use std::sync::LazyLock;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use skillet_skill::Manifest;

use super::{
    action::{SkillAction, first_sentences},
    timing::Timing,
};
use crate::{
    definition,
    words::{
        acts::{Act, Agreement, Role, acts},
        cues::Cue,
        inflection::Form,
        lexicon::{Word, words},
        negatives,
        opposites::{Groups, Kind},
        passages::{Passage, Stance, passages},
        terms::{TermHash, fold, is_stop_word},
    },
};

/// What a skill that goes both ways may be asked to do.
const DIRECTIONS: &str = "enable disable open close start stop increase decrease set";
/// Each passage of a request is compared with this many of the skill's texts.
const MAX_TEXTS: usize = 128;

#[derive(Default)]
pub(super) struct SkillWording {
    /// The words of the name, the description, the hints and the examples.
    vocabulary: FxHashSet<TermHash>,
    /// The words of the parameters' names, descriptions and choices.
    parameters: FxHashSet<TermHash>,
    pub groups: Groups,
    pub timing: Timing,
    verbs: Vec<Act>,
    /// For each Chinese text whose verb is in no table, the words that stand in the verb's place.
    verb_places: Vec<Vec<TermHash>>,
    /// The gist of each example that has no verb, as "I forgot my password" has none.
    needs: Vec<Vec<TermHash>>,
    /// The words that only the skill's negative statements have.
    excluded: FxHashSet<TermHash>,
}

impl SkillWording {
    pub fn of(skill: &Manifest) -> Self {
        let description = fold(&skill.description);
        let (positive, mut negative) = negatives::split(&description);
        let examples = skill.examples.iter().map(|example| &example.input);
        let requests = skill.trigger_hints.iter().chain(examples).map(|text| fold(text)).collect_vec();
        let mut wording = Self { timing: Timing::of(skill), ..Self::default() };
        let texts = [skill.name.as_str(), &positive].into_iter().chain(requests.iter().map(String::as_str));
        for word in texts.flat_map(words).filter(Word::is_content) {
            wording.vocabulary.insert(word.key);
            wording.groups = wording.groups | word.meaning.groups;
        }
        wording.parameters = words(&definition::parameter_words(skill)).iter().map(|word| word.key).collect();
        for sentence in first_sentences(skill) {
            // "Checks and signs a form" has two verbs, and "wipes a laptop or phone" has one.
            let mut follows_verb = true;
            for passage in &sentence {
                if follows_verb || leading_verb(&passage.words).is_some_and(|(_, has_object)| has_object) {
                    wording.learn(&passage.words);
                }
                follows_verb &= passage.content().count() == 1;
            }
        }
        for request in requests.iter().take(MAX_TEXTS) {
            let passages = passages(request);
            let asking = passages.iter().filter(|passage| passage.is_asked());
            if asking.filter(|passage| wording.learn(&passage.words)).count() == 0 {
                wording.needs.push(gist(request, &passages));
            }
        }
        let negative_description = fold(skill.negative_description.as_deref().unwrap_or_default());
        negative.push(&negative_description);
        let excluded = negative.into_iter().flat_map(negatives::phrases).flat_map(|phrase| words(&phrase));
        // One Chinese character is part of too many words.
        let is_word = |word: &Word| word.form != Form::Chinese || word.is_action() || word.span.len() > 3;
        let excluded = excluded.filter(|word| word.is_content() && is_word(word)).map(|word| word.key);
        wording.excluded = excluded.filter(|key| !wording.has(*key) && !is_stop_word(*key)).collect();
        wording
    }

    pub fn has(&self, key: TermHash) -> bool {
        self.vocabulary.contains(&key)
    }

    /// Whether any of the skill's texts has the word, those of its parameters included.
    pub fn knows(&self, word: &Word) -> bool {
        self.has(word.key) || self.parameters.contains(&word.key)
    }

    pub fn excludes(&self, word: &Word) -> bool {
        self.excluded.contains(&word.key)
    }

    /// Whether an example that has no verb says the same as a request with this gist.
    pub fn has_need(&self, gist: &[TermHash]) -> bool {
        !gist.is_empty() && self.needs.iter().any(|need| need == gist)
    }

    /// Compares the verb of a passage with the verbs of the skill's texts.
    pub fn compare(&self, passage: &Passage, action: &SkillAction) -> Agreement {
        let words = &passage.words[..];
        let found = verb(words).map(|verb| {
            let is_same = |own: &Act| match (verb.role, own.role) {
                (Role::Undone, Role::Undone) => verb.groups.meets(own.groups),
                _ => verb.compare(own) == Agreement::Agrees,
            };
            let is_opposed = self.verbs.iter().any(|own| verb.compare(own) == Agreement::Opposes);
            let is_either_way =
                action.has_both_directions() && (is_direction(&verb) || verb.is_reversed && is_opposed);
            (self.verbs.iter().any(is_same) || is_either_way, is_opposed)
        });
        // The first sentence may have its verb anywhere, as in "a tool that redacts text".
        let is_described = leading_verb(words).is_some_and(|(verb, has_object)| {
            has_object && action.is_named_by(verb.key) && !action.changes()
        });
        match found {
            Some((true, _)) => Agreement::Agrees,
            Some((_, true)) => Agreement::Opposes,
            _ if is_described || wants_a_new_one(passage, action) => Agreement::Agrees,
            None if self.fills_a_verb_place(words) => Agreement::Agrees,
            _ => Agreement::Neutral,
        }
    }

    /// Returns the verb that opens a passage, if neither the table nor the skill knows it. An action after it is only
    /// its object, as in "investigate the account lock". A particle, as in "porch lights on", is no object.
    pub fn foreign_verb(&self, passage: &Passage) -> Option<TermHash> {
        let (verb, _) = leading_verb(&passage.words)?;
        let is_known = !verb.meaning.groups.is_empty() || self.has(verb.key) || self.has(verb.root);
        (!is_known && !passage.content().any(|word| word.is_particle)).then_some(verb.key)
    }

    /// Notes the verb of one of the skill's own passages. Returns whether it has one.
    fn learn(&mut self, words: &[Word]) -> bool {
        if let Some(verb) = verb(words) {
            self.verbs.push(verb);
            return true;
        }
        let place = verb_place(words);
        let has_place = !place.is_empty();
        self.verb_places.extend(has_place.then_some(place));
        has_place
    }

    /// Names and objects may differ from an example's, but what stands in the verb's place may not.
    fn fills_a_verb_place(&self, words: &[Word]) -> bool {
        let keys: FxHashSet<TermHash> = words.iter().map(|word| word.key).collect();
        verb_place(words).first().is_some_and(|first| self.has(*first))
            && self.verb_places.iter().any(|place| place.iter().all(|key| keys.contains(key)))
    }
}

/// The sorted words of a folded text, without numbers and function words.
pub(super) fn gist(text: &str, passages: &[Passage]) -> Vec<TermHash> {
    let content = passages.iter().flat_map(Passage::content);
    let content = content.filter(|word| !text[word.span.clone()].contains(char::is_numeric));
    content.map(|word| word.key).sorted_unstable().dedup().collect()
}

/// The act that says most about a passage: one from the table, or else the English word that opens it.
fn verb(words: &[Word]) -> Option<Act> {
    let acts = acts(words);
    let listed = acts.iter().position(|act| act.role != Role::Noun && !act.groups.is_empty());
    match listed {
        // "Mark it" says nothing without the state that follows.
        Some(at) if acts[at].groups.has(Kind::Sets) => acts.first().copied(),
        Some(at) => Some(acts[at]),
        None => leading_verb(words).map(|(word, _)| Act::new(word, Role::Verb)),
    }
}

/// The word that opens an English passage, unless it is plainly no verb, and whether an object follows it.
fn leading_verb(words: &[Word]) -> Option<(&Word, bool)> {
    let at = words.iter().position(|word| word.is_content() && word.form != Form::Derived)?;
    let (word, next) = (&words[at], words.get(at + 1));
    let is_noun = words[..at].iter().any(|before| before.is(&[Cue::Definite, Cue::Indefinite]))
        // "Tom's" and "Tom needs" open with a subject.
        || next.is_some_and(|next| next.is_possessive() || next.form == Form::ThirdPerson && next.is(&[Cue::Filler]));
    let is_verb = !is_noun && !matches!(word.form, Form::Chinese | Form::Past);
    is_verb.then(|| (word, next.is_some_and(Word::starts_object)))
}

/// A Chinese verb comes last after 把 or 给. Otherwise it is in the first run of words that does not describe a noun.
fn verb_place(words: &[Word]) -> Vec<TermHash> {
    let is_chinese = |word: &Word| word.is_content() && word.form == Form::Chinese;
    let mut opening = words.iter().take_while(|word| !word.is_content());
    if opening.any(|word| word.is(&[Cue::ObjectFirst, Cue::Preposition])) {
        return words.iter().rfind(|word| is_chinese(word)).map(|word| word.key).into_iter().collect();
    }
    let mut runs = words.split_inclusive(|word| !is_chinese(word));
    let run = runs.find(|run| is_chinese(&run[0]) && !run[run.len() - 1].is(&[Cue::Attributive]));
    run.into_iter().flatten().filter(|word| is_chinese(word)).map(|word| word.key).collect()
}

fn is_direction(verb: &Act) -> bool {
    static GROUPS: LazyLock<Groups> = LazyLock::new(|| {
        words(DIRECTIONS).iter().fold(Groups::default(), |all, word| all | word.meaning.groups)
    });
    verb.groups.meets(*GROUPS)
}

/// Whether the passage asks for one more of what the skill makes, as "open a ticket" and "I need a room" do.
fn wants_a_new_one(passage: &Passage, action: &SkillAction) -> bool {
    let Some(at) = passage.words.iter().position(|word| word.is(&[Cue::Indefinite])) else { return false };
    let makes = |word: &Word| word.meaning.groups.has(Kind::Begins) || word.meaning.groups.has(Kind::Sets);
    let thing = passage.words[at + 1..].iter().take_while(|word| word.is_content()).last();
    passage.stance == Stance::Request
        && action.makes()
        && passage.words[..at].iter().filter(|word| word.is_content()).all(makes)
        && thing.is_some_and(|thing| action.is_named_by(thing.key))
}
