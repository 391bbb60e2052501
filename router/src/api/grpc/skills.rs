use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use skillet_engine::{InvocationId, Phase};
use skillet_proto::v1::{
    self, cancel_request, confirm_request, get_invocation_request, invoke_request, learn_example_request,
    read_output_request, skills_server::Skills,
};
use skillet_routing::Query;
use skillet_skill::{Code, Problem};
use skillet_store::RouteId;
use tokio::time::Instant;
use tonic::{Request, Response};
use tracing::Instrument;

use super::{
    Answer,
    guard::{Authenticator, open},
    invocation, routing,
    status::{answer, from_problem},
    timing::{answer_by, duration, last_moment},
    wire::{self, given},
};
use crate::{
    Router,
    access::{Caller, SkillScope},
    calls::accept::{self, Refusal, Wanted, check_id},
    calls::control::not_found,
    reports::listing::Filter,
    router::interrupted,
    router::invalid,
};

const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const DEFAULT_CANDIDATES: u32 = 5;
const MOST_CANDIDATES: u32 = 50;
const DEFAULT_LISTED: usize = 50;
const DEFAULT_PAGE_BYTES: u32 = 256 << 10;
const MOST_PAGE_BYTES: u32 = 1 << 20;

pub(super) struct Service(pub Arc<Router>, pub Arc<Authenticator>);

/// Each request has a type of its own for the same pair of ids.
macro_rules! invocation_id {
    ($service:expr, $request:ident, $caller:expr, $id:expr) => {
        match $id {
            Some($request::Id::InvocationId(id)) => InvocationId::parse(id).ok_or_else(not_found),
            Some($request::Id::RequestId(id)) => $service.0.own_call(&$service.1.access, &$caller, id).await,
            None => Err(invalid("No call is named.", "Set `invocation_id` or `request_id`.")),
        }
        .map_err(from_problem)
    };
}

#[tonic::async_trait]
impl Skills for Service {
    async fn route(&self, request: Request<v1::RouteRequest>) -> Answer<v1::RouteResponse> {
        let answer_by = last_moment(&request);
        let (caller, request) = open(request)?;
        check_id("session_id", &request.session_id).map_err(from_problem)?;
        let limit =
            if request.limit == 0 { DEFAULT_CANDIDATES } else { request.limit.min(MOST_CANDIDATES) } as usize;
        let asker = caller.asker(given(request.session_id));
        let query = Query {
            text: request.query,
            domains: request.domains,
            context: request.context,
            limit,
            answer_by,
            ..Query::default()
        };
        let _turn = self.0.routing.pass().await.map_err(from_problem)?;
        let query = self.0.as_asked_by(query, &asker, &caller.reach);
        let mut routed = self.0.rank(&query).await.map_err(from_problem)?;
        let filled =
            if request.extract_arguments { self.0.chooser.extract(&query, &mut routed).await } else { None };
        let route_id = self.0.decisions.record(asker.clone(), &query, &routed).to_string();
        let manifests = routed.skills.clone();
        let mut response = routing::response(routed, filled, request.include_skills);
        // Recall knows only manifests: not their files, nor what a composite inherits.
        for skill in response.candidates.iter_mut().filter_map(|candidate| candidate.skill.as_mut()) {
            let stored = self
                .0
                .catalogue
                .resolve(&format!("{}@{}", skill.name, skill.version), &asker, &SkillScope::All)
                .await;
            skill.has_instructions = stored.is_ok_and(|stored| stored.pin.package.has_instructions());
            if let Some(manifest) = manifests.get(skill.name.as_str())
                && let Ok((plan, _)) = self.0.catalogue.plan(manifest.clone(), &asker, &SkillScope::All).await
                && let Ok(confirm) = self.0.catalogue.confirm(&plan).await
            {
                (skill.effects, skill.confirm) = (plan.effects().as_str().into(), confirm.as_str().into());
            }
        }
        Ok(Response::new(v1::RouteResponse { route_id, ..response }))
    }

