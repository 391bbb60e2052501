//! The `Skills` service. The methods that find and describe skills are in `discovery`.

use std::sync::Arc;

use skillet_engine::InvocationId;
use skillet_proto::v1::{
    self, cancel_request, confirm_request, get_invocation_request, read_output_request, skills_server::Skills,
};
use tonic::Request;

use super::{
    discovery,
    guard::open,
    invocation, invoke,
    status::{Reply, answer},
    timing::{last_moment, wait},
};
use crate::{Router, access::Authenticator, calls::call_not_found, problems::invalid};

pub(super) struct Service {
    pub router: Arc<Router>,
    pub authenticator: Arc<Authenticator>,
}

/// The call that a request names. Each request has a type of its own for the same pair of ids.
macro_rules! call_id {
    ($service:expr, $request:ident, $caller:expr, $id:expr) => {
        match $id {
            Some($request::Id::InvocationId(id)) => InvocationId::parse(id).ok_or_else(call_not_found),
            Some($request::Id::RequestId(id)) => {
                $service.router.calls.own_call(&$service.authenticator.access, $caller, id).await
            }
            None => Err(invalid("No call is named.", "Set `invocation_id` or `request_id`.")),
        }
    };
}

#[tonic::async_trait]
impl Skills for Service {
    async fn invoke(&self, request: Request<v1::InvokeRequest>) -> Reply<v1::Invocation> {
        let reply_by = last_moment(&request);
        let (caller, request) = open(request)?;
        answer(invoke::invoke(&self.router.calls, caller, request, reply_by)).await
    }

    async fn get_invocation(&self, request: Request<v1::GetInvocationRequest>) -> Reply<v1::Invocation> {
        let wait = wait(&request, request.get_ref().wait)?;
        let (caller, request) = open(request)?;
        answer(async {
            let id = call_id!(self, get_invocation_request, &caller, &request.id)?;
            let record = self.router.calls.get(&caller, &id, wait).await?;
            let arguments = if request.include_arguments { record.call.arguments.as_str() } else { "" };
            Ok(v1::Invocation { arguments_json: arguments.into(), ..invocation::of(record) })
        })
        .await
    }

    async fn read_output(&self, request: Request<v1::ReadOutputRequest>) -> Reply<v1::ReadOutputResponse> {
        let (caller, request) = open(request)?;
        answer(async {
            let id = call_id!(self, read_output_request, &caller, &request.id)?;
            self.router
                .calls
                .read_output(&caller, &id, request.offset, request.limit)
                .await
                .map(invocation::page)
        })
        .await
    }

    async fn confirm(&self, request: Request<v1::ConfirmRequest>) -> Reply<v1::Invocation> {
        let wait = wait(&request, request.get_ref().wait)?;
        let (caller, request) = open(request)?;
        answer(async {
            let id = call_id!(self, confirm_request, &caller, &request.id)?;
            self.router.calls.confirm(&caller, &id, wait).await.map(invocation::of)
        })
        .await
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Reply<v1::Invocation> {
        let (caller, request) = open(request)?;
        answer(async {
            let id = call_id!(self, cancel_request, &caller, &request.id)?;
            self.router.calls.cancel(&caller, &id).await.map(invocation::of)
        })
        .await
    }

    async fn decline(&self, request: Request<v1::DeclineRequest>) -> Reply<v1::Invocation> {
        let (caller, request) = open(request)?;
        answer(async {
            let id = InvocationId::parse(&request.invocation_id).ok_or_else(call_not_found)?;
            self.router.calls.decline(&caller, &id).await.map(invocation::of)
        })
        .await
    }

    async fn route(&self, request: Request<v1::RouteRequest>) -> Reply<v1::RouteResponse> {
        discovery::route(&self.router, request).await
    }

    async fn describe(&self, request: Request<v1::DescribeRequest>) -> Reply<v1::DescribeResponse> {
        discovery::describe(&self.router, request).await
    }

    async fn read_resource(
        &self,
        request: Request<v1::ReadResourceRequest>,
    ) -> Reply<v1::ReadResourceResponse> {
        discovery::read_resource(&self.router, request).await
    }

    async fn list_invocations(
        &self,
        request: Request<v1::ListInvocationsRequest>,
    ) -> Reply<v1::ListInvocationsResponse> {
        discovery::list_invocations(&self.router, request).await
    }

    async fn get_route(&self, request: Request<v1::GetRouteRequest>) -> Reply<v1::GetRouteResponse> {
        discovery::get_route(&self.router, request).await
    }

    async fn learn_example(&self, request: Request<v1::LearnExampleRequest>) -> Reply<v1::LearnedExample> {
        discovery::learn_example(&self.router, request).await
    }

    async fn list_learned(&self, request: Request<v1::ListLearnedRequest>) -> Reply<v1::ListLearnedResponse> {
        discovery::list_learned(&self.router, request).await
    }

    async fn forget_example(&self, request: Request<v1::ForgetExampleRequest>) -> Reply<v1::LearnedExample> {
        discovery::forget_example(&self.router, request).await
    }
}
