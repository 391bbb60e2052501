//! Turns a decision that is not safe to act on into a question.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;
use skillet_skill::{Manifest, Name, text::clip};

use super::{
    action::SkillAction,
    leftovers::{self, Leftover},
    naming,
    request::{Objection, RequestedActions},
    wording::SkillWording,
};
use crate::{Context, Decision, Query, RouteResult, SkillIndex, question, words::acts::Agreement};

/// The least score with which a query starts a skill that has effects.
const MIN_SCORE_WITH_EFFECTS: f32 = 0.9;
/// The question also names other candidates with at least this score.
const MIN_SCORE_TO_NAME: f32 = 0.1;
const MAX_NAMED: usize = 3;
const QUOTED_CHARS: usize = 80;

/// The verdict on each candidate that could become the match, whether by its rank or by an LLM's pick.
pub(crate) struct Guard(HashMap<Name, Verdict>);

#[derive(Default)]
struct Verdict {
    /// Whether the request's own words ask for the skill's action.
    is_asked_for: bool,
    has_effects: bool,
    objection: Option<Objection>,
    /// Whether the request leaves its object to a context that is about something else.
    points_elsewhere: bool,
    /// For a skill with effects, the words that must be in the call's arguments.
    leftovers: Vec<Leftover>,
}

/// Why a skill must not start.
struct Stop {
    name: Name,
    reason: String,
    /// The question's first sentence, in English and in Chinese.
    opening: [&'static str; 2],
}

impl Guard {
    /// Judges the first `count` candidates and the intents. This blocks for as long as it takes to read the request.
    pub fn new(
        index: &SkillIndex,
        query: &Query,
        whole: &RequestedActions,
        routed: &RouteResult,
        count: usize,
    ) -> Self {
        let context = Context::parse(&query.context);
        let judge = |skill: &Arc<Manifest>, request: &RequestedActions| {
            let has_effects = index.callees.read().has_effects(skill);
            let indexed = index.catalogue.read().find(&skill.name).map(|indexed| indexed.profile.clone());
            let verdict = |action: &SkillAction| {
                let by_ranking = || drawn_without_asking(query, routed, &skill.name, action);
                let is_called = routed.named.contains(&skill.name);
                Verdict {
                    points_elsewhere: has_effects && request.points_elsewhere(action, &context),
                    ..Verdict::new(request, skill, action, has_effects, is_called, by_ranking)
                }
            };
            let verdict = match indexed.filter(|profile| Arc::ptr_eq(&profile.manifest, skill)) {
                Some(profile) => verdict(&profile.action),
                None => verdict(&SkillAction::of(skill)),
            };
            (skill.name.clone(), verdict)
        };
        let best =
            routed.routing.candidates.iter().take(count).filter_map(|best| routed.skills.get(&best.name));
        let intents = routed.routing.intents.iter().filter_map(|intent| {
            Some(judge(routed.skills.get(&intent.skill)?, &RequestedActions::of(&intent.text)))
        });
        Self(best.map(|skill| judge(skill, whole)).chain(intents).collect())
    }

    pub fn apply(&self, query: &Query, routed: &mut RouteResult) {
        let stopped = match routed.routing.decision {
            Decision::Match => self.stop_match(routed),
            Decision::Several => self.stop_intent(routed),
            Decision::Ambiguous => self.unwanted_first(routed),
            Decision::NoMatch => None,
        };
        for (name, verdict) in &self.0 {
            if let Some(Objection::NotFor(word)) = &verdict.objection {
                routed.barred.entry(name.clone()).or_insert_with(|| word.clone());
            }
        }
        if let Some(stop) = stopped {
            self.ask(stop, query, routed);
        }
    }

    /// Stops a match if the request has words that neither the skill nor the call's `arguments` account for.
    pub fn check_leftovers(&self, query: &Query, arguments: &Value, routed: &mut RouteResult) {
        let Some(skill) = routed.first().filter(|_| routed.routing.decision == Decision::Match) else {
            return;
        };
        let Some((name, verdict)) = self.0.get_key_value(&skill.name) else { return };
        if let Some(words) = leftovers::outside(&verdict.leftovers, skill, arguments) {
            let words = clip(words, QUOTED_CHARS);
            let doubt = format!("neither its texts nor the call's arguments account for “{words}”");
            self.ask(explain_doubt(name, &doubt), query, routed);
        }
    }

