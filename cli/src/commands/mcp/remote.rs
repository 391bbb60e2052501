//! A router behind the MCP server.

use std::time::Duration;

use async_trait::async_trait;
use skillet_mcp::{Asker, Backend, PAGE_BYTES};
use skillet_proto::v1::{
    self, Invocation, cancel_request, confirm_request, get_invocation_request, read_output_request,
};
use skillet_router::grpc::wire::duration;
use skillet_skill::{Code, Problem};
use tonic::Request;

use crate::client::Client;

pub struct Remote(pub Client);

impl Remote {
    fn client(&self, asker: &Asker) -> Client {
        asker.token.as_deref().map_or_else(|| self.0.clone(), |token| self.0.with_token(token))
    }
}

/// Sends `$message` to a method of `$service`, through a short outage.
macro_rules! ask {
    ($remote:expr, $asker:expr, $service:ident.$method:ident($message:expr)) => {{
        let (client, message) = ($remote.client($asker), $message);
        let rpc = || {
            let (mut service, request) = (client.$service(), traced(message.clone(), $asker));
            async move { service.$method(request).await }
        };
        client.repeat(rpc).await
    }};
}

#[async_trait]
impl Backend for Remote {
    async fn admit(&self, asker: &Asker) -> Result<(), Problem> {
        let request = v1::ListSkillsRequest { page_size: 1, ..Default::default() };
        let refusal = self.client(asker).registry().list_skills(request).await.err();
        let refusal = refusal.map(|status| self.0.problem(status));
        refusal.filter(|problem| problem.code == Code::UNAUTHENTICATED).map_or(Ok(()), Err)
    }

    async fn names(&self, asker: &Asker) -> Result<Vec<String>, Problem> {
        let (mut names, mut page_token) = (Vec::new(), String::new());
        loop {
            let page = ask!(
                self,
                asker,
                registry.list_skills(v1::ListSkillsRequest { page_token, ..Default::default() })
            )?;
            names.extend(page.skills.into_iter().filter(|skill| !skill.disabled).map(|skill| skill.name));
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return Ok(names);
            }
        }
    }

    async fn describe(&self, asker: &Asker, skill: &str) -> Result<v1::Skill, Problem> {
        let request = v1::DescribeRequest {
            skill: skill.into(),
            session_id: asker.session_id.clone(),
            include_serving: false,
        };
        Ok(ask!(self, asker, skills.describe(request))?.skill.unwrap_or_default())
    }

    async fn read_resource(
        &self,
        asker: &Asker,
        request: v1::ReadResourceRequest,
    ) -> Result<v1::ReadResourceResponse, Problem> {
        ask!(self, asker, skills.read_resource(request))
    }

    async fn route(&self, asker: &Asker, request: v1::RouteRequest) -> Result<v1::RouteResponse, Problem> {
        ask!(self, asker, skills.route(request))
    }

    async fn invoke(&self, asker: &Asker, request: v1::InvokeRequest) -> Result<Invocation, Problem> {
        ask!(self, asker, skills.invoke(request))
    }

    async fn get(&self, asker: &Asker, id: &str, wait: Duration) -> Result<Invocation, Problem> {
        let id = Some(get_invocation_request::Id::RequestId(id.into()));
        let mut request = v1::GetInvocationRequest { id, wait: None, include_arguments: false };
        let call = ask!(self, asker, skills.get_invocation(request.clone()))?;
        if call.confirmation.as_ref().is_some_and(|asked| asked.by == "caller") || call.finished_at.is_some()
        {
            return Ok(call);
        }
        request.wait = duration(wait);
        ask!(self, asker, skills.get_invocation(request))
    }

    async fn confirm(&self, asker: &Asker, id: &str, wait: Duration) -> Result<Invocation, Problem> {
        let id = Some(confirm_request::Id::RequestId(id.into()));
        ask!(self, asker, skills.confirm(v1::ConfirmRequest { id, wait: duration(wait) }))
    }

    async fn cancel(&self, asker: &Asker, id: &str) -> Result<Invocation, Problem> {
        let id = Some(cancel_request::Id::RequestId(id.into()));
        ask!(self, asker, skills.cancel(v1::CancelRequest { id }))
    }

    async fn read_output(
        &self,
        asker: &Asker,
        id: &str,
        offset: u64,
    ) -> Result<v1::ReadOutputResponse, Problem> {
        let id = Some(read_output_request::Id::RequestId(id.into()));
        ask!(self, asker, skills.read_output(v1::ReadOutputRequest { id, offset, limit: PAGE_BYTES }))
    }
}

fn traced<T>(message: T, asker: &Asker) -> Request<T> {
    let mut request = Request::new(message);
    if let Some(parent) = asker.traceparent.as_ref().and_then(|parent| parent.parse().ok()) {
        request.metadata_mut().insert("traceparent", parent);
    }
    request
}