    async fn describe(&self, request: Request<v1::DescribeRequest>) -> Answer<v1::DescribeResponse> {
        let (catalogue, (caller, request)) = (&self.0.catalogue, open(request)?);
        let asker = caller.asker(given(request.session_id));
        let stored = catalogue.resolve(&request.skill, &asker, &caller.reach).await.map_err(from_problem)?;
        let manifest = catalogue.manifest(&stored).await.map_err(|error| from_problem(error.into()))?;
        let (plan, _) =
            catalogue.plan(manifest.clone(), &asker, &SkillScope::All).await.map_err(from_problem)?;
        let confirm = catalogue.confirm(&plan).await.map_err(from_problem)?;
        let internal = catalogue.is_internal(&manifest).await.map_err(|error| from_problem(error.into()))?;
        let history = catalogue.registry.history(&stored.pin.name);
        // A skill can be described during an outage, but not its workers.
        let workers = if request.include_serving {
            self.0.store.workers.of_pool(&manifest.pool).await.ok()
        } else {
            None
        };
        Ok(Response::new(v1::DescribeResponse {
            skill: Some(v1::Skill {
                effects: plan.effects().as_str().into(),
                confirm: confirm.as_str().into(),
                internal,
                has_instructions: stored.pin.package.has_instructions(),
                ..wire::skill(&manifest)
            }),
            serving: workers.map(|workers| wire::serving(&plan, &workers)),
            versions: wire::versions(&history),
            revision: history.events.len() as u64,
        }))
    }

    async fn read_resource(
        &self,
        request: Request<v1::ReadResourceRequest>,
    ) -> Answer<v1::ReadResourceResponse> {
        const MOST_BYTES: u32 = 1 << 20;
        let (caller, v1::ReadResourceRequest { skill, session_id, path, offset, limit }) = open(request)?;
        let (asker, limit) =
            (caller.asker(given(session_id)), if limit == 0 { MOST_BYTES } else { limit.min(MOST_BYTES) });
        let page = self.0.read_resource((&asker, &caller.reach), &skill, &path, offset, limit.into()).await;
        let crate::registry::resources::Page { data, total_bytes, resources, version } =
            page.map_err(from_problem)?;
        let next_offset = Some(offset + data.len() as u64).filter(|next| *next < total_bytes);
        Ok(Response::new(v1::ReadResourceResponse { data, next_offset, total_bytes, resources, version }))
    }

    async fn invoke(&self, request: Request<v1::InvokeRequest>) -> Answer<v1::Invocation> {
        let answer_by = answer_by(&request, request.get_ref().wait, DEFAULT_WAIT);
        let route_by = last_moment(&request);
        let (caller, mut request) = open(request)?;
        let unnamed = request.request_id.is_empty();
        if unnamed {
            request.request_id = uuid::Uuid::new_v4().to_string();
        }
        let request_id = request.request_id.clone();
        let invoked = async {
            let answer_by = answer_by?;
            let request = call_request(caller, request, route_by, answer_by)?;
            let is_routed = matches!(request.wanted, Wanted::Query(_));
            let turn = if is_routed { &self.0.routing } else { &self.0.accepting }.pass().await?;
            // tonic drops this handler when the caller gives up, which must not part a record from its job.
            let router = self.0.clone();
            let accepting = Box::pin(async move { (router.accept(request).await, turn).0 });
            let accepted = tokio::spawn(accepting.in_current_span()).await.map_err(interrupted)??;
            let (mut record, replayed) = (accepted.record, accepted.expectation.is_none());
            if record.phase != Phase::NeedsConfirmation {
                record = Box::pin(self.0.wait(record, accepted.expectation, answer_by)).await;
            }
            if !replayed {
                self.0.offering.note(&record);
            }
            Ok::<_, Refusal>(invocation::of(record, replayed))
        };
        let not_about_the_call = [
            Code::REQUEST_ID_CONFLICT,
            Code::OVERLOADED,
            Code::UNAVAILABLE,
            Code::DATA_UNREADABLE,
            Code::PERMISSION_DENIED,
        ];
        match invoked.await {
            Ok(invocation) => Ok(Response::new(invocation)),
            Err(Refusal { problem, .. }) if unnamed && problem.code == Code::UNAVAILABLE => {
                let fix = format!(
                    "The outcome is unknown. Send the request again with the request_id {request_id}."
                );
                Err(from_problem(Problem { fix, ..problem }))
            }
            Err(Refusal { problem, .. }) if not_about_the_call.contains(&problem.code) => {
                Err(from_problem(problem))
            }
            Err(Refusal { problem, routed }) => {
                let rejected = invocation::rejected(request_id, problem);
                Ok(Response::new(match routed.map(|routed| *routed) {
                    Some((id, routed)) => {
                        v1::Invocation { route_id: id.to_string(), ..routing::explained(rejected, routed) }
                    }
                    None => rejected,
                }))
            }
        }
    }

