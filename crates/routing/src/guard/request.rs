//! What a request asks for and what it turns down, and whether that is a given skill's action.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashSet;
use skillet_skill::Manifest;

use super::{
    action::SkillAction,
    leftovers::{self, Leftover},
    light_verbs::carries_out,
    timing::Timing,
    wording::{SkillWording, gist},
};
use crate::context::{Context, Turn};
use crate::words::{
    acts::{Act, Agreement, Role, acts},
    cues::Cue,
    inflection::Form,
    lexicon::{Word, words},
    opposites::{Groups, Kind},
    passages::{Passage, Stance, passages},
    pattern, payload,
    terms::{TermHash, fold, keys, tokens},
};

/// Ranking compares every recalled skill with the request, so it reads only this many passages. The guard reads all.
const RANKED_PASSAGES: usize = 32;
/// A request with this many of a skill's words asks for the skill, although it does not name the skill's action.
const WORDS_TO_ASK: usize = 2;

pub(crate) struct RequestedActions {
    passages: Vec<ReadPassage>,
    /// The words of the passages that ask for something.
    asked: FxHashSet<TermHash>,
    /// Every token of the request, in order.
    tokens: Vec<TermHash>,
    gist: Vec<TermHash>,
    has_question_mark: bool,
}

/// Why a request's words do not ask for a skill, with the words that show it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Objection {
    Opposite(String),
    /// One of the request and the skill undoes something, and the other is not known to.
    MayBeOpposite(String),
    /// The request turns down the skill's own action.
    TurnedDown(String),
    /// The request turns something down, and asks for nothing that is clearly the skill's.
    OnlyRefuses(String),
    /// The request asks about the action, or reports it.
    OnlyMentions(String),
    /// The request has the skill's name, and does not say to use it.
    OnlyNames(String),
    /// Only the text that the request gives to work on leads to the skill. These are the request's other words.
    OnlyQuotes(String),
    /// The request asks with a word that only the skill's negative statements have.
    NotFor(String),
    /// The request sets a condition, puts the action off, or adds a reservation.
    Deferred(String),
    /// Nothing shows that the request asks for the skill's action, and not for another with the same object.
    Unasked,
}

struct ReadPassage {
    text: String,
    stance: Stance,
    acts: Vec<Act>,
    /// Each word that may name an action, whatever its place in the passage.
    mentions: Vec<Act>,
    content: Vec<TermHash>,
    passage: Passage,
}

impl RequestedActions {
    pub fn of(request: &str) -> Self {
        let folded = fold(request);
        let read = |text: &str| {
            passages(text).into_iter().map(|passage| ReadPassage::new(text, passage)).collect_vec()
        };
        let gist = gist(&folded, &passages(&folded));
        let passages = match payload::split(&folded) {
            None => read(&folded),
            // A payload asks for nothing, but a refusal may be mistaken for one, as in "refund this: no, don't refund it".
            Some(split) => {
                let mut passages = read(&split.instruction);
                let refusals =
                    read(&split.payload).into_iter().filter(|passage| passage.stance == Stance::Refusal);
                passages.extend(refusals);
                passages
            }
        };
        let asked = passages.iter().filter(|passage| passage.is_asked()).flat_map(|passage| &passage.content);
        let has_question_mark = folded.contains('?');
        Self {
            asked: asked.copied().collect(),
            passages,
            tokens: keys(&tokens(&folded)),
            gist,
            has_question_mark,
        }
    }

    /// Whether the request asks for the skill's action or for its opposite. A request for both is neutral.
    pub fn agreement(&self, action: &SkillAction) -> Agreement {
        let asking = self.leading().iter().filter(|passage| passage.asks(action));
        let agreements =
            asking.map(|passage| passage.agreement(action)).filter(|found| *found != Agreement::Neutral);
        agreements.dedup().exactly_one().unwrap_or(Agreement::Neutral)
    }