    fn ask(&self, Stop { name, reason, opening }: Stop, query: &Query, routed: &mut RouteResult) {
        let RouteResult { routing, skills, .. } = routed;
        let is_wrong = self.0.get(&name).is_some_and(Verdict::is_wrong);
        let is_asked_for =
            |other: &Name| self.0.get(other).is_some_and(|it| it.is_asked_for && it.objection.is_none());
        let others = routing.candidates.iter().filter(|other| other.name != name);
        let others =
            others.filter(|other| other.score >= MIN_SCORE_TO_NAME || is_wrong && is_asked_for(&other.name));
        let named = [&name].into_iter().chain(others.map(|other| &other.name)).take(MAX_NAMED);
        let named: Vec<&Manifest> = named.filter_map(|name| Some(&**skills.get(name)?)).collect();
        routing.question = Some(question::with_options(opening, &query.text, &named));
        routing.decision = Decision::Ambiguous;
        routing.reason = reason;
        routing.intents.clear();
    }

    fn stop_match(&self, routed: &RouteResult) -> Option<Stop> {
        let best = routed.routing.candidates.first()?;
        let (name, verdict) = (&best.name, self.0.get(&best.name)?);
        if let Some(objection) = verdict.objection.as_ref().filter(|found| **found != Objection::Unasked) {
            return Some(explain(name, objection));
        }
        // The ranking never matches such a skill, but an LLM may pick it.
        if let Some(words) = routed.barred.get(name) {
            return Some(explain_bar(name, words));
        }
        let doubt = match () {
            () if !verdict.has_effects => return None,
            () if routed.from_context => "only the context points to it".into(),
            () if verdict.points_elsewhere => {
                "the request leaves its object to a context that is about something else".into()
            }
            () if best.score < MIN_SCORE_WITH_EFFECTS => {
                // Rounding down keeps a score just under the least from being shown as equal to it.
                let score = (best.score * 100.0).floor() / 100.0;
                format!("its score of {score:.2} is under {MIN_SCORE_WITH_EFFECTS}")
            }
            // Shared keywords show what a request is about, but not what it wants done.
            () if routed.routing.keyword_only_reason.is_some() && !verdict.is_asked_for => {
                "routing is by keyword only, and the request does not name its action".into()
            }
            () => return verdict.objection.as_ref().map(|objection| explain(name, objection)),
        };
        Some(explain_doubt(name, &doubt))
    }

    /// "Do you mean this?" is the wrong question for a skill that the request turns down or reverses.
    fn unwanted_first(&self, routed: &RouteResult) -> Option<Stop> {
        let name = &routed.routing.candidates.first()?.name;
        let objection = self.0.get(name)?.objection.as_ref()?;
        matches!(objection, Objection::Opposite(_) | Objection::MayBeOpposite(_) | Objection::TurnedDown(_))
            .then(|| explain(name, objection))
    }

    /// A caller runs the intents' skills by name, so none of them may be plainly wrong for its part of the request.
    fn stop_intent(&self, routed: &RouteResult) -> Option<Stop> {
        routed.routing.intents.iter().find_map(|intent| {
            let name = &intent.skill;
            let objection = self.0.get(name).filter(|it| it.is_wrong()).and_then(|it| it.objection.as_ref());
            let barred = || Some(explain_bar(name, routed.barred.get(name)?));
            objection.map(|objection| explain(name, objection)).or_else(barred)
        })
    }
}

impl Verdict {
    fn new(
        request: &RequestedActions,
        skill: &Manifest,
        action: &SkillAction,
        has_effects: bool,
        is_called: bool,
        by_ranking: impl FnOnce() -> Option<Objection>,
    ) -> Self {
        let wording = has_effects.then(|| SkillWording::of(skill));
        let reservation = || match &wording {
            Some(wording) => match request.reservation(wording, action, is_called) {
                // What drew the skill says more than the lack of a verb does.
                unasked @ (None | Some(Objection::Unasked)) => by_ranking().or(unasked),
                found => found,
            },
            // A skill with no effects does no harm, but it is still the wrong skill for a question about its action.
            None => request.enquiry(action).filter(|_| !is_called),
        };
        let objection = request.conflict(action).or_else(reservation);
        let is_asked_for = request.agreement(action) == Agreement::Agrees;
        // The skill's author has the last word on what a request means.
        if (objection.is_some() || has_effects && !is_asked_for) && request.is_example_of(skill) {
            return Self { is_asked_for: true, has_effects, ..Self::default() };
        }
        let mut leftovers = wording.map(|wording| request.leftovers(&wording, action)).unwrap_or_default();
        leftovers.retain(|leftover| !(is_called && naming::only_say_to_use(&leftover.words)));
        Self { is_asked_for, has_effects, objection, leftovers, ..Self::default() }
    }

