//! Ties each request message to its gRPC method. A new unary method is one more line in the table below.

use skillet_proto::v1;
use skillet_skill::Problem;
use tonic::Status;

use crate::client::Client;

/// A request that is safe to send more than once. One that has a field `request_id` is that only if the field is set.
pub trait Rpc: Clone + Send + Sync {
    type Response: Send;

    /// Makes one attempt.
    fn send_with(self, client: &Client) -> impl Future<Output = Result<Self::Response, Status>> + Send;
}

impl Client {
    /// Sends the request, and sends it again for as long as a short outage lasts.
    pub async fn send<R: Rpc>(&self, request: R) -> Result<R::Response, Problem> {
        self.retry(|| request.clone().send_with(self)).await
    }

    /// Sends the request exactly once. [`problem_in`](crate::problem_in) tells a router's refusal from a lost answer.
    pub async fn send_once<R: Rpc>(&self, request: R) -> Result<R::Response, Status> {
        request.send_with(self).await
    }
}

macro_rules! unary {
    ($($service:ident.$method:ident($request:ident) -> $response:ident $(, $prepare:ident)?;)*) => {$(
        impl Rpc for v1::$request {
            type Response = v1::$response;

            async fn send_with(self, client: &Client) -> Result<Self::Response, Status> {
                let request = self;
                $(let request = client.$prepare(request);)?
                Ok(client.$service().$method(request).await?.into_inner())
            }
        }
    )*};
}

// `InjectFault` is left out, because each attempt would inject another fault.
unary! {
    skills.route(RouteRequest) -> RouteResponse, add_subject;
    skills.describe(DescribeRequest) -> DescribeResponse;
    skills.read_resource(ReadResourceRequest) -> ReadResourceResponse;
    skills.invoke(InvokeRequest) -> Invocation, add_subject;
    skills.get_invocation(GetInvocationRequest) -> Invocation, add_subject;
    skills.list_invocations(ListInvocationsRequest) -> ListInvocationsResponse, add_subject;
    skills.read_output(ReadOutputRequest) -> ReadOutputResponse, add_subject;
    skills.confirm(ConfirmRequest) -> Invocation, add_subject;
    skills.cancel(CancelRequest) -> Invocation, add_subject;
    skills.decline(DeclineRequest) -> Invocation, add_subject;
    skills.get_route(GetRouteRequest) -> GetRouteResponse, add_subject;
    skills.learn_example(LearnExampleRequest) -> LearnedExample, add_subject;
    skills.list_learned(ListLearnedRequest) -> ListLearnedResponse, add_subject;
    skills.forget_example(ForgetExampleRequest) -> LearnedExample, add_subject;
    registry.list_skills(ListSkillsRequest) -> ListSkillsResponse;
    registry.release(ReleaseRequest) -> ReleaseResponse;
    registry.history(HistoryRequest) -> HistoryResponse;
    registry.diff(DiffRequest) -> DiffResponse;
    registry.stats(StatsRequest) -> StatsResponse;
    registry.set_golden_set(SetGoldenSetRequest) -> SetGoldenSetResponse;
    registry.get_golden_set(GetGoldenSetRequest) -> GetGoldenSetResponse;
    tickets.list_tickets(ListTicketsRequest) -> ListTicketsResponse;
    tickets.get_ticket(GetTicketRequest) -> Ticket;
    tickets.resolve_ticket(ResolveTicketRequest) -> Ticket;
    tickets.resolve_tickets(ResolveTicketsRequest) -> ResolveTicketsResponse;
    once_keys.get_key(GetKeyRequest) -> Key;
    once_keys.release_key(ReleaseKeyRequest) -> Key;
    settings.list_settings(ListSettingsRequest) -> ListSettingsResponse;
    settings.set_setting(SetSettingRequest) -> SetSettingResponse;
    settings.list_setting_changes(ListSettingChangesRequest) -> ListSettingChangesResponse;
    fleet.list_pools(ListPoolsRequest) -> ListPoolsResponse;
    fleet.list_dead_letters(ListDeadLettersRequest) -> ListDeadLettersResponse;
    fleet.discard_dead_letters(DiscardDeadLettersRequest) -> DiscardDeadLettersResponse;
    faults.get_fault(GetFaultRequest) -> Fault;
    faults.list_faults(ListFaultsRequest) -> ListFaultsResponse;
    faults.end_fault(EndFaultRequest) -> Fault;
}