    async fn get_invocation(&self, request: Request<v1::GetInvocationRequest>) -> Answer<v1::Invocation> {
        let answer_by = answer_by(&request, request.get_ref().wait, Duration::ZERO).map_err(from_problem)?;
        let (caller, request) = open(request)?;
        let id = invocation_id!(self, get_invocation_request, caller, &request.id)?;
        let record = self.0.find(&caller, &id).await.map_err(from_problem)?.record;
        let record = self.0.wait(record, None, answer_by).await;
        let arguments_json =
            if request.include_arguments { record.call.arguments.as_str().into() } else { String::new() };
        Ok(Response::new(v1::Invocation { arguments_json, ..invocation::of(record, false) }))
    }

    async fn list_invocations(
        &self,
        request: Request<v1::ListInvocationsRequest>,
    ) -> Answer<v1::ListInvocationsResponse> {
        let (caller, request) = open(request)?;
        answer(async {
            let filter = Filter {
                states: request
                    .states
                    .iter()
                    .map(|state| invocation::stored_state(*state))
                    .collect::<Result<_, _>>()?,
                skill: self.0.catalogue.known_if_given(&request.skill, &caller.reach).await?,
                caller: given(request.caller),
                since: wire::moment("since", request.since, Timestamp::MIN)?,
                until: wire::moment("until", request.until, Timestamp::MAX)?,
            };
            let size = wire::page_size(request.page_size, DEFAULT_LISTED);
            let mut calls =
                self.0.list_calls(&caller, &filter, wire::position(&request.page_token)?, size + 1).await?;
            let more = calls.drain(size.min(calls.len())..).count() > 0;
            Ok(v1::ListInvocationsResponse {
                next_page_token: calls
                    .last()
                    .filter(|_| more)
                    .map(|last| last.position.to_string())
                    .unwrap_or_default(),
                invocations: calls.into_iter().map(|call| invocation::outlined(call.summary)).collect(),
            })
        })
        .await
    }

    async fn read_output(&self, request: Request<v1::ReadOutputRequest>) -> Answer<v1::ReadOutputResponse> {
        let (caller, request) = open(request)?;
        let id = invocation_id!(self, read_output_request, caller, &request.id)?;
        let limit =
            if request.limit == 0 { DEFAULT_PAGE_BYTES } else { request.limit.clamp(4, MOST_PAGE_BYTES) };
        let page =
            self.0.read_output(&caller, &id, request.offset, limit.into()).await.map_err(from_problem)?;
        Ok(Response::new(v1::ReadOutputResponse {
            text: page.text,
            next_offset: page.next_offset,
            total_bytes: page.total_bytes,
        }))
    }

