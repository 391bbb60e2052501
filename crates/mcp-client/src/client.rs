//! Calls a tool for a step, and lists a server's tools for an import.

use std::{collections::BTreeMap, sync::Arc};

use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest};
use serde_json::{Map, Value};
use skillet_egress::{Connector, RunContext, Terms, offload};
use skillet_skill::{Digest, Effects, Failure, Name, manifest::McpStep};
use tracing::Span;

use crate::{
    connection::Deadline,
    exchange::Unanswered,
    pool::Pool,
    reply,
    server::Server,
    session::{START_TIMEOUT, Session},
    tools,
};

/// The key in `_meta` that holds the idempotency key of a call with effects.
const IDEMPOTENCY_KEY: &str = "skillet/idempotencyKey";

/// A process's servers, and its sessions with them. No server starts before a call needs it.
pub struct Client {
    servers: BTreeMap<Name, Arc<Server>>,
    connector: Connector,
    sessions: Pool<Session>,
}

pub struct Call<'a> {
    pub step: &'a McpStep,
    pub arguments: &'a Map<String, Value>,
    pub caller: &'a str,
    /// An end user's bearer token. The call then has a session of its own, which ends with it.
    pub token: Option<&'a str>,
    pub run: &'a RunContext<'a>,
}

impl Client {
    pub fn new(servers: Vec<Server>, connector: Connector) -> Self {
        let servers = servers.into_iter().map(|server| (server.name.clone(), server.into())).collect();
        Self { servers, connector, sessions: Pool::new() }
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.servers.keys()
    }

    /// Returns the tool's output as JSON, or `None` if there is no such server. The tool is called at most once.
    pub async fn call(&self, call: &Call<'_>) -> Option<Result<Vec<u8>, Failure>> {
        let server = self.servers.get(&call.step.server)?;
        let deadline = Deadline::after(call.run.limits.timeout);
        Some(match call.token {
            Some(token) => self.call_as_user(server, token, call, deadline).await,
            None => self.call_in_pool(server, call, deadline).await,
        })
    }

    /// Returns each tool's definition, redacted, with the digest that a step's `definition` must have.
    pub async fn list_tools(server: Server, connector: Connector) -> Result<Vec<(Value, Digest)>, Failure> {
        let session = Session::start(server.into(), connector, false);
        let deadline = Deadline::after(START_TIMEOUT);
        let listed = tools::list(session.connection(deadline).await?, deadline, Some).await;
        let redacted = |tool: Value| {
            let text = session.server.redactor.output(tool.to_string().into_bytes());
            (serde_json::from_slice(&text).unwrap_or_default(), tools::digest(&tool))
        };
        Ok(listed.map_err(Unanswered::into_failure)?.into_iter().map(redacted).collect())
    }

    async fn call_in_pool(
        &self,
        server: &Arc<Server>,
        call: &Call<'_>,
        deadline: Deadline,
    ) -> Result<Vec<u8>, Failure> {
        let start = || Session::start(server.clone(), self.connector.clone(), true);
        let key = || (call.caller.into(), call.run.subject.map(Into::into), server.name.clone());
        let checkout = || self.sessions.checkout(key(), start);
        let session = checkout();
        let is_reused = session.has_started();
        let mut ended = call.make(&session, deadline).await;
        drop(session);
        if is_reused && matches!(ended, Err(Unanswered::Stale(_))) {
            ended = call.make(&checkout(), deadline).await;
        }
        ended.map_err(Unanswered::into_failure)
    }

    async fn call_as_user(
        &self,
        server: &Server,
        token: &str,
        call: &Call<'_>,
        deadline: Deadline,
    ) -> Result<Vec<u8>, Failure> {
        let session = Session::start(server.with_token(token)?.into(), self.connector.clone(), false);
        let ended = call.make(&session, deadline).await;
        let _ = tokio::time::timeout_at(deadline.at, session.close()).await;
        ended.map_err(Unanswered::into_failure)
    }
}

impl Call<'_> {
    async fn make(&self, session: &Session, deadline: Deadline) -> Result<Vec<u8>, Unanswered> {
        let Self { step, run, .. } = self;
        let connection = session.connection(deadline).await?;
        session.tools.check(connection, step, run.effects, deadline).await?;
        if !connection.is_usable() {
            return Err(Unanswered::Stale(
                session.server.unavailable("stopped answering before the call was sent"),
            ));
        }

        let key = (run.effects != Effects::None).then(|| run.idempotency_key.to_owned());
        let trace = skillet_telemetry::carrier(&Span::current());
        let meta = trace.into_iter().chain(key.clone().map(|key| (IDEMPOTENCY_KEY.into(), key)));
        let mut params = CallToolRequestParams::new(step.tool.clone()).with_arguments(self.arguments.clone());
        params.meta = Some(Map::from_iter(meta.map(|(name, value)| (name, value.into()))).into());
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let response = connection.request(request, key, Terms::of(run), deadline).await?;
        // Over HTTP, `egress` has dropped the reply already. A server on standard input and output is not behind it.
        if run.outage.as_ref().is_some_and(|outage| outage.drops_reply(run.effects != Effects::None)) {
            let lost = session.server.unavailable("closed the connection before it had answered");
            return Err(lost.doubted(true).into());
        }

        let (server, tool, effects) = (session.server.clone(), step.tool.clone(), run.effects);
        Ok(offload(response.len(), move || reply::read(&server, &tool, effects, &response)).await?)
    }
}
