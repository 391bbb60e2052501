//! The `Skills` service.

use skillet_engine::InvocationId;
use skillet_proto::v1::{self, learn_example_request, skills_server::Skills};
use tonic::{Request, Response};

use super::{
    deadline::last_moment,
    guard::{open, open_for_subject},
    status::{Reply, from_problem, from_refusal, reply},
};
use crate::{
    access::Operation,
    api::{
        messages::{
            invocation, routing,
            wire::{self, given},
        },
        skills::{SkillsApi, decision},
    },
    calls::call_not_found,
    problems::invalid,
    routing::ExampleSource,
};

#[tonic::async_trait]
impl Skills for SkillsApi {
    async fn invoke(&self, request: Request<v1::InvokeRequest>) -> Reply<v1::Invocation> {
        let reply_by = last_moment(&request);
        let (caller, request) = open(request)?;
        reply(self.invoke(caller, request, reply_by).await)
    }

    async fn get_invocation(&self, request: Request<v1::GetInvocationRequest>) -> Reply<v1::Invocation> {
        let reply_by = last_moment(&request);
        let (caller, request) = open(request)?;
        reply(self.get_invocation(caller, request, reply_by).await)
    }

    async fn read_output(&self, request: Request<v1::ReadOutputRequest>) -> Reply<v1::ReadOutputResponse> {
        let (caller, request) = open(request)?;
        reply(self.read_output(caller, request).await)
    }

    async fn confirm(&self, request: Request<v1::ConfirmRequest>) -> Reply<v1::Invocation> {
        let reply_by = last_moment(&request);
        let (caller, request) = open(request)?;
        reply(self.confirm(caller, request, reply_by).await)
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Reply<v1::Invocation> {
        let (caller, request) = open(request)?;
        reply(self.cancel(caller, request).await)
    }

    async fn decline(&self, request: Request<v1::DeclineRequest>) -> Reply<v1::Invocation> {
        let (caller, request) = open_for_subject(request)?;
        let id = InvocationId::parse(&request.invocation_id).ok_or_else(|| from_problem(call_not_found()))?;
        let decision = decision(request.number, request.reason);
        reply(self.router.calls.decline(&caller, &id, decision).await.map(invocation::of))
    }

    async fn route(&self, request: Request<v1::RouteRequest>) -> Reply<v1::RouteResponse> {
        let reply_by = last_moment(&request);
        let (caller, request) = open(request)?;
        reply(self.route(caller, request, reply_by).await)
    }

    async fn describe(&self, request: Request<v1::DescribeRequest>) -> Reply<v1::DescribeResponse> {
        let (caller, request) = open(request)?;
        reply(self.describe(&caller, request).await)
    }

    async fn read_resource(
        &self,
        request: Request<v1::ReadResourceRequest>,
    ) -> Reply<v1::ReadResourceResponse> {
        let (caller, request) = open(request)?;
        reply(self.read_resource(&caller, request).await)
    }

    async fn list_invocations(
        &self,
        request: Request<v1::ListInvocationsRequest>,
    ) -> Reply<v1::ListInvocationsResponse> {
        let (caller, request) = open(request)?;
        reply(self.list_invocations(caller, request).await)
    }

    async fn get_route(&self, request: Request<v1::GetRouteRequest>) -> Reply<v1::GetRouteResponse> {
        let (caller, v1::GetRouteRequest { route_id, explain, expect, .. }) = open_for_subject(request)?;
        let decision = self.router.routing.decisions.get(&caller, &route_id).await.map_err(from_problem)?;
        let event = decision.event;
        let advise = async |expect: Option<String>| {
            Operation::named("skillet.v1.Skills/Route")
                .admit(&caller)
                .map_err(|it| from_refusal(it.into()))?;
            self.router.routing.advise(&caller, &event, expect).await.map_err(from_problem)
        };
        let advice = match given(expect) {
            Some(expect) => Some(advise(Some(expect)).await?),
            // A decision stays readable when its caller is at the rate limit, or its domain is gone.
            None if explain => advise(None).await.ok(),
            None => None,
        };
        let route_id = decision.id.to_string();
        Ok(Response::new(v1::GetRouteResponse {
            query: event.query,
            context: event.context,
            advice: advice.map(routing::advice),
            subject: event.subject.unwrap_or_default(),
            session_id: event.session_id.unwrap_or_default(),
            domains: event.domains,
            routed_at: Some(wire::timestamp(event.at)),
            routing: Some(v1::RouteResponse { route_id, ..routing::explanation(event.routing) }),
            invocation_ids: decision.invocations.iter().map(ToString::to_string).collect(),
        }))
    }

    async fn learn_example(&self, request: Request<v1::LearnExampleRequest>) -> Reply<v1::LearnedExample> {
        let (caller, request) = open_for_subject(request)?;
        let source = match request.request {
            Some(learn_example_request::Request::Query(query)) => ExampleSource::Query(query),
            Some(learn_example_request::Request::RouteId(id)) => ExampleSource::Decision(id),
            None => return reply(Err(invalid("No request is named.", "Set `route_id` or `query`."))),
        };
        reply(self.router.routing.learn(&caller, &request.skill, source).await.map(routing::example))
    }

    async fn list_learned(&self, request: Request<v1::ListLearnedRequest>) -> Reply<v1::ListLearnedResponse> {
        let (caller, v1::ListLearnedRequest { skill, page_token, .. }) = open_for_subject(request)?;
        let page = self.router.routing.list_learned(&caller, &skill, &page_token).await;
        reply(page.map(|page| v1::ListLearnedResponse {
            examples: page.items.into_iter().map(routing::example).collect(),
            next_page_token: page.next_token,
        }))
    }

    async fn forget_example(&self, request: Request<v1::ForgetExampleRequest>) -> Reply<v1::LearnedExample> {
        let (caller, request) = open_for_subject(request)?;
        reply(self.router.routing.forget(&caller, &request.example_id).await.map(routing::example))
    }
}
