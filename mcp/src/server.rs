//! Lists the tools and answers their calls.

use std::{sync::Arc, time::Duration};

use axum::http::request::Parts;
use futures::{StreamExt, TryStreamExt, stream};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::Value;
use skillet_proto::v1::{
    Invocation, InvokeRequest, ReadResourceRequest, RouteRequest, Skill, invoke_request::Target,
};
use skillet_skill::{Code, Problem, instructions::INSTRUCTIONS_FILE};
use wildmatch::WildMatch;

use crate::{
    Asker, Backend, PAGE_BYTES,
    consent::{self, Consent},
    results,
    tools::{self, FIND, GET, READ, RUN},
    transport,
};

const DESCRIBED_AT_ONCE: usize = 16;
/// A release is seen no later than this.
const LIST_LASTS_MS: u64 = 10_000;
const INSTRUCTIONS: &str = "Skillet holds many skills. Give find_skills the user's task, then call run_skill with the one that fits.";

#[derive(Clone)]
pub struct Server {
    pub(crate) backend: Arc<dyn Backend>,
    expose: Arc<[WildMatch]>,
    wait: Duration,
    /// Over stdio, a process is one conversation.
    session_id: String,
    pub(crate) secret: String,
}

impl Server {
    /// Skills whose names fit a pattern of `expose` become tools. A tool waits for its result for `wait`.
    pub fn new(backend: Arc<dyn Backend>, expose: &[String], wait: Duration) -> Self {
        let expose = expose.iter().map(|pattern| WildMatch::new(pattern.trim())).collect();
        let [session_id, secret] = [(); 2].map(|()| uuid::Uuid::new_v4().to_string());
        Self { backend, expose, wait, session_id, secret }
    }

    fn asker(&self, context: &RequestContext<RoleServer>) -> Asker {
        let asker = match context.extensions.get::<Parts>() {
            Some(request) => transport::asker(&request.headers),
            None => Asker { session_id: self.session_id.clone(), ..Asker::default() },
        };
        Asker { traceparent: context.meta.get_traceparent().map(Into::into).or(asker.traceparent), ..asker }
    }

    fn exposes(&self, name: &str) -> bool {
        ![FIND, RUN, GET, READ].contains(&name) && self.expose.iter().any(|pattern| pattern.matches(name))
    }

    /// `None` if there is no such tool for this asker.
    async fn exposed(&self, asker: &Asker, name: &str) -> Result<Option<Skill>, Problem> {
        if !self.exposes(name) {
            return Ok(None);
        }
        match self.backend.describe(asker, name).await {
            Ok(skill) => Ok(Some(skill).filter(|skill| !skill.internal && skill.name == name)),
            Err(problem) if [Code::SKILL_NOT_FOUND, Code::SKILL_INTERNAL].contains(&problem.code) => Ok(None),
            Err(problem) => Err(problem),
        }
    }

    async fn tools(&self, asker: &Asker) -> Result<Vec<Tool>, Problem> {
        let mut names = if self.expose.is_empty() { Vec::new() } else { self.backend.names(asker).await? };
        names.sort();
        let described = stream::iter(names).map(|name| async move { self.exposed(asker, &name).await });
        let skills: Vec<Option<Skill>> = described.buffered(DESCRIBED_AT_ONCE).try_collect().await?;
        Ok(tools::standing().into_iter().chain(skills.iter().flatten().map(tools::exposed)).collect())
    }

    /// `None` if there is no such tool.
    async fn answer(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<CallToolResponse>, Problem> {
        let (asker, backend) = (&self.asker(context), &self.backend);
        let arguments = request.arguments.unwrap_or_default();
        let call = match request.name.as_ref() {
            FIND => {
                let tools::Find { query, limit } = tools::read(FIND, arguments)?;
                let (limit, session_id) = (limit.unwrap_or_default(), asker.session_id.clone());
                let request =
                    RouteRequest { query, limit, session_id, include_skills: true, ..Default::default() };
                return Ok(Some(results::found(&backend.route(asker, request).await?).into()));
            }
            READ => {
                let tools::Read { skill, file, offset } = tools::read(READ, arguments)?;
                let (path, offset) = (file.unwrap_or(INSTRUCTIONS_FILE.into()), offset.unwrap_or(0));
                let request = ReadResourceRequest {
                    skill,
                    session_id: asker.session_id.clone(),
                    path: path.clone(),
                    offset,
                    limit: PAGE_BYTES,
                };
                return Ok(Some(
                    results::file(&path, offset, &backend.read_resource(asker, request).await?)?.into(),
                ));
            }
            GET => {
                let tools::Get { request_id, offset } = tools::read(GET, arguments)?;
                if let Some(offset) = offset {
                    return Ok(Some(
                        results::page(backend.read_output(asker, &request_id, offset).await?).into(),
                    ));
                }
                backend.get(asker, &request_id, self.wait).await?
            }
            RUN => self.run(asker, tools::read(RUN, arguments)?, None, request.request_state.clone()).await?,
            name => {
                let Some(skill) = self.exposed(asker, name).await? else { return Ok(None) };
                self.run(asker, tools::as_run(&skill, arguments), Some(skill), request.request_state.clone())
                    .await?
            }
        };
        let replayed = call.replayed && request.request_state.is_none();
        let call = match consent::seek(&call, request.input_responses, context).await {
            Consent::Ask(question) => return Ok(Some(question.into())),
            Consent::Given => {
                Invocation { replayed: false, ..backend.confirm(asker, &call.request_id, self.wait).await? }
            }
            Consent::Refused => {
                let mut call = backend.cancel(asker, &call.request_id).await?;
                if let Some(problem) = call.problem.as_mut().filter(|problem| problem.code == "CANCELLED") {
                    (problem.message, problem.fix) =
                        ("The user declined it.".into(), "Do not call it again unless they ask.".into());
                }
                call
            }
            Consent::Open => Invocation { replayed, ..call },
        };
        Ok(Some(results::call(&call).into()))
    }

    /// `asked_about` is the id of the call, when a client repeats its request with a person's answer. It needs
    /// no seal, since the backend holds it to the same caller and the same arguments.
    async fn run(
        &self,
        asker: &Asker,
        run: tools::Run,
        exposed: Option<Skill>,
        asked_about: Option<String>,
    ) -> Result<Invocation, Problem> {
        let request_id = match run.request_id.filter(|id| !id.is_empty()).or(asked_about) {
            Some(id) => id,
            None => {
                let (key, skill) = match exposed {
                    Some(skill) => (tools::schema_and_id_key(&skill).1, skill),
                    None => ("request_id".into(), self.backend.describe(asker, &run.skill).await?),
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
        let request = InvokeRequest {
            target: Some(Target::Skill(run.skill)),
            arguments_json,
            request_id,
            session_id: asker.session_id.clone(),
            wait: self.wait.try_into().ok(),
            ..Default::default()
        };
        self.backend.invoke(asker, request).await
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
        let tools = self.tools(&self.asker(&context)).await;
        let tools = tools.map_err(|problem| ErrorData::internal_error(problem.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools)
            .with_ttl_ms(LIST_LASTS_MS)
            .with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = skillet_skill::text::clip(&request.name, 80).into_owned();
        let unknown =
            || ErrorData::invalid_params(format!("There is no tool `{name}`. Use {FIND} and {RUN}."), None);
        let answer = self.answer(request, &context).await;
        answer.unwrap_or_else(|problem| Some(results::refused(&problem).into())).ok_or_else(unknown)
    }
}