    fn is_wrong(&self) -> bool {
        matches!(
            self.objection,
            Some(Objection::Opposite(_) | Objection::TurnedDown(_) | Objection::OnlyQuotes(_))
        )
    }
}

/// A payload or a skill's name can make the ranking sure of a skill for which the request does not ask.
fn drawn_without_asking(
    query: &Query,
    routed: &RouteResult,
    name: &Name,
    action: &SkillAction,
) -> Option<Objection> {
    match &routed.outweighed_instruction {
        Some(instruction) => Some(Objection::OnlyQuotes(instruction.clone())),
        None if routed.named.contains(name) => {
            naming::only_mentioned(&query.text, name, action).map(Objection::OnlyNames)
        }
        None => None,
    }
}

fn explain_doubt(name: &Name, doubt: &str) -> Stop {
    let opening = [
        "This would change something, so I want to be sure. Shall I do it? ",
        "这个操作会产生实际变更，请先确认是否执行：",
    ];
    Stop { name: name.clone(), reason: format!("`{name}` has effects, and {doubt}."), opening }
}

fn explain_bar(name: &Name, words: &str) -> Stop {
    let opening = [
        "The nearest skill may not be meant for this. Do you want it all the same? ",
        "最接近的技能可能不适用于这个请求。仍然要使用吗？",
    ];
    Stop {
        name: name.clone(),
        reason: format!("`{name}` is not for “{}”.", clip(words, QUOTED_CHARS)),
        opening,
    }
}

fn explain(name: &Name, objection: &Objection) -> Stop {
    let (words, finding, opening) = match objection {
        Objection::NotFor(word) => return explain_bar(name, word),
        Objection::Unasked => {
            return explain_doubt(name, "the request has no verb that the skill's texts use for its action");
        }
        Objection::Deferred(words) => (
            words,
            format!("`{name}` has effects and would run at once, but the request says"),
            ["This would happen at once. Shall I do it now? ", "这个操作会立即生效。需要现在执行吗？"],
        ),
        Objection::Opposite(words) => (
            words,
            format!("`{name}` does the opposite of"),
            [
                "The nearest skill does the opposite of what you asked. Do you want one of these, or something else? ",
                "最接近的技能与您的请求相反。您需要下面的功能，还是别的？",
            ],
        ),
        Objection::MayBeOpposite(words) => (
            words,
            format!("`{name}` has effects, and may do the opposite of"),
            [
                "The nearest skill may do the opposite of what you asked. Do you want one of these, or something else? ",
                "最接近的技能可能与您的请求相反。您需要下面的功能，还是别的？",
            ],
        ),
        Objection::TurnedDown(words) | Objection::OnlyRefuses(words) => (
            words,
            format!("The request may turn `{name}` down with"),
            [
                "I have done nothing, since you seem not to want it. Do you want one of these, or something else? ",
                "您似乎不想执行这个操作，所以没有执行。您需要下面的功能，还是别的？",
            ],
        ),
        Objection::OnlyMentions(words) => (
            words,
            format!("`{name}` makes a change, and the request only asks or remarks"),
            ["Do you only want to know about it, or shall I do it? ", "您只是想了解情况，还是需要我执行？"],
        ),
        Objection::OnlyNames(words) => (
            words,
            format!("`{name}` has effects, and the request does not say to use"),
            [
                "Do you only mean the name, or shall I run this skill? ",
                "您只是提到这个名称，还是需要我执行这个技能？",
            ],
        ),
        Objection::OnlyQuotes(words) => (
            words,
            format!("`{name}` has effects, and the text to work on points to it, not the instruction"),
            [
                "Is that only text to work on, or shall I do what it says? ",
                "这只是需要处理的文字，还是需要我照着执行？",
            ],
        ),
    };
    Stop { name: name.clone(), reason: format!("{finding} “{}”.", clip(words, QUOTED_CHARS)), opening }
}
