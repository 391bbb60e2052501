//! The operations that an agent needs, over `skillet.v1` messages. gRPC and HTTP both call these, and so cannot differ.
//!
//! In each, `reply_by` is the last moment at which the transport can deliver a reply.

use std::sync::Arc;

use jiff::Timestamp;
use skillet_engine::InvocationId;
use skillet_proto::v1;
use skillet_routing::Query;
use skillet_skill::{Grant, Plan, Problem};
use skillet_store::WorkerInfo;
use skillet_tools::providers::ToolWriter;
use tokio::time::Instant;

use super::messages::{
    invocation, invoke, releases, routing,
    times::{duration, moment},
    wire::{self, given},
};
use crate::{
    Router,
    access::{Authenticator, Caller, Role},
    calls::{Decision, OutputQuery, Wait, call_not_found},
    paging::PageRequest,
    problems::{interrupted, invalid},
    registry::{Description, ListedSkill},
    reports::CallFilter,
    routing::RouteRequest,
};

#[derive(Clone)]
pub(super) struct SkillsApi {
    pub router: Arc<Router>,
    pub authenticator: Arc<Authenticator>,
}

/// The caller of a request, and the call that it names. Each request has a type of its own for the same pair of ids.
macro_rules! named_call {
    ($api:ident, $caller:ident, $request:ident, $module:ident) => {{
        let caller = $caller.acting_for($request.subject)?;
        let id = match &$request.id {
            Some(v1::$module::Id::InvocationId(id)) => InvocationId::parse(id).ok_or_else(call_not_found),
            Some(v1::$module::Id::RequestId(id)) => {
                $api.router.calls.own_call(&$api.authenticator.access, &caller, id).await
            }
            None => Err(invalid("No call is named.", "Set `invocation_id` or `request_id`.")),
        };
        (caller, id?)
    }};
}

impl SkillsApi {
    pub async fn invoke(
        &self,
        caller: Arc<Caller>,
        request: v1::InvokeRequest,
        reply_by: Option<Instant>,
    ) -> Result<v1::Invocation, Problem> {
        invoke::invoke(&self.router.calls, caller, request, reply_by).await
    }

    pub async fn get_invocation(
        &self,
        caller: Arc<Caller>,
        request: v1::GetInvocationRequest,
        reply_by: Option<Instant>,
    ) -> Result<v1::Invocation, Problem> {
        let wait = Wait { duration: duration("wait", request.wait)?, reply_by };
        let (caller, id) = named_call!(self, caller, request, get_invocation_request);
        let record = self.router.calls.get(&caller, &id, wait).await?;
        let arguments_json =
            if request.include_arguments { record.call.arguments.as_str() } else { "" }.into();
        Ok(v1::Invocation { arguments_json, ..invoke::stored(&self.router.calls, &caller, record).await })
    }

    pub async fn read_output(
        &self,
        caller: Arc<Caller>,
        request: v1::ReadOutputRequest,
    ) -> Result<v1::ReadOutputResponse, Problem> {
        let (caller, id) = named_call!(self, caller, request, read_output_request);
        let (calls, offset, limit) = (&self.router.calls, request.offset, request.limit);
        let Some(path) = &request.path else {
            return calls.read_output(&caller, &id, offset, limit).await.map(invocation::page);
        };
        let session_id = Some(request.session_id.as_str()).filter(|session| !session.is_empty());
        let query = OutputQuery { path, offset, limit, session_id };
        calls.select_output(&caller, &id, query).await.map(invocation::selected)
    }

    pub async fn confirm(
        &self,
        caller: Arc<Caller>,
        request: v1::ConfirmRequest,
        reply_by: Option<Instant>,
    ) -> Result<v1::Invocation, Problem> {
        let wait = Wait { duration: duration("wait", request.wait)?, reply_by };
        let (caller, id) = named_call!(self, caller, request, confirm_request);
        let calls = &self.router.calls;
        let record = calls.confirm(&caller, &id, decision(request.number, request.reason), wait).await?;
        Ok(invoke::stored(calls, &caller, record).await)
    }

    pub async fn cancel(
        &self,
        caller: Arc<Caller>,
        request: v1::CancelRequest,
    ) -> Result<v1::Invocation, Problem> {
        let (caller, id) = named_call!(self, caller, request, cancel_request);
        self.router.calls.cancel(&caller, &id, &request.reason).await.map(invocation::of)
    }

    pub async fn route(
        &self,
        caller: Arc<Caller>,
        request: v1::RouteRequest,
        reply_by: Option<Instant>,
    ) -> Result<v1::RouteResponse, Problem> {
        let caller = caller.acting_for(request.subject)?;
        let tools = request.tools.as_ref().map(ToolWriter::new).transpose()?;
        let v1::RouteRequest { query: text, domains, context, limit, .. } = request;
        let include_skills = request.include_skills || tools.is_some();
        let asked = RouteRequest {
            query: Query {
                text,
                domains,
                context,
                limit: limit as usize,
                deadline: reply_by,
                ..Query::default()
            },
            session_id: given(request.session_id),
            extract_arguments: request.extract_arguments,
            include_skills,
            explain: request.explain,
            expect: given(request.expect),
        };
        let outcome = self.router.routing.route(&caller, asked).await?;
        let mut response = routing::response(outcome.routed, outcome.filled, include_skills);
        for candidate in response.candidates.iter_mut().chain(&mut response.other_offered) {
            let pin = outcome.pins.get(candidate.name.as_str());
            candidate.skill = candidate.skill.take().zip(pin).map(|(skill, pin)| wire::as_pinned(skill, pin));
        }
        (response.route_id, response.advice) = (wire::text(outcome.id), outcome.advice.map(routing::advice));
        let Some(tools) = tools else { return Ok(response) };
        // Rewriting large schemas would stall the calls that share this thread.
        let add_tools = move || {
            response.tools_json = serde_json::Value::from(tools.offered(&response, limit)).to_string();
            if !request.include_skills {
                response.other_offered.clear();
                response.candidates.iter_mut().for_each(|candidate| candidate.skill = None);
            }
            response
        };
        tokio::task::spawn_blocking(add_tools).await.map_err(interrupted)
    }

