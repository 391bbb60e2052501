//! The routing service, which routes a request among the skills and versions that its caller can see.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use skillet_engine::{Call, Pin};
use skillet_registry::{Requester, Source};
use skillet_routing::{Advice, FilledArguments, Progress, Query, RouteResult, SkillIndex, SkillSelector};
use skillet_skill::{Name, Problem, arguments::RawArguments, text::clip};
use skillet_store::{Error, RouteEvent, RouteId, Store, retry_at_startup};
use skillet_telemetry::{SPANS, record_error, with_data};
use tokio::{
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tracing::{field::Empty, info_span};

use super::{ExampleSource, SkillExample, decisions::Decisions, learning::Learning};
use crate::{
    access::{Caller, SkillScope},
    calls::{Choice, SkillSource},
    load_shedder::LoadShedder,
    paging::Page,
    problems::{check_id, invalid},
    registry::{Catalogue, LinkedSkill},
};

const MAX_CONCURRENT: usize = 64;
/// Higher, because LLM routing is I/O-bound.
const MAX_CONCURRENT_WITH_LLM: usize = 1024;
const DEFAULT_CANDIDATES: usize = 5;
const MAX_CANDIDATES: usize = 50;
const TRACED_QUERY_CHARS: usize = 2000;
const INDEX_INTERVAL: Duration = Duration::from_millis(500);
/// How long a change waits for its embedding. After that, the skill is found by keyword until the embedding is done.
const EMBED_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Routing {
    pub catalogue: Arc<Catalogue>,
    pub decisions: Decisions,
    pub learning: Learning,
    /// Bounds the requests that are being routed, including calls that name a query in place of a skill.
    shedder: LoadShedder,
    selector: SkillSelector,
    progress: Arc<dyn Progress>,
}

pub(crate) struct RouteRequest {
    pub query: Query,
    pub session_id: Option<String>,
    pub extract_arguments: bool,
    pub include_skills: bool,
    pub explain: bool,
    /// The skill that the author expects. Naming one asks for advice too.
    pub expect: Option<String>,
}

pub(crate) struct RouteOutcome {
    pub id: Option<RouteId>,
    pub routed: RouteResult,
    pub filled: Option<FilledArguments>,
    pub advice: Option<Advice>,
    /// With `include_skills`, the pin that a call to each candidate or offered skill would get. The index knows only manifests,
    /// and so neither a skill's files nor the effects and confirmation that it inherits today.
    pub pins: HashMap<Name, Pin>,
}

impl Routing {
    /// Loads the learned examples and the catalogue, and indexes every live skill. Decisions are stored for `retention`,
    /// and `learn` says whether requests that callers confirm become examples.
    pub async fn start(
        store: &Store,
        catalogue: Arc<Catalogue>,
        selector: SkillSelector,
        progress: Arc<dyn Progress>,
        retention: Duration,
        learn: bool,
    ) -> Result<Self, Error> {
        let learning = Learning::new(store.clone(), selector.index.clone(), learn);
        retry_at_startup(|| learning.catch_up()).await?;
        retry_at_startup(|| catalogue.catch_up()).await?;
        let shedder =
            LoadShedder::new(if selector.has_llm() { MAX_CONCURRENT_WITH_LLM } else { MAX_CONCURRENT });
        let decisions = Decisions::new(store.routes.clone(), retention);
        let routing = Self { catalogue, decisions, learning, shedder, selector, progress };
        routing.maintain_index().await;
        Ok(routing)
    }

    /// Keeps the learned examples and the vector index up to date. It never returns.
    ///
    /// This runs apart from following the registry, so that slow embedding delays no release.
    pub async fn run(self: Arc<Self>) {
        let keep_indexing = async {
            loop {
                sleep(INDEX_INTERVAL).await;
                self.maintain_index().await;
            }
        };
        tokio::join!(self.learning.follow(), keep_indexing);
    }

    pub fn index(&self) -> Arc<SkillIndex> {
        self.selector.index.clone()
    }

    /// Embeds the skills that have changed, so that whoever changed one can route to it at once.
    pub async fn embed_changes(&self) {
        let index = self.index();
        let progress = self.progress.clone();
        let _ = timeout(EMBED_TIMEOUT, spawn_blocking(move || index.embed_pending(&*progress))).await;
    }

    pub async fn route(&self, caller: &Caller, request: RouteRequest) -> Result<RouteOutcome, Problem> {
        check_id("session_id", request.session_id.as_deref().unwrap_or_default())?;
        let requester = caller.requester(request.session_id);
        let _permit = self.shedder.admit().await?;
        let query = self.scoped(request.query, &requester, &caller.scope);
        let advice = match request.explain || request.expect.is_some() {
            true => Some(self.selector.advise(&query, request.expect).await?),
            false => None,
        };
        let mut filled = None;
        let select = async {
            if !request.extract_arguments {
                return self.selector.route(&query).await;
            }
            let routed;
            (routed, filled) = self.selector.extract(&query).await?;
            Ok(routed)
        };
        let routed = observed(&query, select).await?;
        let id = self.decisions.record(caller, &requester, &query, &routed);
        let pins = if request.include_skills { self.pins(&routed, &requester).await } else { HashMap::new() };
        Ok(RouteOutcome { id, routed, filled, advice, pins })
    }

    /// Advises on the request of a stored decision that `reader` may read.
    pub async fn advise(
        &self,
        reader: &Caller,
        decision: &RouteEvent<skillet_routing::Routing>,
        expect: Option<String>,
    ) -> Result<Advice, Problem> {
        let _permit = self.shedder.admit().await?;
        self.selector.advise(&self.query_of(decision, reader), expect).await
    }

    /// Stores a request as an example of `skill`. Routing uses the example as soon as this returns.
    pub async fn learn(
        &self,
        caller: &Caller,
        skill: &str,
        source: ExampleSource,
    ) -> Result<SkillExample, Problem> {
        self.learning.check_enabled()?;
        let skill = self.catalogue.canonical(skill, &caller.scope).await?.name;
        let (subject, query) = match source {
            ExampleSource::Query(query) => (caller.subject.clone(), query),
            // The words stay those of the decision's end user, also if it is staff who confirm them.
            ExampleSource::Decision(id) => {
                let (_, decision) = self.decisions.find(caller, &id).await?;
                // Only the words are learned, so a follow-up would draw the same words from every other conversation.
                let query = Query { domains: Vec::new(), ..self.query_of(&decision, caller) };
                if !self.selector.stands_alone(query, skill.clone()).await? {
                    let message =
                        "This request leans on the turns before it, and would mislead as an example.";
                    return Err(invalid(
                        message,
                        "Give `query` the request in full, as it would open a conversation.",
                    ));
                }
                (decision.subject, decision.query)
            }
        };
        let learned = self.learning.add(caller, subject, skill, &query).await?;
        self.embed_changes().await;
        Ok(learned)
    }

    pub async fn forget(&self, caller: &Caller, example_id: &str) -> Result<SkillExample, Problem> {
        let forgotten = self.learning.remove(caller, example_id).await?;
        self.embed_changes().await;
        Ok(forgotten)
    }

    /// Lists the caller's own examples: of `skill`, or of every skill if that is empty.
    pub async fn list_learned(
        &self,
        caller: &Caller,
        skill: &str,
        page_token: &str,
    ) -> Result<Page<SkillExample>, Problem> {
        let only = self.catalogue.canonical_filter(skill, &caller.scope).await?.map(|skill| skill.name);
        Ok(self.learning.list(caller, only.as_ref(), page_token).await?)
    }

    /// An error is dropped here, because the index logs it and reports it in every routing result.
    async fn maintain_index(&self) {
        let index = self.index();
        let progress = self.progress.clone();
        let _ = spawn_blocking(move || index.maintain(&*progress)).await;
    }

    /// Narrows a query to the skills in `scope` and the canaries of `requester`, and bounds its limit.
    fn scoped(&self, query: Query, requester: &Requester, scope: &SkillScope) -> Query {
        Query {
            canaries: self.catalogue.canaries_for(requester),
            visible: self.catalogue.visible_skills(scope),
            limit: candidate_limit(query.limit),
            ..query
        }
    }

    /// Rebuilds a stored decision's query, among the skills that `reader` may see today.
    fn query_of(&self, decision: &RouteEvent<skillet_routing::Routing>, reader: &Caller) -> Query {
        let RouteEvent { caller, session_id, query, context, domains, .. } = decision;
        let requester = Requester { caller: caller.clone(), session_id: session_id.clone() };
        let query = Query {
            text: query.clone(),
            context: context.clone(),
            domains: domains.clone(),
            ..Query::default()
        };
        self.scoped(query, &requester, &reader.scope)
    }

    async fn pins(&self, routed: &RouteResult, requester: &Requester) -> HashMap<Name, Pin> {
        let mut pins = HashMap::new();
        for candidate in routed.routing.candidates.iter().chain(&routed.other_offered) {
            let history = self.catalogue.history(&candidate.name);
            let Some(version) = history.versions.get(&candidate.version) else { continue };
            pins.insert(candidate.name.clone(), self.catalogue.current_pin(version, requester).await);
        }
        pins
    }
}

/// Gives the call service the published skills.
#[async_trait]
impl SkillSource for Routing {
    async fn resolve(
        &self,
        wanted: &str,
        is_named: bool,
        caller: &Caller,
        session_id: Option<&str>,
    ) -> Result<LinkedSkill, Problem> {
        let requester = caller.requester(session_id.map(Into::into));
        self.catalogue.resolve_call(wanted, is_named, &requester, &caller.scope).await
    }

    async fn choose(
        &self,
        query: Query,
        caller: &Caller,
        session_id: Option<&str>,
        arguments: Option<&mut RawArguments>,
    ) -> Result<Choice, Problem> {
        let requester = caller.requester(session_id.map(Into::into));
        let query = self.scoped(query, &requester, &caller.scope);
        let routed = observed(&query, self.selector.route_call(&query, arguments)).await?;
        Ok(Choice { route_id: self.decisions.record(caller, &requester, &query, &routed), routed })
    }

    fn allows(&self, caller: &Caller, skill: &Name) -> bool {
        self.catalogue.allows(&caller.scope, skill)
    }

    async fn link(&self, route: RouteId, call: &Call) {
        self.decisions.link(route, call).await;
    }

    fn routing_shedder(&self) -> Option<&LoadShedder> {
        Some(&self.shedder)
    }
}

/// Traces and counts the routing of a query.
async fn observed(
    query: &Query,
    routing: impl Future<Output = Result<RouteResult, Problem>>,
) -> Result<RouteResult, Problem> {
    let span = info_span!(
        target: SPANS,
        "retrieval skills",
        otel.kind = "client",
        gen_ai.operation.name = "retrieval",
        gen_ai.data_source.id = "skills",
        gen_ai.retrieval.query.text = with_data().then(|| clip(&query.text, TRACED_QUERY_CHARS).into_owned()),
        skillet.route.decision = Empty,
        skillet.route.first = Empty,
    );
    let routed = routing.await;
    let routed = routed.inspect_err(|problem| record_error(&span, problem.code.as_str()))?;
    let decision = routed.routing.decision.as_str();
    span.record("skillet.route.decision", decision);
    span.record("skillet.route.first", routed.first().map(|skill| skill.name.as_str()));
    let by = if routed.routing.keyword_only_reason.is_some() { "keyword" } else { "meaning" };
    metrics::counter!("skillet_routes_total", "decision" => decision, "by" => by).increment(1);
    Ok(routed)
}

/// Returns how many candidates a request gets that asks for `asked`. 0 asks for the default.
pub fn candidate_limit(asked: usize) -> usize {
    if asked == 0 { DEFAULT_CANDIDATES } else { asked.min(MAX_CANDIDATES) }
}
