//! Translates `Invoke` for the call service.

use std::sync::Arc;

use skillet_engine::{OnceKey, Record};
use skillet_proto::v1::{self, invoke_request::Target};
use skillet_routing::Query;
use skillet_skill::{Problem, UserToken};
use skillet_store::RouteId;
use tokio::time::Instant;

use super::{
    invocation, routing,
    times::duration,
    wire::{self, given},
};
use crate::{
    access::Caller,
    calls::{AlreadyDone, CallRequest, CallTarget, Calls, Invoked, Rejection, RequestId, Wait},
    problems::invalid,
};

/// `reply_by` is the last moment at which the transport can deliver a reply.
pub async fn invoke(
    calls: &Arc<Calls>,
    caller: Arc<Caller>,
    mut request: v1::InvokeRequest,
    reply_by: Option<Instant>,
) -> Result<v1::Invocation, Problem> {
    let request_id = RequestId::or_generated(std::mem::take(&mut request.request_id));
    let request = match call_request(caller, &request_id, request, reply_by) {
        Ok(request) => request,
        Err(problem) => {
            let request_id = request_id.text;
            return Ok(rejected(Rejection { request_id, problem, choice: None, already_done: None }));
        }
    };
    let caller = request.caller.clone();
    Ok(match calls.invoke(request).await? {
        Invoked::Accepted { record, replayed } => {
            v1::Invocation { replayed, ..stored(calls, &caller, record).await }
        }
        Invoked::Rejected(rejection) => rejected(rejection),
    })
}

/// A call by query also gets routing's question and candidates.
pub fn rejected(Rejection { request_id, mut problem, choice, already_done }: Rejection) -> v1::Invocation {
    let mut shown = v1::Invocation { request_id, state: v1::State::Rejected.into(), ..Default::default() };
    if let Some(choice) = choice {
        let found = choice.routed.routing;
        let by_keyword = found.keyword_only_reason.iter();
        problem.message.extend(by_keyword.map(|why| format!(" Routing was by keyword only: {why}.")));
        problem.message.extend(found.llm_fallback_reason.iter().map(|why| format!(" Note that {why}.")));
        let v1::RouteResponse { question, candidates, intents, offered, .. } = routing::explanation(found);
        let route_id = wire::text(choice.route_id);
        shown = v1::Invocation { route_id, question, candidates, intents, offered, ..shown };
    }
    if let Some(held) = already_done {
        let OnceKey { skill, key } = held.key.clone();
        shown.once_keys = vec![v1::OnceKey { skill: skill.to_string(), key, ..Default::default() }];
        shown.already_done = Some(holder(*held));
    }
    v1::Invocation { problem: Some(wire::problem(problem)), ..shown }
}

/// A stored call. If a step was refused its business key, the call also says who holds that key.
pub(crate) async fn stored(calls: &Calls, caller: &Caller, record: Record) -> v1::Invocation {
    let already_done = calls.holder_of_refused_key(caller, &record).await.map(holder);
    v1::Invocation { already_done, ..invocation::of(record) }
}

fn holder(AlreadyDone { key, hold, first }: AlreadyDone) -> Box<v1::AlreadyDone> {
    Box::new(v1::AlreadyDone {
        state: hold.state.to_string(),
        at: Some(wire::timestamp(hold.at)),
        expires_at: hold.expires_at.map(wire::timestamp),
        step: hold.step,
        done_steps: hold.done_steps,
        key: key.key,
        first: first.map(|first| invocation::of(first).into()),
    })
}

fn call_request(
    caller: Arc<Caller>,
    request_id: &RequestId,
    request: v1::InvokeRequest,
    reply_by: Option<Instant>,
) -> Result<CallRequest, Problem> {
    let wait = Wait { duration: duration("wait", request.wait)?, reply_by };
    let v1::InvokeRequest { domains, context, .. } = request;
    let target = match request.target {
        Some(Target::Skill(name)) => {
            let malformed =
                || invalid("`route_id` is not one that Route gave.", "Copy it whole, or leave it out.");
            let route_id = given(request.route_id).map(|id| RouteId::parse(&id).ok_or_else(malformed));
            CallTarget::Skill { name, route_id: route_id.transpose()? }
        }
        Some(Target::Query(text)) => {
            CallTarget::Query(Query { text, domains, context, deadline: reply_by, ..Query::default() })
        }
        None => return Err(invalid("Nothing is named to run.", "Set `skill` or `query`.")),
    };
    Ok(CallRequest {
        caller: caller.acting_for(request.subject)?,
        request_id: request_id.clone(),
        session_id: given(request.session_id),
        target,
        arguments: request.arguments_json,
        tokens: UserToken::parse_all(request.credentials)?,
        deadline: duration("deadline", request.deadline)?,
        wait,
    })
}