    /// Returns the words with which the request turns down the skill's own action.
    pub fn refusal(&self, action: &SkillAction) -> Option<&str> {
        self.refusal_among(self.leading(), action)
    }

    /// Whether the request is, word for word, an example that the skill's author wrote.
    pub fn is_example_of(&self, skill: &Manifest) -> bool {
        let is_as_long = |example: &&String| example.len() <= 64 * self.tokens.len();
        let examples = skill
            .examples
            .iter()
            .filter(|example| !example.generated)
            .map(|example| &example.input)
            .filter(is_as_long);
        // A question mark turns a command into a question about it.
        let asks_alike = |example: &str| example.contains('?') || !self.has_question_mark;
        examples.map(|example| fold(example)).any(|it| keys(&tokens(&it)) == self.tokens && asks_alike(&it))
    }

    /// Whether the request leaves its object to the turns before it, as "cancel it" does, and they do not name the
    /// skill's object.
    pub(super) fn points_elsewhere(&self, action: &SkillAction, context: &Context) -> bool {
        let is_object = |word: &Word| word.is_content() && !word.is_action() && action.is_named_by(word.key);
        let said =
            self.passages.iter().flat_map(|read| &read.passage.words).filter(|it| !it.is_punctuation());
        let is_open = said.clone().any(|word| word.is(&[Cue::Pronoun]))
            || said.clone().next_back().is_some_and(|last| last.is(&[Cue::Definite, Cue::Attributive]))
            || said.clone().filter(|word| word.is_content()).all(Word::is_action);
        let is_about_it = |turn: &Turn| words(&fold(&turn.text)).iter().any(is_object);
        is_open
            && !said.clone().any(is_object)
            && !context.turns.is_empty()
            && !context.turns.iter().any(is_about_it)
    }

    /// Finds words that ask for the opposite of the skill's action, or that turn the action down.
    pub fn conflict(&self, action: &SkillAction) -> Option<Objection> {
        let is_asked_for = self.names(action);
        // "Delete the old ones, and keep the rest" only limits what it asks for.
        let opposes = |passage: &&ReadPassage| match action.compare(&passage.acts) {
            Some((Agreement::Opposes, act)) => !(is_asked_for && act.groups.has(Kind::Keeps)),
            _ => false,
        };
        match self.asking(action).find(opposes) {
            Some(opposite) if opposite.is_asked() => Some(Objection::Opposite(opposite.text.clone())),
            Some(ceasing) => Some(Objection::TurnedDown(ceasing.text.clone())),
            None => Some(Objection::TurnedDown(self.refusal_among(&self.passages, action)?.into())),
        }
    }

    /// Finds why a skill with effects may not start, although the request has no [conflict](Self::conflict) with it.
    /// `is_called` says that the request has the skill's name, which stands for its verb.
    pub(super) fn reservation(
        &self,
        wording: &SkillWording,
        action: &SkillAction,
        is_called: bool,
    ) -> Option<Objection> {
        let doubt = self.excluded(action, wording).or_else(|| self.doubt(wording, action));
        if doubt.is_some() || action.only_reads {
            return doubt;
        }
        let agreement = |read: &ReadPassage| read.commands(wording, action);
        let command = self.passages.iter().position(|read| agreement(read) == Agreement::Agrees);
        if command.is_none() && !is_called && !wording.has_need(&self.gist) {
            let opposite = self.passages.iter().find(|read| agreement(read) == Agreement::Opposes);
            return Some(
                opposite.map_or(Objection::Unasked, |read| Objection::MayBeOpposite(read.text.clone())),
            );
        }
        let defers = |(at, read): &(usize, &ReadPassage)| {
            !read.passage.is_quoted
                && wording.timing.defers(&read.text, command.is_some_and(|command| command < *at))
        };
        self.passages.iter().enumerate().find(defers).map(|(_, read)| Objection::Deferred(read.text.clone()))
    }