    async fn confirm(&self, request: Request<v1::ConfirmRequest>) -> Answer<v1::Invocation> {
        let answer_by = answer_by(&request, request.get_ref().wait, Duration::ZERO).map_err(from_problem)?;
        let (caller, request) = open(request)?;
        let id = invocation_id!(self, confirm_request, caller, &request.id)?;
        let record = self.0.confirm(&caller, &id).await.map_err(from_problem)?;
        let record = self.0.wait(record, None, answer_by).await;
        Ok(Response::new(invocation::of(record, false)))
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Answer<v1::Invocation> {
        let (caller, request) = open(request)?;
        let id = invocation_id!(self, cancel_request, caller, &request.id)?;
        Ok(Response::new(invocation::of(self.0.cancel(&caller, &id).await.map_err(from_problem)?, false)))
    }

    async fn decline(&self, request: Request<v1::DeclineRequest>) -> Answer<v1::Invocation> {
        let (caller, request) = open(request)?;
        answer(async {
            let id = InvocationId::parse(&request.invocation_id).ok_or_else(not_found)?;
            Ok(invocation::of(self.0.decline(&caller, &id).await?, false))
        })
        .await
    }

    async fn get_route(&self, request: Request<v1::GetRouteRequest>) -> Answer<v1::GetRouteResponse> {
        let (caller, request) = open(request)?;
        let (id, event) = self.0.decisions.find(&caller, &request.route_id).await.map_err(from_problem)?;
        let invocations =
            self.0.store.routes.links(id, &event.caller).await.map_err(|error| from_problem(error.into()))?;
        Ok(Response::new(v1::GetRouteResponse {
            query: event.query,
            session_id: event.session_id.unwrap_or_default(),
            domains: event.domains,
            routed_at: Some(wire::timestamp(event.at)),
            routing: Some(v1::RouteResponse {
                route_id: id.to_string(),
                ..routing::explanation(event.routing)
            }),
            invocation_ids: invocations.iter().map(ToString::to_string).collect(),
        }))
    }

    async fn learn_example(&self, request: Request<v1::LearnExampleRequest>) -> Answer<v1::LearnedExample> {
        let (router, (caller, request)) = (&self.0, open(request)?);
        let learn = async {
            router.learning.check_enabled()?;
            let skill = router.catalogue.known(&request.skill, &caller.reach).await?.name;
            let query = match request.request {
                Some(learn_example_request::Request::Query(query)) => query,
                Some(learn_example_request::Request::RouteId(id)) => {
                    router.decisions.find(&caller, &id).await?.1.query
                }
                None => return Err(invalid("No request is named.", "Set `route_id` or `query`.")),
            };
            let example = router.learning.learn(&caller.name, &skill, &query).await?;
            router.index.embed_changes().await;
            Ok((skill, example))
        };
        Ok(Response::new(routing::example(learn.await.map_err(from_problem)?)))
    }

    async fn list_learned(
        &self,
        request: Request<v1::ListLearnedRequest>,
    ) -> Answer<v1::ListLearnedResponse> {
        let (caller, request) = open(request)?;
        let only =
            self.0.catalogue.known_if_given(&request.skill, &caller.reach).await.map_err(from_problem)?;
        let listed = self
            .0
            .learning
            .list(&caller.name, only.as_ref().map(|skill| &skill.name), &request.page_token)
            .await;
        let (examples, more) = listed.map_err(|error| from_problem(error.into()))?;
        Ok(Response::new(v1::ListLearnedResponse {
            next_page_token: examples
                .last()
                .filter(|_| more)
                .map(|(skill, _)| skill.to_string())
                .unwrap_or_default(),
            examples: examples.into_iter().map(routing::example).collect(),
        }))
    }

    async fn forget_example(&self, request: Request<v1::ForgetExampleRequest>) -> Answer<v1::LearnedExample> {
        let (caller, request) = open(request)?;
        let forgotten =
            self.0.learning.forget(&caller.name, &request.example_id).await.map_err(from_problem)?;
        self.0.index.embed_changes().await;
        Ok(Response::new(routing::example(forgotten)))
    }
}

fn call_request(
    caller: Arc<Caller>,
    request: v1::InvokeRequest,
    route_by: Option<Instant>,
    answer_by: Instant,
) -> Result<accept::Request, Problem> {
    let wanted = match request.target {
        Some(invoke_request::Target::Skill(skill)) => {
            let malformed =
                || invalid("`route_id` is not one that Route gave.", "Copy it whole, or leave it out.");
            let route_id = given(request.route_id).map(|id| RouteId::parse(&id).ok_or_else(malformed));
            Wanted::Skill(skill, route_id.transpose()?)
        }
        Some(invoke_request::Target::Query(text)) => {
            let limit = DEFAULT_CANDIDATES as usize;
            Wanted::Query(Query {
                text,
                domains: request.domains,
                context: request.context,
                limit,
                answer_by: route_by,
                ..Query::default()
            })
        }
        None => return Err(invalid("Nothing is named to run.", "Set `skill` or `query`.")),
    };
    Ok(accept::Request {
        caller,
        request_id: request.request_id,
        session_id: given(request.session_id),
        wanted,
        arguments: request.arguments_json,
        deadline: duration("deadline", request.deadline)?,
        answer_by,
    })
}
