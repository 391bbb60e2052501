//! The single entry point for `Route`, for `Invoke` by query and for `eval`: ranks the skills, asks an LLM if
//! one is set, and checks that the decision is safe to act on.

use std::sync::Arc;

use serde_json::Value;
use skillet_llm::{Llm, Request};
use skillet_skill::{Code, Manifest, Name, Problem, Retry, arguments::RawArguments};
use tokio::sync::Semaphore;

use crate::{
    Advice, Decision, Query, RouteResult, SkillIndex,
    guard::{check::Guard, request::RequestedActions},
    question,
    rank::{MIN_CONFIDENCE_TO_SUGGEST, RULED_OUT},
    result::MAX_OFFERED,
};

const SHORTLIST: usize = 5;
/// Each ranking holds a thread, and more of them would only share the same processors.
const MAX_CONCURRENT_RANKINGS: usize = 32;

pub struct SkillSelector {
    pub index: Arc<SkillIndex>,
    llm: Option<Llm>,
    permits: Arc<Semaphore>,
}

/// The caller's arguments, with those that an LLM found in the request.
pub struct FilledArguments {
    pub arguments: RawArguments,
    /// The required parameters that were neither given nor found.
    pub missing: Vec<String>,
}

impl SkillSelector {
    pub fn new(index: SkillIndex, llm: Option<Llm>) -> Self {
        Self { index: index.into(), llm, permits: Semaphore::new(MAX_CONCURRENT_RANKINGS).into() }
    }

    pub fn has_llm(&self) -> bool {
        self.llm.is_some()
    }

    pub async fn route(&self, query: &Query) -> Result<RouteResult, Problem> {
        Ok(self.select(query, None).await?.0)
    }

    /// Routes a call by query. For a match, what an LLM finds in the request is added to the `arguments`.
    pub async fn route_call(
        &self,
        query: &Query,
        arguments: Option<&mut RawArguments>,
    ) -> Result<RouteResult, Problem> {
        Ok(self.select(query, arguments).await?.0)
    }

    /// Routes a request, and for a match has an LLM extract the arguments.
    pub async fn extract(&self, query: &Query) -> Result<(RouteResult, Option<FilledArguments>), Problem> {
        let mut arguments = RawArguments::default();
        let (mut routed, missing) = self.select(query, Some(&mut arguments)).await?;
        if missing.is_some() && !self.has_llm() {
            routed.routing.llm_fallback_reason =
                Some("no LLM is set to read the arguments; see --llm".into());
        }
        let missing = missing.filter(|_| routed.routing.decision == Decision::Match);
        Ok((routed, missing.map(|missing| FilledArguments { arguments, missing })))
    }

    /// If `arguments` were filled in, this also returns the required parameters that they still lack.
    pub(crate) async fn select(
        &self,
        query: &Query,
        mut arguments: Option<&mut RawArguments>,
    ) -> Result<(RouteResult, Option<Vec<String>>), Problem> {
        query.check()?;
        let wider = Query { limit: query.limit.max(SHORTLIST), ..query.clone() };
        let rank = move |index: &SkillIndex| {
            let actions = RequestedActions::of(&wider.text);
            let routed = index.route(&wider, &actions, &index.canaries_of(&wider))?;
            Ok((Guard::new(index, &wider, &actions, &routed, SHORTLIST), routed))
        };
        let (guard, mut routed) = self.on_a_thread(rank).await?;
        if let Some(llm) = self.llm.as_ref().filter(|_| routed.routing.decision != Decision::Several) {
            pick(llm, query, &mut routed).await;
        }
        guard.apply(query, &mut routed);
        let missing = match arguments.as_deref_mut().filter(|_| routed.routing.decision == Decision::Match) {
            Some(arguments) => Some(self.fill(query, &mut routed, arguments).await),
            None => None,
        };
        guard.check_leftovers(query, arguments.map_or(&Value::Null, |it| it.as_value()), &mut routed);
        routed.truncate(query.limit.max(1));
        Ok((routed, missing))
    }

