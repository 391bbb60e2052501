use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use skillet_engine::{InvocationId, Phase};
use skillet_proto::v1::{
    self, cancel_request, confirm_request, get_invocation_request, invoke_request, learn_example_request,
    read_output_request, skills_server::Skills,
};
use skillet_recall::Query;
use skillet_skill::{Code, Problem};
use skillet_store::{Asker, RouteId};
use tokio::time::Instant;
use tonic::{Request, Response};

use super::{
    Answer, invocation, routing,
    status::{answer, from_problem},
    timing::{answer_by, duration, last_moment},
    wire::{self, given},
};
use crate::{
    ANONYMOUS, Router,
    accept::{self, Refusal, Wanted, check_id},
    calls::not_found,
    listing::Filter,
    router::interrupted,
    router::invalid,
};

const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const DEFAULT_CANDIDATES: u32 = 5;
const MOST_CANDIDATES: u32 = 50;
const DEFAULT_LISTED: usize = 50;
const DEFAULT_PAGE_BYTES: u32 = 256 << 10;
const MOST_PAGE_BYTES: u32 = 1 << 20;

pub(super) struct Service(pub Arc<Router>);

/// Each request has a type of its own for the same pair of ids.
macro_rules! invocation_id {
    ($request:ident, $id:expr) => {
        match $id {
            Some($request::Id::InvocationId(id)) => InvocationId::parse(id).ok_or_else(not_found),
            Some($request::Id::RequestId(id)) => Ok(InvocationId::of(ANONYMOUS, id)),
            None => Err(invalid("No call is named.", "Set `invocation_id` or `request_id`.")),
        }
        .map_err(from_problem)
    };
}

#[tonic::async_trait]
impl Skills for Service {
    async fn route(&self, request: Request<v1::RouteRequest>) -> Answer<v1::RouteResponse> {
        let answer_by = last_moment(&request);
        let request = request.into_inner();
        check_id("session_id", &request.session_id).map_err(from_problem)?;
        let limit =
            if request.limit == 0 { DEFAULT_CANDIDATES } else { request.limit.min(MOST_CANDIDATES) } as usize;
        let asker = Asker { caller: ANONYMOUS.into(), session_id: given(request.session_id) };
        let query = Query {
            canaries: self.0.catalogue.canaries_for(&asker),
            text: request.query,
            domains: request.domains,
            context: request.context,
            limit,
            answer_by,
        };
        let (routed, filled) = self
            .0
            .chooser
            .route_and_extract(&query, request.extract_arguments)
            .await
            .map_err(from_problem)?;
        let route_id = self.0.decisions.record(asker, &query, &routed).to_string();
        Ok(Response::new(v1::RouteResponse {
            route_id,
            ..routing::response(routed, filled, request.include_skills)
        }))
    }

    async fn describe(&self, request: Request<v1::DescribeRequest>) -> Answer<v1::DescribeResponse> {
        let catalogue = &self.0.catalogue;
        let asker =
            Asker { caller: ANONYMOUS.into(), session_id: given(request.get_ref().session_id.clone()) };
        let stored = catalogue.resolve(&request.get_ref().skill, &asker).await.map_err(from_problem)?;
        let manifest = catalogue.manifest(&stored).await.map_err(|error| from_problem(error.into()))?;
        let (plan, _) = catalogue.plan(manifest.clone(), &asker).await.map_err(from_problem)?;
        let (effects, confirm) = (plan.effects().as_str().into(), plan.confirm().as_str().into());
        // A skill can be described during an outage, but not its workers.
        let workers = if request.get_ref().include_serving {
            self.0.store.roster.of_pool(&manifest.pool).await.ok()
        } else {
            None
        };
        Ok(Response::new(v1::DescribeResponse {
            skill: Some(v1::Skill { effects, confirm, ..wire::skill(&manifest) }),
            serving: workers.map(|workers| wire::serving(&plan, &workers)),
            versions: wire::versions(&catalogue.registry.history(&stored.pin.name)),
        }))
    }

    async fn invoke(&self, request: Request<v1::InvokeRequest>) -> Answer<v1::Invocation> {
        let answer_by = answer_by(&request, request.get_ref().wait, DEFAULT_WAIT);
        let route_by = last_moment(&request);
        let mut request = request.into_inner();
        let unnamed = request.request_id.is_empty();
        if unnamed {
            request.request_id = uuid::Uuid::new_v4().to_string();
        }
        let request_id = request.request_id.clone();
        let invoked = async {
            let (answer_by, request) = (answer_by?, call_request(request, route_by)?);
            let wakeups =
                self.0.store.ledger.listen(&InvocationId::of(&request.caller, &request.request_id)).await;
            // tonic drops this handler when the caller gives up, which must not part a record from its job.
            let router = self.0.clone();
            let accepted =
                tokio::spawn(async move { router.accept(request).await }).await.map_err(interrupted)??;
            let mut record = accepted.record;
            if record.phase != Phase::NeedsConfirmation {
                record =
                    self.0.wait(record, wakeups, answer_by.saturating_duration_since(Instant::now())).await;
            }
            Ok::<_, Refusal>(invocation::of(record, accepted.replayed))
        };
        let not_about_the_call =
            [Code::REQUEST_ID_CONFLICT, Code::OVERLOADED, Code::UNAVAILABLE, Code::DATA_UNREADABLE];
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
        let id = invocation_id!(get_invocation_request, &request.get_ref().id)?;
        let wakeups = self.0.store.ledger.listen(&id).await;
        let record = self.0.find(&id).await.map_err(from_problem)?.record;
        let record = self.0.wait(record, wakeups, answer_by.saturating_duration_since(Instant::now())).await;
        let arguments_json = if request.get_ref().include_arguments {
            record.call.arguments.as_str().into()
        } else {
            String::new()
        };
        Ok(Response::new(v1::Invocation { arguments_json, ..invocation::of(record, false) }))
    }

