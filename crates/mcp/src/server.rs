//! Lists the tools and answers their calls.

use std::{sync::Arc, time::Duration};

use axum::http::request::Parts;
use futures::{StreamExt, TryStreamExt, stream};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, Implementation, InputResponses, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::Value;
use skillet_proto::v1::{
    Invocation, InvokeRequest, ReadResourceRequest, RouteRequest, Skill, invoke_request::Target,
};
use skillet_skill::{Code, Problem, Retry, instructions::INSTRUCTIONS_FILE};
use tokio_util::sync::CancellationToken;
use wildmatch::WildMatch;

use crate::{
    backend::{Backend, PAGE_BYTES, Requester},
    consent::{self, Consent},
    results,
    schema::ToolSchema,
    tools::{self, FIND, GET, READ, RUN},
};

const CONCURRENT_DESCRIBES: usize = 16;
/// How long a client may cache the list of tools, and so how late it may see a release.
const TOOL_LIST_TTL_MS: u64 = 10_000;
const INSTRUCTIONS: &str = "Skillet holds many skills. Give find_skills the user's task, then call run_skill with the one that fits.";

#[derive(Clone)]
pub struct Server {
    pub(crate) backend: Arc<dyn Backend>,
    expose: Arc<[WildMatch]>,
    wait: Duration,
    /// The session of every request over stdio, where one process serves one conversation.
    session_id: String,
    /// The key that signs the ids of HTTP sessions.
    pub(crate) secret: String,
    pub(crate) stop: CancellationToken,
}

impl Server {
    /// Skills whose names match a glob in `expose` become tools. A tool waits for its result for at most `wait`.
    pub fn new(
        backend: Arc<dyn Backend>,
        expose: &[String],
        wait: Duration,
        stop: CancellationToken,
    ) -> Self {
        let expose = expose.iter().map(|pattern| WildMatch::new(pattern.trim())).collect();
        let [session_id, secret] = [(); 2].map(|()| uuid::Uuid::new_v4().to_string());
        Self { backend, expose, wait, session_id, secret, stop }
    }

    fn requester(&self, context: &RequestContext<RoleServer>) -> Requester {
        let requester = match context.extensions.get::<Parts>() {
            Some(request) => Requester::from_headers(&request.headers),
            None => Requester { session_id: self.session_id.clone(), ..Requester::default() },
        };
        Requester {
            traceparent: context.meta.get_traceparent().map(Into::into).or(requester.traceparent),
            ..requester
        }
    }

    fn exposes(&self, name: &str) -> bool {
        ![FIND, RUN, GET, READ].contains(&name) && self.expose.iter().any(|pattern| pattern.matches(name))
    }

    /// Returns the skill behind a tool, or `None` if this user has no such tool.
    async fn exposed(&self, requester: &Requester, name: &str) -> Result<Option<Skill>, Problem> {
        if !self.exposes(name) {
            return Ok(None);
        }
        match self.backend.describe(requester, name).await {
            Ok(skill) => Ok(Some(skill).filter(|skill| !skill.internal && skill.name == name)),
            Err(problem) if [Code::SKILL_NOT_FOUND, Code::SKILL_INTERNAL].contains(&problem.code) => Ok(None),
            Err(problem) => Err(problem),
        }
    }

    async fn tools(&self, requester: &Requester) -> Result<Vec<Tool>, Problem> {
        let mut names =
            if self.expose.is_empty() { Vec::new() } else { self.backend.names(requester).await? };
        names.sort();
        let described = stream::iter(names).map(|name| async move { self.exposed(requester, &name).await });
        let skills: Vec<Option<Skill>> = described.buffered(CONCURRENT_DESCRIBES).try_collect().await?;
        Ok(tools::built_in().into_iter().chain(skills.iter().flatten().map(tools::exposed)).collect())
    }