    /// Finds that a request only asks about a change, or reports it, as "why did it restart?" does.
    pub(super) fn enquiry(&self, action: &SkillAction) -> Option<Objection> {
        let mentions =
            |read: &&ReadPassage| matches!(action.compare(&read.mentions), Some((Agreement::Agrees, _)));
        let commands = self.passages.iter().any(|read| read.asks(action) && !read.content.is_empty());
        let mention = self.passages.iter().find(mentions).filter(|_| action.changes() && !commands);
        mention.map(|read| Objection::OnlyMentions(read.text.clone()))
    }

    /// The words of the command, and of whatever is asked after it, that are neither the skill's own nor values. What
    /// comes before the command is taken for its reason, unless it is a time, or a step that must come first.
    pub(super) fn leftovers(&self, wording: &SkillWording, action: &SkillAction) -> Vec<Leftover> {
        let command =
            self.passages.iter().position(|read| read.commands(wording, action) == Agreement::Agrees);
        let first = command.filter(|at| !Timing::is_next_step(&self.passages[*at].text)).unwrap_or(0);
        // Words to pass on, as after "remind him", would be ignored too unless an argument has them.
        let asking =
            self.passages.iter().enumerate().filter(|(_, read)| read.asks(action) || read.passage.is_quoted);
        let of_each = asking.flat_map(|(at, read)| {
            let found = leftovers::of(&read.text, &read.passage, wording).into_iter();
            found.filter(move |leftover| at >= first || Timing::is_time(&leftover.words))
        });
        of_each.collect()
    }

    fn excluded(&self, action: &SkillAction, wording: &SkillWording) -> Option<Objection> {
        self.asking(action).find_map(|read| {
            let word = read.passage.content().find(|word| wording.excludes(word))?;
            let start = read.passage.span().start;
            Some(Objection::NotFor(read.text[word.span.start - start..word.span.end - start].into()))
        })
    }

    /// For a request that does not ask for the skill's action by name, finds words that suggest it wants no such thing.
    fn doubt(&self, wording: &SkillWording, action: &SkillAction) -> Option<Objection> {
        if self.names(action) {
            return None;
        }
        if let Some(referring) = self.asking(action).find(|passage| passage.only_refers_to(action)) {
            return Some(Objection::OnlyMentions(referring.text.clone()));
        }
        // No table has every pair of opposites, so a verb that undoes is suspect unless the skill's texts use it too.
        let is_foreign = |act: &Act| !wording.has(act.key) && !wording.groups.meets(act.groups);
        let undoes =
            |passage: &&ReadPassage| passage.acts.iter().any(|act| act.may_undo() && is_foreign(act));
        if let Some(undoing) = self.asking(action).find(undoes).filter(|_| !action.may_serve_undoing()) {
            return Some(Objection::MayBeOpposite(undoing.text.clone()));
        }
        // Likewise, "label issue 9" undoes nothing, and starts with the very word that `remove_label` undoes.
        let opens_with_it = |passage: &&ReadPassage| {
            passage.acts.first().is_some_and(|act| act.role == Role::Noun && action.is_undoing(act))
        };
        if let Some(doing) = self.asking(action).exactly_one().ok().filter(opens_with_it) {
            return Some(Objection::MayBeOpposite(doing.text.clone()));
        }

        let known = |passage: &ReadPassage| passage.content.iter().filter(|key| wording.has(**key)).count();
        let asked_words: usize = self.asking(action).map(known).sum();
        let asks = self.asking(action).next().is_some();
        let commands = self.asking(action).any(|it| it.stance != Stance::Fragment && !it.content.is_empty());
        self.passages.iter().filter(|passage| !passage.asks(action)).find_map(|passage| {
            let text = || passage.text.clone();
            if matches!(passage.stance, Stance::Refusal | Stance::Ceasing) {
                // "I don't need it" is a reason to be rid of something.
                let is_reason = passage.content.is_empty() && asks && action.undoes();
                // In "the heater, don't turn it off", the rest only names the object of the refused verb.
                let is_all_it_says = asked_words == 0
                    || passage.content.len() == 1 && !passage.acts.iter().all(|act| act.groups.is_empty());
                let outweighs = !commands && is_all_it_says && !is_reason || known(passage) > asked_words;
                return outweighs.then(|| Objection::OnlyRefuses(text()));
            }
            let only_mentions = match action.compare(&passage.mentions) {
                Some((Agreement::Agrees, _)) => asked_words < WORDS_TO_ASK,
                Some(_) => !commands,
                None => passage.stance == Stance::Question && action.changes() && !commands,
            };
            only_mentions.then(|| Objection::OnlyMentions(text()))
        })
    }