    async fn list_invocations(
        &self,
        request: Request<v1::ListInvocationsRequest>,
    ) -> Answer<v1::ListInvocationsResponse> {
        let request = request.into_inner();
        answer(async {
            let filter = Filter {
                states: request
                    .states
                    .iter()
                    .map(|state| invocation::stored_state(*state))
                    .collect::<Result<_, _>>()?,
                skill: if request.skill.is_empty() {
                    None
                } else {
                    Some(self.0.catalogue.known(&request.skill).await?)
                },
                caller: given(request.caller),
                since: wire::moment("since", request.since, Timestamp::MIN)?,
                until: wire::moment("until", request.until, Timestamp::MAX)?,
            };
            let size = wire::page_size(request.page_size, DEFAULT_LISTED);
            let mut calls =
                self.0.list_calls(&filter, wire::position(&request.page_token)?, size + 1).await?;
            let more = calls.drain(size.min(calls.len())..).count() > 0;
            Ok(v1::ListInvocationsResponse {
                next_page_token: calls
                    .last()
                    .filter(|_| more)
                    .map(|last| last.position.to_string())
                    .unwrap_or_default(),
                invocations: calls.into_iter().map(|call| invocation::outlined(call.outline)).collect(),
            })
        })
        .await
    }

    async fn read_output(&self, request: Request<v1::ReadOutputRequest>) -> Answer<v1::ReadOutputResponse> {
        let request = request.into_inner();
        let id = invocation_id!(read_output_request, &request.id)?;
        let limit =
            if request.limit == 0 { DEFAULT_PAGE_BYTES } else { request.limit.clamp(4, MOST_PAGE_BYTES) };
        let page = self.0.read_output(&id, request.offset, limit.into()).await.map_err(from_problem)?;
        Ok(Response::new(v1::ReadOutputResponse {
            text: page.text,
            next_offset: page.next_offset,
            total_bytes: page.total_bytes,
        }))
    }

    async fn confirm(&self, request: Request<v1::ConfirmRequest>) -> Answer<v1::Invocation> {
        let answer_by = answer_by(&request, request.get_ref().wait, Duration::ZERO).map_err(from_problem)?;
        let id = invocation_id!(confirm_request, &request.get_ref().id)?;
        let wakeups = self.0.store.ledger.listen(&id).await;
        let record = self.0.confirm(&id, ANONYMOUS).await.map_err(from_problem)?;
        let record = self.0.wait(record, wakeups, answer_by.saturating_duration_since(Instant::now())).await;
        Ok(Response::new(invocation::of(record, false)))
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Answer<v1::Invocation> {
        let id = invocation_id!(cancel_request, &request.get_ref().id)?;
        Ok(Response::new(invocation::of(self.0.cancel(&id).await.map_err(from_problem)?, false)))
    }

    async fn get_route(&self, request: Request<v1::GetRouteRequest>) -> Answer<v1::GetRouteResponse> {
        let (id, event) =
            self.0.decisions.find(ANONYMOUS, &request.get_ref().route_id).await.map_err(from_problem)?;
        let invocations =
            self.0.store.routes.links(id, ANONYMOUS).await.map_err(|error| from_problem(error.into()))?;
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
        let (router, request) = (&self.0, request.into_inner());
        let learn = async {
            router.learning.check_enabled()?;
            let skill = router.catalogue.known(&request.skill).await?.name;
            let query = match request.request {
                Some(learn_example_request::Request::Query(query)) => query,
                Some(learn_example_request::Request::RouteId(id)) => {
                    router.decisions.find(ANONYMOUS, &id).await?.1.query
                }
                None => return Err(invalid("No request is named.", "Set `route_id` or `query`.")),
            };
            let example = router.learning.learn(ANONYMOUS, &skill, &query).await?;
            router.index.embed_changes().await;
            Ok((skill, example))
        };
        Ok(Response::new(routing::example(learn.await.map_err(from_problem)?)))
    }

    async fn list_learned(
        &self,
        request: Request<v1::ListLearnedRequest>,
    ) -> Answer<v1::ListLearnedResponse> {
        let request = request.into_inner();
        let only = match given(request.skill) {
            Some(skill) => Some(self.0.catalogue.known(&skill).await.map_err(from_problem)?.name),
            None => None,
        };
        let listed = self.0.learning.list(ANONYMOUS, only.as_ref(), &request.page_token).await;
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
        let forgotten =
            self.0.learning.forget(ANONYMOUS, &request.get_ref().example_id).await.map_err(from_problem)?;
        self.0.index.embed_changes().await;
        Ok(Response::new(routing::example(forgotten)))
    }
}

fn call_request(request: v1::InvokeRequest, answer_by: Option<Instant>) -> Result<accept::Request, Problem> {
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
                answer_by,
                canaries: Vec::new(),
            })
        }
        None => return Err(invalid("Nothing is named to run.", "Set `skill` or `query`.")),
    };
    Ok(accept::Request {
        caller: ANONYMOUS.into(),
        request_id: request.request_id,
        session_id: given(request.session_id),
        wanted,
        arguments: request.arguments_json,
        deadline: duration("deadline", request.deadline)?,
    })
}
