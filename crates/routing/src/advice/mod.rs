//! Says what an author could change so that a request reaches the right skill. Advice is worked out on request,
//! against today's skills, and is never stored.

mod rivals;
mod suggestion;
mod wanted;

use skillet_skill::{
    Code, Name, Problem, Retry,
    text::{clip, nearest},
};
pub use suggestion::{Remedy, Suggestion};

use crate::{
    Candidate, Context, Decision, Query, RouteResult, SkillIndex,
    catalogue::{IndexedSkill, Overrides},
    follow_up::is_brief,
    guard::{check::Guard, request::RequestedActions},
};

const MAX_RIVALS: usize = 2;
/// A skill that comes second is a rival if it is this likely, relative to the first.
const RIVAL_ODDS: f32 = 0.2;

#[derive(Debug)]
pub struct Advice {
    pub expected: Option<Expected>,
    pub suggestions: Vec<Suggestion>,
}

/// How the skill fared that the author expected.
#[derive(Debug)]
pub struct Expected {
    pub name: Name,
    /// The skill's place, from 1, and its signals. A skill that has nothing in common with the request has neither.
    pub ranked: Option<(usize, Candidate)>,
    pub is_offered: bool,
}

impl SkillIndex {
    pub(crate) fn advise(&self, query: &Query, expect: Option<&str>) -> Result<Advice, Problem> {
        let query = &Query { limit: usize::MAX, ..query.clone() };
        let mut overrides = self.canaries_of(query);
        let skills = self.visible_skills(query, &overrides);
        let expect = expect.map(|name| named(name, &skills)).transpose()?;
        let actions = RequestedActions::of(&query.text);
        let route = |overrides: &Overrides| {
            let mut routed = self.route(query, &actions, overrides)?;
            let guard = Guard::new(self, query, &actions, &routed, MAX_RIVALS);
            guard.apply(query, &mut routed);
            guard.check_leftovers(query, &serde_json::Value::Null, &mut routed);
            Ok::<_, Problem>(routed)
        };
        let mut routed = route(&overrides)?;
        let Some(skill) = expect else {
            return Ok(Advice { expected: None, suggestions: in_general(query, &routed, &skills) });
        };
        let name = &skill.manifest().name;
        let is_offered = routed.routing.offered.contains(name);
        // Retrieval may have missed the skill, but an override is always scored.
        if !routed.routing.candidates.iter().any(|candidate| candidate.name == *name) {
            overrides.insert(name.clone(), Some(skill.clone()));
            routed = route(&overrides)?;
        }
        let ranked = (1..).zip(&routed.routing.candidates).find(|(_, candidate)| candidate.name == *name);
        let ranked = ranked.map(|(place, candidate)| (place, candidate.clone()));
        let expected = Expected { name: name.clone(), ranked, is_offered };
        Ok(Advice { suggestions: for_expected(query, &routed, skill), expected: Some(expected) })
    }

    fn visible_skills(&self, query: &Query, overrides: &Overrides) -> Vec<IndexedSkill> {
        let catalogue = self.catalogue.read();
        let live = catalogue.skills.iter().filter(|skill| !overrides.contains_key(&skill.manifest().name));
        let all = live.chain(overrides.values().flatten());
        all.filter(|skill| query.may_see(skill.manifest()) && !skill.manifest().internal).cloned().collect()
    }
}

fn named<'a>(typed: &str, skills: &'a [IndexedSkill]) -> Result<&'a IndexedSkill, Problem> {
    let name = Name::fold(typed);
    skills.iter().find(|skill| Some(&skill.manifest().name) == name.as_ref()).ok_or_else(|| {
        let fix = match nearest(typed, skills.iter().map(|skill| skill.manifest().name.as_str())).as_slice() {
            [] => "List the skills to see their names.".into(),
            near => format!("Did you mean `{}`?", near.join("` or `")),
        };
        let message = format!("Routing knows no skill named `{}`.", clip(typed, 80));
        Problem::new(Code::SKILL_NOT_FOUND, message, fix, Retry::SameId)
    })
}

/// With no expected skill, the first one may be right or wrong, so there is advice for both.
fn in_general(query: &Query, routed: &RouteResult, skills: &[IndexedSkill]) -> Vec<Suggestion> {
    let routing = &routed.routing;
    let is_settled = matches!(routing.decision, Decision::Match | Decision::Several);
    let mut suggestions = Vec::new();
    if let Some(first) = routing.candidates.first() {
        for skill in skills.iter().filter(|skill| skill.manifest().name == first.name) {
            suggestions.extend(wanted::lacks(query, skill));
        }
        if !is_settled {
            suggestions.extend(wanted::held_back(first, routed));
            suggestions.push(wanted::add_example(&first.name));
        }
        let close = routing.candidates.iter().take_while(|other| other.score >= RIVAL_ODDS * first.score);
        for rival in close.take(MAX_RIVALS).filter(|_| routing.decision != Decision::NoMatch) {
            suggestions.extend(rivals::repel(rival, routed, None));
        }
    }
    if !is_settled {
        suggestions.extend(wanted::unknown_words(query, routing, None, skills));
        suggestions.extend(pass_context(query));
    }
    suggestions
}

fn for_expected(query: &Query, routed: &RouteResult, skill: &IndexedSkill) -> Vec<Suggestion> {
    let (routing, name) = (&routed.routing, &skill.manifest().name);
    let place = routing.candidates.iter().position(|candidate| candidate.name == *name);
    let is_intended = |name: &Name| routing.intents.iter().any(|intent| intent.skill == *name);
    if is_intended(name) || (routing.decision == Decision::Match && place == Some(0)) {
        return Vec::new();
    }
    if let Some(barrier) = wanted::barrier(query, skill) {
        return vec![barrier];
    }
    let own = place.map(|place| &routing.candidates[place]);
    let mut suggestions = Vec::from_iter(own.and_then(|own| wanted::held_back(own, routed)));
    suggestions.extend(wanted::lacks(query, skill));
    // In another language every word is unknown, and that has been said.
    if !suggestions.iter().any(|suggestion| suggestion.remedy == Remedy::AddLanguage) {
        suggestions.extend(wanted::unknown_words(query, routing, Some(name), std::slice::from_ref(skill)));
    }
    suggestions.push(wanted::add_example(name));
    let best = routing.candidates.first().map_or(0.0, |first| first.score);
    let others = routing.candidates.iter().filter(|other| other.name != *name && !is_intended(&other.name));
    for rival in others.take_while(|other| other.score >= RIVAL_ODDS * best).take(MAX_RIVALS) {
        suggestions.extend(rivals::repel(rival, routed, Some(name)));
    }
    suggestions.extend(pass_context(query));
    suggestions
}

fn pass_context(query: &Query) -> Option<Suggestion> {
    let text = "The request says little. If it follows earlier turns, pass those as its context.";
    (is_brief(&query.text) && Context::parse(&query.context).turns.is_empty()).then(|| Suggestion {
        skill: None,
        remedy: Remedy::PassContext,
        text: text.into(),
    })
}