    /// Returns `None` if there is no such tool.
    async fn dispatch(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<CallToolResponse>, Problem> {
        let requester = &self.requester(context);
        let backend = &self.backend;
        let arguments = request.arguments.unwrap_or_default();
        let answers = request.input_responses;
        let is_repeat = request.request_state.is_some();
        let (run, exposed) = match request.name.as_ref() {
            FIND => {
                let tools::Find { query, limit } = tools::parse(FIND, arguments)?;
                let limit = limit.unwrap_or_default();
                let session_id = requester.session_id.clone();
                let request =
                    RouteRequest { query, limit, session_id, include_skills: true, ..Default::default() };
                return Ok(Some(results::found(&backend.route(requester, request).await?).into()));
            }
            READ => {
                let tools::Read { skill, file, offset } = tools::parse(READ, arguments)?;
                let path = file.unwrap_or(INSTRUCTIONS_FILE.into());
                let offset = offset.unwrap_or(0);
                let request = ReadResourceRequest {
                    skill,
                    session_id: requester.session_id.clone(),
                    path: path.clone(),
                    offset,
                    limit: PAGE_BYTES,
                };
                return Ok(Some(
                    results::file(&path, offset, &backend.read_resource(requester, request).await?)?.into(),
                ));
            }
            GET => {
                let tools::Get { request_id, offset } = tools::parse(GET, arguments)?;
                if let Some(offset) = offset {
                    return Ok(Some(
                        results::page(backend.read_output(requester, &request_id, offset).await?).into(),
                    ));
                }
                let call = backend.get(requester, &request_id, self.wait).await?;
                return self.respond(requester, call, answers, context).await.map(Some);
            }
            RUN => (tools::parse(RUN, arguments)?, None),
            name => {
                let Some(skill) = self.exposed(requester, name).await? else { return Ok(None) };
                (tools::as_run(&skill, arguments), Some(skill))
            }
        };
        let invoke = self.invoke_request(requester, run, exposed, request.request_state).await?;
        let cancelled = || Problem::new(Code::CANCELLED, "The request was cancelled.", "", Retry::SameId);
        if context.ct.is_cancelled() {
            return Err(cancelled());
        }
        let answer = async {
            let call = backend.invoke(requester, invoke.clone()).await?;
            let call = Invocation { replayed: call.replayed && !is_repeat, ..call };
            self.respond(requester, call, answers, context).await
        };
        match context.ct.run_until_cancelled(answer).await {
            Some(answer) => answer.map(Some),
            None => self.abandon(requester, invoke, context).await.and(Err(cancelled())),
        }
    }

    /// Responds with `call`. If the call needs the user's confirmation, this first asks for it.
    async fn respond(
        &self,
        requester: &Requester,
        call: Invocation,
        answers: Option<InputResponses>,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Problem> {
        let backend = &self.backend;
        let call = match consent::ask(&call, answers, context).await {
            Consent::Ask(question) => return Ok(question.into()),
            Consent::Given => Invocation {
                replayed: false,
                ..backend.confirm(requester, &call.request_id, self.wait).await?
            },
            Consent::Refused => {
                let mut call = backend.cancel(requester, &call.request_id).await?;
                // A call that was confirmed elsewhere meanwhile may have run, so its problem is left as it is.
                let never_ran = call.attempts == 0;
                if let Some(problem) = call.problem.as_mut().filter(|it| it.code == "CANCELLED" && never_ran)
                {
                    (problem.message, problem.fix) =
                        ("The user declined it.".into(), "Do not call it again unless they ask.".into());
                }
                call
            }
            Consent::Unanswered => call,
        };
        Ok(results::call(&call).into())
    }

    /// `asked_about` is the call's `request_id`, when a client repeats its request with the user's answer. The id needs
    /// no signature, because the backend accepts it only from the same caller and with the same arguments.
    async fn invoke_request(
        &self,
        requester: &Requester,
        run: tools::Run,
        exposed: Option<Skill>,
        asked_about: Option<String>,
    ) -> Result<InvokeRequest, Problem> {
        let request_id = match run.request_id.filter(|id| !id.is_empty()).or(asked_about) {
            Some(id) => id,
            None => {
                let (key, skill) = match exposed {
                    Some(skill) => (ToolSchema::of(&skill.input_schema_json).id_key(), skill),
                    None => ("request_id".into(), self.backend.describe(requester, &run.skill).await?),
                };
                if tools::has_effects(&skill) {
                    return Err(tools::needs_an_id(&skill, &key));
                }
                uuid::Uuid::new_v4().to_string()
            }
        };
        let arguments_json = match run.arguments {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        };
        Ok(InvokeRequest {
            target: Some(Target::Skill(run.skill)),
            arguments_json,
            request_id,
            session_id: requester.session_id.clone(),
            wait: self.wait.try_into().ok(),
            ..Default::default()
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("skillet", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (tools, ttl_ms) = match self.tools(&self.requester(&context)).await {
            Ok(tools) => (tools, TOOL_LIST_TTL_MS),
            // A host drops a server whose first listing fails. The built-in tools reach every skill once the router is up.
            Err(problem) if problem.code == Code::UNAVAILABLE => {
                tracing::warn!("the exposed skills are left out of this list of tools: {}", problem.message);
                (tools::built_in(), 0)
            }
            Err(problem) => return Err(ErrorData::internal_error(problem.to_string(), None)),
        };
        Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(ttl_ms).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = skillet_skill::text::clip(&request.name, 80).into_owned();
        let unknown =
            || ErrorData::invalid_params(format!("There is no tool `{name}`. Use {FIND} and {RUN}."), None);
        let answer = self.dispatch(request, &context).await;
        answer.unwrap_or_else(|problem| Some(results::refused(&problem).into())).ok_or_else(unknown)
    }
}
