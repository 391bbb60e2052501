//! Lists the tools and answers their calls.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::http::{HeaderMap, request::Parts};
use futures::{StreamExt, TryStreamExt, stream};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, Implementation, InputResponses, ListToolsResult,
        PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities,
        ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::Value;
use skillet_http_api::headers;
use skillet_proto::v1::{
    Invocation, InvokeRequest, ReadResourceRequest, RouteRequest, Skill, State, invoke_request::Target,
};
use skillet_skill::{Code, Problem, Retry, instructions::INSTRUCTIONS_FILE};
use tokio_util::sync::CancellationToken;
use wildmatch::WildMatch;

use crate::{
    backend::{Backend, PAGE_BYTES, Sender},
    consent::{self, Consent},
    context::{facts_of_request, joined},
    files, found, numbers, results,
    tools::{self, FIND, GET, READ, RUN, UPLOAD},
};

const CONCURRENT_DESCRIBES: usize = 16;
/// How long a client may cache the list of tools, and so how late it may see a release.
const TOOL_LIST_TTL_MS: u64 = 10_000;
const INSTRUCTIONS: &str = "Skillet holds many skills. Give find_skills the user's task, then call run_skill with the one that fits.";

/// Gives the end user's tokens for a call that is about to be made. No tool takes one, so no model sees one.
pub type ReadCredentials = Arc<dyn Fn() -> HashMap<String, String> + Send + Sync>;

#[derive(Clone)]
pub struct Server {
    pub(crate) backend: Arc<dyn Backend>,
    expose: Arc<[WildMatch]>,
    wait: Duration,
    /// Over stdio one process serves one conversation, and over HTTP each request names its own.
    session_id: String,
    /// Over HTTP these are the request's own too.
    credentials: ReadCredentials,
    /// The end user of every request over stdio.
    subject: Option<String>,
    /// Facts about the user, one on each line, which go before the context that the model gives.
    facts: String,
    /// The key that signs the ids of HTTP sessions.
    pub(crate) secret: String,
    /// Whether a client of an earlier protocol revision has a session, and so can cancel with a notification.
    pub(crate) has_sessions: bool,
    pub(crate) stop: CancellationToken,
}

impl Server {
    /// Skills whose names match one of `globs` become tools. A tool waits for its result for at most `wait`.
    pub fn new(backend: Arc<dyn Backend>, globs: &[String], wait: Duration, stop: CancellationToken) -> Self {
        let expose = globs.iter().map(|pattern| WildMatch::new(pattern.trim())).collect();
        let [session_id, secret] = [(); 2].map(|()| uuid::Uuid::new_v4().to_string());
        Self {
            backend,
            expose,
            wait,
            session_id,
            credentials: Arc::new(Default::default),
            subject: None,
            facts: String::new(),
            secret,
            has_sessions: true,
            stop,
        }
    }

    /// Passes the end user's tokens with each call that comes over stdio.
    pub fn with_credentials(self, credentials: ReadCredentials) -> Self {
        Self { credentials, ..self }
    }

    /// Acts for this end user in each request that comes over stdio.
    pub fn with_subject(self, subject: Option<String>) -> Self {
        Self { subject, ..self }
    }

    /// Passes these facts about the user, such as `team: finance`, with each search.
    pub fn with_facts(self, facts: &[String]) -> Self {
        Self { facts: facts.join("\n"), ..self }
    }

    /// Returns this server as it acts for the sender of one request.
    fn for_request(&self, context: &RequestContext<RoleServer>) -> Result<Self, Problem> {
        let headers = context.extensions.get::<Parts>().map(|request| &request.headers);
        let traceparent = context.meta.get_traceparent().or_else(|| header(headers?, "traceparent"));
        let subject = headers.map_or(Ok(self.subject.clone()), headers::subject)?;
        let subject = subject.as_deref();
        let backend =
            self.backend.acting_for(Sender { token: headers.map(bearer_token), subject, traceparent })?;
        let session_id = headers.map(|headers| header(headers, "skillet-session").unwrap_or_default());
        let credentials = match headers.map(headers::credentials) {
            Some(own) => Arc::new(move || own.clone()),
            None => self.credentials.clone(),
        };
        Ok(Self {
            backend,
            session_id: session_id.unwrap_or(&self.session_id).into(),
            credentials,
            facts: joined(&self.facts, &headers.map(facts_of_request).transpose()?.unwrap_or_default()),
            ..self.clone()
        })
    }

    fn exposes(&self, name: &str) -> bool {
        ![FIND, RUN, GET, READ, UPLOAD].contains(&name)
            && self.expose.iter().any(|pattern| pattern.matches(name))
    }

