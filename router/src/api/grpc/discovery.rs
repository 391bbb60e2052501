//! The methods of the `Skills` service that find and describe skills and calls, and run nothing.

use jiff::Timestamp;
use skillet_engine::Pin;
use skillet_proto::v1::{self, learn_example_request};
use skillet_routing::Query;
use skillet_skill::{Grant, Plan};
use skillet_store::WorkerInfo;
use tonic::{Request, Response};

use super::{
    guard::open,
    invocation, releases, routing,
    status::{Reply, answer, from_problem},
    timing::last_moment,
    wire::{self, given},
};
use crate::{
    Router,
    paging::PageRequest,
    problems::invalid,
    reports::CallFilter,
    routing::{ExampleSource, RouteRequest},
};

pub(super) async fn route(router: &Router, request: Request<v1::RouteRequest>) -> Reply<v1::RouteResponse> {
    let deadline = last_moment(&request);
    let (caller, request) = open(request)?;
    let v1::RouteRequest {
        query: text,
        domains,
        context,
        limit,
        session_id,
        extract_arguments,
        include_skills,
    } = request;
    let query = Query { text, domains, context, limit: limit as usize, deadline, ..Query::default() };
    let request = RouteRequest { query, session_id: given(session_id), extract_arguments, include_skills };
    let outcome = router.routing.route(&caller, request).await.map_err(from_problem)?;
    let mut response = routing::response(outcome.routed, outcome.filled, include_skills);
    for candidate in &mut response.candidates {
        if let Some(pin) = outcome.pins.get(candidate.name.as_str()) {
            candidate.skill = candidate.skill.take().map(|skill| as_pinned(skill, pin));
        }
    }
    Ok(Response::new(v1::RouteResponse { route_id: outcome.id.to_string(), ..response }))
}

pub(super) async fn describe(
    router: &Router,
    request: Request<v1::DescribeRequest>,
) -> Reply<v1::DescribeResponse> {
    let (caller, request) = open(request)?;
    let requester = caller.requester(given(request.session_id));
    let described = router
        .registry
        .catalogue
        .describe(&request.skill, &requester, &caller.scope)
        .await
        .map_err(from_problem)?;
    let linked = &described.skill;
    // During an outage the skill is still described, but without its workers.
    let workers = match request.include_serving {
        true => router.reports.workers(&linked.pin.pool).await.ok(),
        false => None,
    };
    let skill = as_pinned(wire::skill(&linked.plan.root), &linked.pin);
    Ok(Response::new(v1::DescribeResponse {
        skill: Some(v1::Skill { internal: described.is_internal, ..skill }),
        serving: workers.map(|workers| serving(&linked.plan, &workers)),
        versions: releases::versions(&described.history),
        revision: described.history.revision(),
    }))
}

pub(super) async fn read_resource(
    router: &Router,
    request: Request<v1::ReadResourceRequest>,
) -> Reply<v1::ReadResourceResponse> {
    let (caller, v1::ReadResourceRequest { skill, session_id, path, offset, limit }) = open(request)?;
    let requester = caller.requester(given(session_id));
    let catalogue = &router.registry.catalogue;
    let page = catalogue
        .read_resource(&skill, &requester, &caller.scope, &path, offset, limit)
        .await
        .map_err(from_problem)?;
    Ok(Response::new(wire::resource_page(page)))
}

pub(super) async fn list_invocations(
    router: &Router,
    request: Request<v1::ListInvocationsRequest>,
) -> Reply<v1::ListInvocationsResponse> {
    let (caller, request) = open(request)?;
    answer(async {
        let filter = CallFilter {
            states: request.states.into_iter().map(invocation::stored_state).collect::<Result<_, _>>()?,
            skill: request.skill,
            caller: given(request.caller),
            since: wire::moment("since", request.since, Timestamp::MIN)?,
            until: wire::moment("until", request.until, Timestamp::MAX)?,
        };
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = router.reports.list_calls(&caller, &filter, &page).await?;
        let invocations = page.items.into_iter().map(invocation::summary).collect();
        Ok(v1::ListInvocationsResponse { invocations, next_page_token: page.next_token })
    })
    .await
}

pub(super) async fn get_route(
    router: &Router,
    request: Request<v1::GetRouteRequest>,
) -> Reply<v1::GetRouteResponse> {
    let (caller, request) = open(request)?;
    let decision = router.routing.decisions.get(&caller, &request.route_id).await.map_err(from_problem)?;
    let event = decision.event;
    let route_id = decision.id.to_string();
    Ok(Response::new(v1::GetRouteResponse {
        query: event.query,
        session_id: event.session_id.unwrap_or_default(),
        domains: event.domains,
        routed_at: Some(wire::timestamp(event.at)),
        routing: Some(v1::RouteResponse { route_id, ..routing::explanation(event.routing) }),
        invocation_ids: decision.invocations.iter().map(ToString::to_string).collect(),
    }))
}

pub(super) async fn learn_example(
    router: &Router,
    request: Request<v1::LearnExampleRequest>,
) -> Reply<v1::LearnedExample> {
    let (caller, request) = open(request)?;
    answer(async {
        let source = match request.request {
            Some(learn_example_request::Request::Query(query)) => ExampleSource::Query(query),
            Some(learn_example_request::Request::RouteId(id)) => ExampleSource::Decision(id),
            None => return Err(invalid("No request is named.", "Set `route_id` or `query`.")),
        };
        router.routing.learn(&caller, &request.skill, source).await.map(routing::example)
    })
    .await
}

pub(super) async fn list_learned(
    router: &Router,
    request: Request<v1::ListLearnedRequest>,
) -> Reply<v1::ListLearnedResponse> {
    let (caller, request) = open(request)?;
    let page = router
        .routing
        .list_learned(&caller, &request.skill, &request.page_token)
        .await
        .map_err(from_problem)?;
    let examples = page.items.into_iter().map(routing::example).collect();
    Ok(Response::new(v1::ListLearnedResponse { examples, next_page_token: page.next_token }))
}

pub(super) async fn forget_example(
    router: &Router,
    request: Request<v1::ForgetExampleRequest>,
) -> Reply<v1::LearnedExample> {
    let (caller, request) = open(request)?;
    answer(async { router.routing.forget(&caller, &request.example_id).await.map(routing::example) }).await
}

/// Adds what a manifest alone does not say: the effects and confirmation that it inherits, and its files.
fn as_pinned(skill: v1::Skill, pin: &Pin) -> v1::Skill {
    v1::Skill {
        effects: pin.effects.as_str().into(),
        confirm: pin.confirm.as_str().into(),
        has_instructions: pin.package.has_instructions(),
        ..skill
    }
}

/// Counts the workers that have every grant of the plan, and names the grants that the closest worker lacks.
fn serving(plan: &Plan, workers: &[WorkerInfo]) -> v1::Serving {
    let needs = plan.needs();
    let missing: Vec<Vec<Grant>> = workers.iter().map(|worker| worker.lacks(&needs)).collect();
    let needed_grants: Vec<String> = needs.iter().map(Grant::to_string).collect();
    let closest = missing.iter().min_by_key(|grants| grants.len());
    v1::Serving {
        workers: workers.len() as u32,
        able_workers: missing.iter().filter(|grants| grants.is_empty()).count() as u32,
        missing_grants: closest
            .map_or_else(|| needed_grants.clone(), |grants| grants.iter().map(Grant::to_string).collect()),
        needed_grants,
    }
}
