//! Ties each request message to its gRPC method. A new unary method is one more line in the table below.

use skillet_proto::v1;
use skillet_skill::Problem;
use tonic::Status;

use crate::client::Client;

/// A request that is safe to send more than once. `Invoke` and `Release` are that only if they have a `request_id`.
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
    ($($service:ident.$method:ident($request:ident) -> $response:ident;)*) => {$(
        impl Rpc for v1::$request {
            type Response = v1::$response;

            async fn send_with(self, client: &Client) -> Result<Self::Response, Status> {
                Ok(client.$service().$method(self).await?.into_inner())
            }
        }
    )*};
}

// `InjectFault` is left out, because each attempt would inject another fault.
unary! {
    skills.route(RouteRequest) -> RouteResponse;
    skills.describe(DescribeRequest) -> DescribeResponse;
    skills.read_resource(ReadResourceRequest) -> ReadResourceResponse;
    skills.invoke(InvokeRequest) -> Invocation;
    skills.get_invocation(GetInvocationRequest) -> Invocation;
    skills.list_invocations(ListInvocationsRequest) -> ListInvocationsResponse;
    skills.read_output(ReadOutputRequest) -> ReadOutputResponse;
    skills.confirm(ConfirmRequest) -> Invocation;
    skills.cancel(CancelRequest) -> Invocation;
    skills.decline(DeclineRequest) -> Invocation;
    skills.get_route(GetRouteRequest) -> GetRouteResponse;
    skills.learn_example(LearnExampleRequest) -> LearnedExample;
    skills.list_learned(ListLearnedRequest) -> ListLearnedResponse;
    skills.forget_example(ForgetExampleRequest) -> LearnedExample;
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
    fleet.list_pools(ListPoolsRequest) -> ListPoolsResponse;
    fleet.list_dead_letters(ListDeadLettersRequest) -> ListDeadLettersResponse;
    fleet.discard_dead_letters(DiscardDeadLettersRequest) -> DiscardDeadLettersResponse;
    faults.get_fault(GetFaultRequest) -> Fault;
    faults.list_faults(ListFaultsRequest) -> ListFaultsResponse;
    faults.end_fault(EndFaultRequest) -> Fault;
}