    /// Returns the skill behind a tool, or `None` if this user has no such tool.
    async fn exposed(&self, name: &str) -> Result<Option<Skill>, Problem> {
        if !self.exposes(name) {
            return Ok(None);
        }
        match self.backend.describe(name, &self.session_id).await {
            Ok(skill) => Ok(Some(skill).filter(|skill| !skill.internal && skill.name == name)),
            Err(problem) if [Code::SKILL_NOT_FOUND, Code::SKILL_INTERNAL].contains(&problem.code) => Ok(None),
            Err(problem) => Err(problem),
        }
    }

    async fn tools(&self) -> Result<Vec<Tool>, Problem> {
        let mut names = if self.expose.is_empty() { Vec::new() } else { self.backend.names().await? };
        names.sort();
        let described = stream::iter(names).map(|name| async move { self.exposed(&name).await });
        let skills: Vec<Option<Skill>> = described.buffered(CONCURRENT_DESCRIBES).try_collect().await?;
        Ok(tools::built_in().into_iter().chain(skills.iter().flatten().map(tools::exposed)).collect())
    }

    /// Returns `None` if there is no such tool.
    async fn dispatch(
        &self,
        mut request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<CallToolResponse>, Problem> {
        let arguments = request.arguments.take().unwrap_or_default();
        let session_id = self.session_id.clone();
        Ok(Some(match request.name.as_ref() {
            FIND => {
                let tools::Find { query, context: turns, limit } = tools::parse(FIND, arguments)?;
                let request = RouteRequest {
                    query,
                    context: joined(&self.facts, &turns.unwrap_or_default()),
                    limit: limit.unwrap_or_default(),
                    session_id,
                    include_skills: true,
                    ..Default::default()
                };
                found::skills(&self.backend.route(request).await?, limit.unwrap_or_default()).into()
            }
            READ => {
                let tools::Read { skill, file, offset } = tools::parse(READ, arguments)?;
                let file = file.as_deref().unwrap_or(INSTRUCTIONS_FILE);
                let offset = offset.unwrap_or(0);
                let request =
                    ReadResourceRequest { skill, session_id, path: file.into(), offset, limit: PAGE_BYTES };
                results::file(file, offset, &self.backend.read_resource(request).await?)?.into()
            }
            GET => match tools::parse(GET, arguments)? {
                tools::Get { request_id, path: Some(path), offset } if !path.is_empty() => {
                    let page = self.backend.select_output(&request_id, &path, offset.unwrap_or(0)).await?;
                    results::selected(&page).into()
                }
                tools::Get { request_id, offset: Some(offset), .. } => {
                    results::page(self.backend.read_output(&request_id, offset).await?).into()
                }
                tools::Get { request_id, offset: None, .. } => {
                    let call = self.backend.get(&request_id, self.wait).await?;
                    self.respond(call, request.input_responses, context).await?
                }
            },
            UPLOAD => files::upload(&*self.backend, tools::parse(UPLOAD, arguments)?).await?.into(),
            RUN => self.run(tools::parse(RUN, arguments)?, None, request, context).await?,
            name => {
                let Some(skill) = self.exposed(name).await? else { return Ok(None) };
                self.run(tools::as_run(&skill, arguments), Some(skill), request, context).await?
            }
        }))
    }

    async fn run(
        &self,
        run: tools::Run,
        exposed: Option<Skill>,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Problem> {
        let is_repeat = request.request_state.is_some();
        let invoke = self.invoke_request(run, exposed, request.request_state).await?;
        let answer = async {
            let call = self.backend.invoke(invoke.clone()).await?;
            let call = Invocation { replayed: call.replayed && !is_repeat, ..call };
            self.respond(call, request.input_responses, context).await
        };
        if !context.ct.is_cancelled() {
            match context.ct.run_until_cancelled(answer).await {
                Some(answer) => return answer,
                None => self.abandon(invoke, context).await?,
            }
        }
        Err(Problem::new(Code::CANCELLED, "The request was cancelled.", "", Retry::SameId))
    }

    /// Handles a request whose cancellation token has fired. The client never sees its response.
    async fn abandon(
        &self,
        request: InvokeRequest,
        context: &RequestContext<RoleServer>,
    ) -> Result<(), Problem> {
        // The first `Invoke` may still be in flight, or its id may belong to a different request. Sending it again
        // rules out both, so the call that is cancelled is this request's own.
        let wait = Duration::ZERO.try_into().ok();
        let call = self.backend.invoke(InvokeRequest { wait, ..request }).await?;
        let stoppable = match call.state() {
            State::Queued | State::NeedsConfirmation => true,
            // Stopping irreversible work undoes nothing, and would put its outcome in doubt.
            State::Running => {
                let skill = format!("{}@{}", call.skill, call.version);
                self.backend.describe(&skill, &self.session_id).await?.effects != "irreversible"
            }
            _ => false,
        };
        if stoppable && self.was_cancelled_by_the_client(context) {
            self.backend.cancel(&call.request_id).await?;
        }
        Ok(())
    }

    /// A request's cancellation token also fires when this server or the session ends, and then the call must continue.
    fn was_cancelled_by_the_client(&self, context: &RequestContext<RoleServer>) -> bool {
        // In the stateless protocol, a client cancels an HTTP request by closing it.
        let cancels_by_closing =
            context.extensions.get::<Parts>().is_some() && consent::is_stateless(context);
        let was_notified = self.has_sessions && !context.peer.is_transport_closed();
        !self.stop.is_cancelled() && (cancels_by_closing || was_notified)
    }

    /// Responds with `call`. If the call needs the user's confirmation, this first asks for it.
    async fn respond(
        &self,
        mut call: Invocation,
        mut answers: Option<InputResponses>,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, Problem> {
        loop {
            match consent::ask(&call, answers.take(), context).await {
                Consent::Ask(question) => return Ok(question.into()),
                Consent::Given(number) => {
                    let confirmed = self.backend.confirm(&call.request_id, number, self.wait).await?;
                    call = Invocation { replayed: false, ..confirmed };
                    // A later step may need a confirmation of its own.
                    if call.confirmation.as_ref().is_some_and(|next| next.number > number) {
                        continue;
                    }
                }
                Consent::Refused => {
                    call = self.backend.cancel(&call.request_id).await?;
                    // A call that has started may have done something, so its problem is left as it is.
                    if let Some(problem) =
                        call.problem.as_mut().filter(|it| it.code == "CANCELLED" && call.attempts == 0)
                    {
                        problem.message = "The user declined it.".into();
                        problem.fix = "Do not call it again unless they ask.".into();
                    }
                }
                Consent::Unanswered => {}
            }
            break;
        }
        // The router makes the view, since only the whole output gives the true size of what is cut.
        let view = match call.shortened.is_some() || call.output_json.len() > PAGE_BYTES as usize {
            true => self.backend.select_output(&call.request_id, "$", 0).await.ok(),
            false => None,
        };
        Ok(results::call(&call, view).into())
    }

    /// `asked_about` is the call's `request_id`, when a client repeats its request with the user's answer. The id needs
    /// no signature, because the backend accepts it only from the same caller and with the same arguments.
    async fn invoke_request(
        &self,
        run: tools::Run,
        exposed: Option<Skill>,
        asked_about: Option<String>,
    ) -> Result<InvokeRequest, Problem> {
        numbers::refuse_rounded(&run.arguments)?;
        let request_id = match run.request_id.filter(|id| !id.is_empty()).or(asked_about) {
            Some(id) => id,
            None => {
                let (key, skill) = match exposed {
                    Some(skill) => (tools::id_key(&skill), skill),
                    None => ("request_id".into(), self.backend.describe(&run.skill, &self.session_id).await?),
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
            session_id: self.session_id.clone(),
            wait: self.wait.try_into().ok(),
            credentials: (self.credentials)(),
            ..Default::default()
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_resources().enable_tools().build())
            .with_server_info(Implementation::new("skillet", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = async { self.for_request(&context)?.tools().await };
        let (tools, ttl_ms) = match listed.await {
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

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let read = async { files::read(&*self.for_request(&context)?.backend, &request.uri).await };
        read.await.map(Into::into).map_err(|problem| match problem.code == Code::FILE_NOT_FOUND {
            true => ErrorData::resource_not_found(problem.to_string(), None),
            false => ErrorData::internal_error(problem.to_string(), None),
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = skillet_skill::text::clip(&request.name, 80).into_owned();
        let unknown =
            || ErrorData::invalid_params(format!("There is no tool `{name}`. Use {FIND} and {RUN}."), None);
        let answer = async { self.for_request(&context)?.dispatch(request, &context).await }.await;
        answer.unwrap_or_else(|problem| Some(results::refused(&problem).into())).ok_or_else(unknown)
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Returns empty text if the request has no bearer token.
pub fn bearer_token(headers: &HeaderMap) -> &str {
    let credentials = header(headers, "authorization").and_then(|value| value.trim().split_once(' '));
    let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    bearer.map_or("", |(_, token)| token.trim())
}