    pub async fn describe(
        &self,
        caller: &Caller,
        v1::DescribeRequest { skill, session_id, include_serving }: v1::DescribeRequest,
    ) -> Result<v1::DescribeResponse, Problem> {
        let Router { registry, reports, calls, .. } = &*self.router;
        let described = registry.catalogue.describe(&skill, caller, given(session_id)).await;
        let Description { linked, is_internal, history } = described?;
        // During an outage the skill is still described, but without its workers.
        let workers = if include_serving { reports.workers(&linked.pin.pool).await.ok() } else { None };
        let skill = wire::as_pinned(wire::skill(&linked.plan.root), &linked.pin);
        let needs_subject = linked.safeguards.needs_subject;
        let confirm_conditions = wire::confirm_conditions(&linked.pin.name, &linked.safeguards.confirmations);
        Ok(v1::DescribeResponse {
            skill: Some(v1::Skill { internal: is_internal, needs_subject, confirm_conditions, ..skill }),
            serving: workers.map(|workers| serving(&linked.plan, calls.credential_key(), &workers)),
            versions: releases::versions(&history),
            revision: history.revision(),
        })
    }

    pub async fn read_resource(
        &self,
        caller: &Caller,
        v1::ReadResourceRequest { skill, session_id, path, offset, limit }: v1::ReadResourceRequest,
    ) -> Result<v1::ReadResourceResponse, Problem> {
        let catalogue = &self.router.registry.catalogue;
        catalogue
            .read_resource(&skill, caller, given(session_id), &path, offset, limit)
            .await
            .map(wire::resource_page)
    }

    pub async fn list_invocations(
        &self,
        caller: Arc<Caller>,
        request: v1::ListInvocationsRequest,
    ) -> Result<v1::ListInvocationsResponse, Problem> {
        let end_user = caller.clone().acting_for(request.subject)?;
        let subject = end_user.subject.clone();
        let caller = if request.as_staff && caller.has_role(Role::Operator) { caller } else { end_user };
        let states = request.states.into_iter().map(invocation::stored_state);
        let filter = CallFilter {
            states: states.collect::<Result<_, Problem>>()?,
            skill: request.skill,
            caller: given(request.caller),
            subject,
            since: moment("since", request.since)?.unwrap_or(Timestamp::MIN),
            until: moment("until", request.until)?.unwrap_or(Timestamp::MAX),
        };
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.router.reports.list_calls(&caller, &filter, &page).await?;
        let invocations = page.items.into_iter().map(invocation::summary).collect();
        Ok(v1::ListInvocationsResponse { invocations, next_page_token: page.next_token })
    }
}

pub(super) async fn list_skills(
    router: &Router,
    caller: &Caller,
    v1::ListSkillsRequest { domain, page_size, page_token }: v1::ListSkillsRequest,
) -> Result<v1::ListSkillsResponse, Problem> {
    let page = PageRequest { size: page_size, token: page_token };
    let page = router.registry.catalogue.list(caller, &domain, &page).await?;
    let listed = |ListedSkill { manifest, pin, history }: &ListedSkill| v1::Skill {
        disabled: history.is_disabled(&manifest.version),
        canary_version: wire::text(history.canary.as_ref().map(|canary| &canary.version)),
        ..wire::as_pinned(wire::skill_summary(manifest), pin)
    };
    Ok(v1::ListSkillsResponse {
        skills: page.items.iter().map(listed).collect(),
        next_page_token: page.next_token,
    })
}

pub(super) fn decision(number: u32, reason: String) -> Decision {
    Decision { number: Some(number).filter(|number| *number > 0), reason }
}

/// Counts the workers that have every grant of the plan, and names the grants that the closest worker lacks. For a
/// skill with credentials, the key with the id `key` counts as a grant.
fn serving(plan: &Plan, key: Option<&str>, workers: &[WorkerInfo]) -> v1::Serving {
    let needs = plan.needs();
    let flags = |grants: Vec<Grant>, has_key: bool| -> Vec<String> {
        let key_flag =
            (!has_key && !plan.root.credentials.is_empty()).then(|| "--credential-key-file FILE".into());
        grants.iter().map(Grant::to_string).chain(key_flag).collect()
    };
    let has_key = |worker: &WorkerInfo| key.is_some_and(|key| worker.credential_keys.contains(key));
    let missing = Vec::from_iter(workers.iter().map(|worker| flags(worker.lacks(&needs), has_key(worker))));
    let needed = flags(Vec::from_iter(needs), false);
    let closest = missing.iter().min_by_key(|grants| grants.len()).unwrap_or(&needed);
    v1::Serving {
        workers: workers.len() as u32,
        able_workers: missing.iter().filter(|grants| grants.is_empty()).count() as u32,
        missing_grants: closest.clone(),
        needed_grants: needed,
    }
}