    fn asking(&self, action: &SkillAction) -> impl Iterator<Item = &ReadPassage> {
        self.passages.iter().filter(|passage| passage.asks(action))
    }

    fn names(&self, action: &SkillAction) -> bool {
        self.asking(action).any(|passage| passage.names(action))
    }

    fn leading(&self) -> &[ReadPassage] {
        &self.passages[..self.passages.len().min(RANKED_PASSAGES)]
    }

    fn refusal_among<'a>(&self, passages: &'a [ReadPassage], action: &SkillAction) -> Option<&'a str> {
        // For a passage that names the skill's action, this tells whether it uses the skill's own word for it.
        let is_exact = |passage: &ReadPassage| match action.compare(&passage.acts) {
            Some((Agreement::Agrees, act)) => Some(action.is_named_by(act.key)),
            _ => None,
        };
        let refusals = passages.iter().filter(|passage| passage.refuses(action));
        let mut refusals = refusals.filter_map(|passage| Some((passage, is_exact(passage)?))).peekable();
        refusals.peek()?;
        let asked = passages.iter().filter(|passage| passage.asks(action)).filter_map(is_exact).max();
        // "Delete the old rows, don't delete the new ones" turns down another object, and not the action.
        let is_other = |key: &TermHash| !action.is_named_by(*key) && !self.asked.contains(key);
        let spares =
            |refusal: &ReadPassage, exact| asked >= Some(exact) && refusal.content.iter().any(is_other);
        refusals.find(|(refusal, exact)| !spares(refusal, *exact)).map(|(refusal, _)| &*refusal.text)
    }
}

impl ReadPassage {
    fn new(text: &str, passage: Passage) -> Self {
        let mut acts = acts(&passage.words);
        let mentions =
            passage.content().filter(|word| !word.meaning.is_weak).map(|word| Act::new(word, Role::Verb));
        let mentions = mentions.collect_vec();
        let mut stance = passage.stance;
        if stance == Stance::Ceasing {
            // "I don't want to cancel any more" ends nothing, and "I don't want to follow him any more" ends following.
            if mentions.iter().any(Act::undoes) {
                stance = Stance::Refusal;
            } else {
                acts = passage.content().map(|word| Act::new(word, Role::Undone)).collect();
            }
        }
        let content = passage.content().map(|word| word.key).collect();
        Self { text: text[passage.span()].into(), stance, acts, mentions, content, passage }
    }

    fn is_asked(&self) -> bool {
        matches!(self.stance, Stance::Request | Stance::Fragment)
    }

    /// To want no more of something asks for a skill that ends it. It also opposes the skill that starts it.
    fn asks(&self, action: &SkillAction) -> bool {
        self.is_asked()
            || self.stance == Stance::Ceasing
                && (action.undoes() || self.agreement(action) == Agreement::Opposes)
    }

    /// Whether the passage is a command for the skill's action, or for its opposite.
    fn commands(&self, wording: &SkillWording, action: &SkillAction) -> Agreement {
        match () {
            () if !self.asks(action) || self.reports() || self.is_noun_phrase() => Agreement::Neutral,
            () if self.has_a_subject() || self.has_a_loose_negation() => Agreement::Neutral,
            () if self.wants_an_end() && action.halts() => Agreement::Agrees,
            () if wording.foreign_verb(&self.passage).is_some_and(|verb| !carries_out(verb)) => {
                Agreement::Neutral
            }
            () if self.names(action) => Agreement::Agrees,
            () => wording.compare(&self.passage, action),
        }
    }

