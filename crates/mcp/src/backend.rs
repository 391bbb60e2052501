//! What the MCP server needs from wherever the skills are, and how a router provides it.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use skillet_client::{Client, FileSource, FileUpload};
use skillet_proto::v1::{
    self, Invocation, InvokeRequest, ReadOutputResponse, ReadResourceRequest, ReadResourceResponse,
    RouteRequest, RouteResponse, Skill, cancel_request, confirm_request, get_invocation_request,
    read_output_request,
};
use skillet_skill::{Code, Problem};

/// The limit on an output, a file or a list of skills in one result. Claude Code refuses a result of over 25,000 tokens.
pub const PAGE_BYTES: u32 = 20 << 10;

/// Who sent one request.
#[derive(Clone, Copy, Default)]
pub struct Sender<'a> {
    /// Over HTTP, the request's own token, which is empty if it has none.
    pub token: Option<&'a str>,
    pub subject: Option<&'a str>,
    pub traceparent: Option<&'a str>,
}

/// A router, or a folder of skills that run in this process. Each `id` is a `request_id`.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Returns the backend for one request.
    fn acting_for(&self, sender: Sender) -> Result<Arc<dyn Backend>, Problem>;
    /// Fails only if authentication fails. An outage passes, so that the request itself reports it to the model.
    async fn admit(&self) -> Result<(), Problem>;
    /// Returns the names of the skills that can be called.
    async fn names(&self) -> Result<Vec<String>, Problem>;
    async fn describe(&self, skill: &str, session_id: &str) -> Result<Skill, Problem>;
    async fn read_resource(&self, request: ReadResourceRequest) -> Result<ReadResourceResponse, Problem>;
    async fn route(&self, request: RouteRequest) -> Result<RouteResponse, Problem>;
    async fn invoke(&self, request: InvokeRequest) -> Result<Invocation, Problem>;
    async fn get(&self, id: &str, wait: Duration) -> Result<Invocation, Problem>;
    /// Answers the request for confirmation that has this number.
    async fn confirm(&self, id: &str, number: u32, wait: Duration) -> Result<Invocation, Problem>;
    async fn cancel(&self, id: &str) -> Result<Invocation, Problem>;
    async fn read_output(&self, id: &str, offset: u64) -> Result<ReadOutputResponse, Problem>;
    async fn select_output(&self, id: &str, path: &str, offset: u64) -> Result<ReadOutputResponse, Problem>;
    async fn upload(&self, name: String, content: Bytes) -> Result<v1::File, Problem>;
    async fn download(
        &self,
        file_id: &str,
    ) -> Result<(v1::File, BoxStream<'static, Result<Bytes, Problem>>), Problem>;
}

#[async_trait]
impl Backend for Client {
    fn acting_for(
        &self,
        Sender { token, subject, traceparent }: Sender,
    ) -> Result<Arc<dyn Backend>, Problem> {
        let client = token.into_iter().fold(self.clone(), Client::with_token);
        let client = subject.into_iter().fold(client, Client::with_subject);
        Ok(Arc::new(traceparent.into_iter().fold(client, Client::with_traceparent)))
    }

    async fn admit(&self) -> Result<(), Problem> {
        let request = v1::ListSkillsRequest { page_size: 1, ..Default::default() };
        match self.send_once(request).await.map_err(|status| self.problem(status)) {
            Err(problem) if problem.code == Code::UNAUTHENTICATED => Err(problem),
            _ => Ok(()),
        }
    }

    async fn names(&self) -> Result<Vec<String>, Problem> {
        let listed = self.list_all(v1::ListSkillsRequest::default()).await?;
        Ok(listed.skills.into_iter().filter(|skill| !skill.disabled).map(|skill| skill.name).collect())
    }

    async fn describe(&self, skill: &str, session_id: &str) -> Result<Skill, Problem> {
        let session_id = session_id.into();
        let request = v1::DescribeRequest { skill: skill.into(), session_id, include_serving: false };
        Ok(self.send(request).await?.skill.unwrap_or_default())
    }

    async fn read_resource(&self, request: ReadResourceRequest) -> Result<ReadResourceResponse, Problem> {
        self.send(request).await
    }

    async fn route(&self, request: RouteRequest) -> Result<RouteResponse, Problem> {
        self.send(request).await
    }

    async fn invoke(&self, request: InvokeRequest) -> Result<Invocation, Problem> {
        self.send(request).await
    }

    async fn get(&self, id: &str, wait: Duration) -> Result<Invocation, Problem> {
        let id = Some(get_invocation_request::Id::RequestId(id.into()));
        let request = v1::GetInvocationRequest { id, ..Default::default() };
        let call = self.send(request.clone()).await?;
        // Waiting is pointless for a call that this very user must first confirm.
        if call.finished_at.is_some() || call.confirmation.as_ref().is_some_and(|it| it.by == "caller") {
            return Ok(call);
        }
        self.send(v1::GetInvocationRequest { wait: wait.try_into().ok(), ..request }).await
    }

    async fn confirm(&self, id: &str, number: u32, wait: Duration) -> Result<Invocation, Problem> {
        let id = Some(confirm_request::Id::RequestId(id.into()));
        self.send(v1::ConfirmRequest { id, number, wait: wait.try_into().ok(), ..Default::default() }).await
    }

    async fn cancel(&self, id: &str) -> Result<Invocation, Problem> {
        let id = Some(cancel_request::Id::RequestId(id.into()));
        self.send(v1::CancelRequest { id, ..Default::default() }).await
    }

    async fn read_output(&self, id: &str, offset: u64) -> Result<ReadOutputResponse, Problem> {
        let id = Some(read_output_request::Id::RequestId(id.into()));
        self.send(v1::ReadOutputRequest { id, offset, limit: PAGE_BYTES, ..Default::default() }).await
    }

    async fn select_output(&self, id: &str, path: &str, offset: u64) -> Result<ReadOutputResponse, Problem> {
        Client::select_output(self, read_output_request::Id::RequestId(id.into()), path, offset, PAGE_BYTES)
            .await
    }

    async fn upload(&self, name: String, content: Bytes) -> Result<v1::File, Problem> {
        self.send(FileUpload { name, media_type: String::new(), content: FileSource::Bytes(content) }).await
    }

    async fn download(
        &self,
        file_id: &str,
    ) -> Result<(v1::File, BoxStream<'static, Result<Bytes, Problem>>), Problem> {
        let (file, content) =
            self.send(v1::DownloadRequest { id: file_id.into(), ..Default::default() }).await?;
        let client = self.clone();
        Ok((file, content.map_err(move |status| client.problem(status)).boxed()))
    }
}
