//! The backend that is a router.

use std::time::Duration;

use async_trait::async_trait;
use skillet_client::Client;
use skillet_proto::v1::{
    self, Invocation, cancel_request, confirm_request, get_invocation_request, read_output_request,
};
use skillet_skill::{Code, Problem};

use crate::backend::{Backend, PAGE_BYTES, Requester};

#[async_trait]
impl Backend for Client {
    async fn admit(&self, requester: &Requester) -> Result<(), Problem> {
        let request = v1::ListSkillsRequest { page_size: 1, ..Default::default() };
        match client_for(self, requester).send_once(request).await.map_err(|status| self.problem(status)) {
            Err(problem) if problem.code == Code::UNAUTHENTICATED => Err(problem),
            _ => Ok(()),
        }
    }

    async fn names(&self, requester: &Requester) -> Result<Vec<String>, Problem> {
        let listed = client_for(self, requester).list_all(v1::ListSkillsRequest::default()).await?;
        Ok(listed.skills.into_iter().filter(|skill| !skill.disabled).map(|skill| skill.name).collect())
    }

    async fn describe(&self, requester: &Requester, skill: &str) -> Result<v1::Skill, Problem> {
        let session_id = requester.session_id.clone();
        let request = v1::DescribeRequest { skill: skill.into(), session_id, include_serving: false };
        Ok(client_for(self, requester).send(request).await?.skill.unwrap_or_default())
    }

    async fn read_resource(
        &self,
        requester: &Requester,
        request: v1::ReadResourceRequest,
    ) -> Result<v1::ReadResourceResponse, Problem> {
        client_for(self, requester).send(request).await
    }

    async fn route(
        &self,
        requester: &Requester,
        request: v1::RouteRequest,
    ) -> Result<v1::RouteResponse, Problem> {
        client_for(self, requester).send(request).await
    }

    async fn invoke(&self, requester: &Requester, request: v1::InvokeRequest) -> Result<Invocation, Problem> {
        client_for(self, requester).send(request).await
    }

    async fn get(&self, requester: &Requester, id: &str, wait: Duration) -> Result<Invocation, Problem> {
        let client = client_for(self, requester);
        let id = Some(get_invocation_request::Id::RequestId(id.into()));
        let request = v1::GetInvocationRequest { id, wait: None, include_arguments: false };
        let call = client.send(request.clone()).await?;
        // Waiting is pointless for a call that this very user must first confirm.
        if call.finished_at.is_some() || call.confirmation.as_ref().is_some_and(|it| it.by == "caller") {
            return Ok(call);
        }
        client.send(v1::GetInvocationRequest { wait: wait.try_into().ok(), ..request }).await
    }

    async fn confirm(&self, requester: &Requester, id: &str, wait: Duration) -> Result<Invocation, Problem> {
        let id = Some(confirm_request::Id::RequestId(id.into()));
        client_for(self, requester).send(v1::ConfirmRequest { id, wait: wait.try_into().ok() }).await
    }

    async fn cancel(&self, requester: &Requester, id: &str) -> Result<Invocation, Problem> {
        let id = Some(cancel_request::Id::RequestId(id.into()));
        client_for(self, requester).send(v1::CancelRequest { id }).await
    }

    async fn read_output(
        &self,
        requester: &Requester,
        id: &str,
        offset: u64,
    ) -> Result<v1::ReadOutputResponse, Problem> {
        let id = Some(read_output_request::Id::RequestId(id.into()));
        client_for(self, requester).send(v1::ReadOutputRequest { id, offset, limit: PAGE_BYTES }).await
    }
}

fn client_for(client: &Client, requester: &Requester) -> Client {
    let mut client = client.clone();
    if let Some(token) = &requester.token {
        client = client.with_token(token);
    }
    if let Some(traceparent) = &requester.traceparent {
        client = client.with_traceparent(traceparent);
    }
    client
}