    /// Whether the skill's action is only the object of another verb, as in "skip the refund" or "confirm the refund".
    fn only_refers_to(&self, action: &SkillAction) -> bool {
        let Some((Agreement::Agrees, act)) = action.compare(&self.acts) else { return false };
        let has_other_verb =
            self.content.first().is_some_and(|first| *first != act.key && !carries_out(*first));
        act.role == Role::Noun && !act.groups.is_empty() && has_other_verb
    }

    fn names(&self, action: &SkillAction) -> bool {
        self.agreement(action) == Agreement::Agrees && !self.only_refers_to(action)
    }

    /// Whether a past participle with "yet" or "already" makes the passage a question or a report.
    fn reports(&self) -> bool {
        static KEYS: LazyLock<Vec<TermHash>> = LazyLock::new(|| keys(&tokens("yet already")));
        let words = &self.passage.words;
        words.iter().any(|word| word.form == Form::Past) && words.iter().any(|word| KEYS.contains(&word.key))
    }

    /// Whether Chinese says what someone does or did, as 李先生退回200元 and 前台退了200元 do.
    fn has_a_subject(&self) -> bool {
        static PERSON: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"^(?:[^给为把帮替向对跟]{1,2}(?:先生|女士|小姐|太太|阿姨|老师|医生|师傅|经理)|[他她]们?)[^的们]",
            )
        });
        let is_deed = |[subject, verb, done, object]: &[Word; 4]| {
            subject.is_content() && verb.is_action() && done.is(&[Cue::Completed]) && object.is_content()
        };
        self.stance == Stance::Fragment
            && (PERSON.is_match(&self.text) || self.passage.words.array_windows().any(is_deed))
    }

    /// Whether a 不 that no table explains comes before the action. In 不常用的文件删掉, it only describes a noun.
    fn has_a_loose_negation(&self) -> bool {
        let before = self.passage.words.iter().take_while(|word| !word.is_action());
        let last = before.filter(|word| word.is(&[Cue::Not, Cue::Attributive, Cue::Completed])).last();
        self.stance == Stance::Fragment
            && last.is_some_and(|word| word.is(&[Cue::Not]) && word.form == Form::Chinese)
    }

    /// Whether the action is only part of a noun, as in "laptop wipe instructions" and 他的账号冻结原因.
    fn is_noun_phrase(&self) -> bool {
        let words = &self.passage.words;
        let Some(at) = words.iter().position(|word| word.is_action() && !word.is_particle) else {
            return false;
        };
        let (before, after) = (&words[..at], &words[at + 1..]);
        let follows_noun = before
            .last()
            .is_some_and(|word| word.is_content() && !word.is_particle && word.form != Form::Derived);
        let is_modified =
            words[at].form != Form::Chinese || before.iter().any(|word| word.is(&[Cue::Attributive]));
        let goes_on_as_verb =
            after.first().is_some_and(|next| next.starts_object() || next.is(&[Cue::Filler, Cue::Completed]));
        self.stance == Stance::Fragment && follows_noun && is_modified && !goes_on_as_verb
    }

    /// Whether the passage wants no more of something, as "I don't want it any more" and 不要了 do.
    fn wants_an_end(&self) -> bool {
        static DONE_WITH: LazyLock<Groups> = LazyLock::new(|| words("不要了")[0].meaning.groups);
        self.stance == Stance::Ceasing || self.acts.iter().any(|act| act.groups.meets(*DONE_WITH))
    }

    fn refuses(&self, action: &SkillAction) -> bool {
        self.stance == Stance::Refusal && !action.only_reads
    }

    fn agreement(&self, action: &SkillAction) -> Agreement {
        action.compare(&self.acts).map_or(Agreement::Neutral, |(agreement, _)| agreement)
    }
}
