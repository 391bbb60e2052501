//! The one way in for `Route`, for `Invoke` by query and for `eval`: the ranking, and then an LLM if there is one.

use std::sync::Arc;

use skillet_llm::{Llm, Request};
use skillet_skill::{Code, Manifest, Problem, Retry, arguments::Sent};
use tokio::sync::Semaphore;

use crate::{
    Decision, Query, Recall, Routed, question,
    rank::{LEAST_FIT_TO_SUGGEST, RULED_OUT},
};

const SHORTLIST: usize = 5;
/// More would only share the same processors, and each holds a thread.
const RANKINGS_AT_ONCE: usize = 32;

pub struct Chooser {
    pub recall: Arc<Recall>,
    llm: Option<Llm>,
    turns: Arc<Semaphore>,
}

/// The caller's arguments, with those that an LLM found in the request.
pub struct Filled {
    pub arguments: Sent,
    /// Required, and neither given nor found.
    pub missing: Vec<String>,
}

impl Chooser {
    pub fn new(recall: Recall, llm: Option<Llm>) -> Self {
        Self { recall: recall.into(), llm, turns: Semaphore::new(RANKINGS_AT_ONCE).into() }
    }

    pub fn has_llm(&self) -> bool {
        self.llm.is_some()
    }

    pub async fn route(&self, query: &Query) -> Result<Routed, Problem> {
        query.check()?;
        let turn = self.turns.clone().acquire_owned().await;
        let (recall, wider) =
            (self.recall.clone(), Query { limit: query.limit.max(SHORTLIST), ..query.clone() });
        let ranked = tokio::task::spawn_blocking(move || (recall.route(&wider), turn).0).await;
        let interrupted = |_| {
            Problem::new(
                Code::UNAVAILABLE,
                "Routing was interrupted.",
                "Send the same request again.",
                Retry::SameId,
            )
        };
        let mut routed = ranked.map_err(interrupted)??;
        if let Some(llm) = self.llm.as_ref().filter(|_| routed.routing.decision != Decision::Several) {
            pick(llm, query, &mut routed).await;
        }
        routed.routing.candidates.truncate(query.limit.max(routed.routing.intents.len()).max(1));
        Ok(routed)
    }

    /// On a match, also reads the arguments if `extract` is set.
    pub async fn route_and_extract(
        &self,
        query: &Query,
        extract: bool,
    ) -> Result<(Routed, Option<Filled>), Problem> {
        let mut routed = self.route(query).await?;
        let filled = if extract { self.extract(query, &mut routed).await } else { None };
        Ok((routed, filled))
    }

    /// The arguments that the request holds, if it has a match.
    pub async fn extract(&self, query: &Query, routed: &mut Routed) -> Option<Filled> {
        if routed.routing.decision != Decision::Match {
            return None;
        }
        let filled = self.fill(query, routed, Sent::default()).await;
        if !self.has_llm() {
            routed.routing.llm_fallback_reason =
                Some("no LLM is set to read the arguments; see --llm".into());
        }
        Some(filled)
    }

    /// Adds what the request says to the `given` arguments of the first candidate. Whatever is
    /// still missing becomes the routing's question.
    pub async fn fill(&self, query: &Query, routed: &mut Routed, mut given: Sent) -> Filled {
        let Some(skill) = routed.first().cloned() else {
            return Filled { arguments: given, missing: Vec::new() };
        };
        if let Some(llm) = self.llm.as_ref().filter(|_| routed.routing.llm_fallback_reason.is_none()) {
            let extracted = llm.extract(request(query), &skill, given.fields()).await;
            given.add(extracted.arguments, "read from the request by the LLM");
            routed.routing.llm_fallback_reason =
                extracted.failure.map(|why| format!("the LLM failed to read the arguments: {why}"));
        }
        let is_missing = |name: &&str| {
            let has_default = skill
                .parameters()
                .is_some_and(|all| all.get(*name).is_some_and(|field| field.get("default").is_some()));
            !has_default && !given.fields().contains_key(*name)
        };
        let missing: Vec<String> = skill.required_parameters().filter(is_missing).map(String::from).collect();
        let asked = routed.routing.question.take();
        routed.routing.question = asked.or_else(|| question::for_values(&query.text, &skill, &missing));
        Filled { arguments: given, missing }
    }
}

async fn pick(llm: &Llm, query: &Query, routed: &mut Routed) {
    let Routed { routing, skills, .. } = routed;
    let shortlist =
        routing.candidates.iter().take(SHORTLIST).filter(|candidate| candidate.signals.penalty < RULED_OUT);
    let shortlist: Vec<&Manifest> =
        shortlist.filter_map(|candidate| Some(&**skills.get(&candidate.name)?)).collect();
    // A small model picks something whatever it is shown.
    if shortlist.is_empty() || routing.confidence < LEAST_FIT_TO_SUGGEST {
        return;
    }
    (routing.decision, routing.reason) = match llm.pick(request(query), &shortlist).await {
        Ok(Some(index)) => {
            let name = &shortlist[index].name;
            routing.candidates.sort_by_key(|candidate| candidate.name != *name);
            (Decision::Match, format!("The LLM picked `{name}` from the best {}.", shortlist.len()))
        }
        Ok(None) => {
            (Decision::NoMatch, format!("The LLM found that none of the best {} fits.", shortlist.len()))
        }
        Err(error) => {
            return routing.llm_fallback_reason = Some(format!("the LLM failed to pick: {error:#}"));
        }
    };
    routing.decided_by_llm = true;
    routing.question = question::about(routing.decision, &query.text, &[]);
}

fn request(query: &Query) -> Request<'_> {
    Request { query: &query.text, context: &query.context, answer_by: query.answer_by }
}