    /// Says what an author could change, and how the skill named `expect` fares. The LLM is not asked.
    pub async fn advise(&self, query: &Query, expect: Option<String>) -> Result<Advice, Problem> {
        query.check()?;
        let query = query.clone();
        self.on_a_thread(move |index| index.advise(&query, expect.as_deref())).await
    }

    /// Whether the request is one for `skill` even without the turns in its context.
    pub async fn stands_alone(&self, query: Query, skill: Name) -> Result<bool, Problem> {
        self.on_a_thread(move |index| index.stands_alone(&query, &skill)).await
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        rank: impl FnOnce(&SkillIndex) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let permit = self.permits.clone().acquire_owned().await;
        let index = self.index.clone();
        let ranked = tokio::task::spawn_blocking(move || (rank(&index), permit).0).await;
        let fix = "Send the same request again.";
        ranked.map_err(|_| Problem::new(Code::UNAVAILABLE, "Routing was interrupted.", fix, Retry::SameId))?
    }

    /// Adds what the request says to the `given` arguments of the first candidate. The required parameters that are
    /// still missing are returned, and become the routing's question.
    pub(crate) async fn fill(
        &self,
        query: &Query,
        routed: &mut RouteResult,
        given: &mut RawArguments,
    ) -> Vec<String> {
        let Some(skill) = routed.first().cloned() else { return Vec::new() };
        if let Some(llm) = self.llm.as_ref().filter(|_| routed.routing.llm_fallback_reason.is_none()) {
            let extracted = llm.extract(request(query), &skill, given.fields()).await;
            given.add(extracted.arguments, "read from the request by the LLM");
            routed.routing.llm_fallback_reason =
                extracted.failure.map(|why| format!("the LLM failed to read the arguments: {why}"));
        }
        let default_of = |name: &str| skill.parameters()?.get(name)?.get("default");
        let is_missing = |name: &&str| default_of(name).is_none() && !given.fields().contains_key(*name);
        let missing: Vec<String> = skill.required_parameters().filter(is_missing).map(String::from).collect();
        let question = &mut routed.routing.question;
        *question = question.take().or_else(|| question::for_values(&query.text, &skill, &missing));
        missing
    }
}

async fn pick(llm: &Llm, query: &Query, routed: &mut RouteResult) {
    let RouteResult { routing, skills, .. } = routed;
    let best = routing.candidates.iter().take(SHORTLIST).filter(|best| best.signals.penalty < RULED_OUT);
    let shortlist: Vec<&Manifest> = best.filter_map(|best| Some(&**skills.get(&best.name)?)).collect();
    // A small model picks a skill from any list, so it is not asked when nothing is likely to fit.
    if shortlist.is_empty() || routing.confidence < MIN_CONFIDENCE_TO_SUGGEST {
        return;
    }
    let count = shortlist.len();
    (routing.decision, routing.reason) = match llm.pick(request(query), &shortlist).await {
        Ok(Some(index)) => {
            let name = &shortlist[index].name;
            routing.candidates.sort_by_key(|candidate| candidate.name != *name);
            routing.offered.retain(|offered| offered != name);
            routing.offered.insert(0, name.clone());
            routing.offered.truncate(MAX_OFFERED);
            (Decision::Match, format!("The LLM picked `{name}` from the best {count}."))
        }
        Ok(None) => (Decision::NoMatch, format!("The LLM found that none of the best {count} fits.")),
        Err(error) => {
            return routing.llm_fallback_reason = Some(format!("the LLM failed to pick: {error:#}"));
        }
    };
    routing.decided_by_llm = true;
    routing.question = question::about(routing.decision, &query.text, &[]);
}

fn request(query: &Query) -> Request<'_> {
    Request { query: &query.text, context: &query.context, deadline: query.deadline }
}
