//! The routing service, which routes a request among the skills and versions that its caller can see.

use std::{collections::HashMap, sync::Arc, time::Duration};

use skillet_engine::Pin;
use skillet_registry::{Requester, Source};
use skillet_routing::{FilledArguments, Progress, Query, RouteResult, SkillSelector};
use skillet_skill::{Name, Problem, arguments::RawArguments, text::clip};
use skillet_store::{Error, RouteId, Store, retry_at_startup};
use skillet_telemetry::{SPANS, record_error, with_data};
use tracing::{field::Empty, info_span};

use super::{ExampleSource, SkillExample, decisions::Decisions, indexer::Indexer, learning::Learning};
use crate::{
    access::{Caller, SkillScope},
    load_shedder::LoadShedder,
    paging::Page,
    problems::check_id,
    registry::Catalogue,
};

const MAX_CONCURRENT: usize = 64;
/// Higher, because LLM routing is I/O-bound.
const MAX_CONCURRENT_WITH_LLM: usize = 1024;
const DEFAULT_CANDIDATES: usize = 5;
const MAX_CANDIDATES: usize = 50;
const TRACED_QUERY_CHARS: usize = 2000;

pub(crate) struct Routing {
    /// Bounds the requests that are being routed, including calls that name a query in place of a skill.
    pub shedder: LoadShedder,
    pub indexer: Indexer,
    pub decisions: Decisions,
    pub learning: Learning,
    catalogue: Arc<Catalogue>,
    selector: SkillSelector,
}

pub(crate) struct RoutingOptions {
    /// How long a decision is stored.
    pub retention: Duration,
    /// Whether requests that callers confirm become examples.
    pub learn: bool,
    pub progress: Arc<dyn Progress>,
}

pub(crate) struct RouteRequest {
    pub query: Query,
    pub session_id: Option<String>,
    pub extract_arguments: bool,
    pub include_skills: bool,
}

pub(crate) struct RouteOutcome {
    pub id: RouteId,
    pub routed: RouteResult,
    pub filled: Option<FilledArguments>,
    /// With `include_skills`, the pin that a call to each candidate would get. The index knows only manifests,
    /// and so neither a skill's files nor the effects and confirmation that it inherits today.
    pub pins: HashMap<Name, Pin>,
}

impl Routing {
    /// Loads the learned examples and the catalogue, and indexes every live skill.
    pub async fn start(
        store: &Store,
        catalogue: Arc<Catalogue>,
        selector: SkillSelector,
        RoutingOptions { retention, learn, progress }: RoutingOptions,
    ) -> Result<Self, Error> {
        let indexer = Indexer { index: selector.index.clone(), progress };
        let learning = Learning::new(store.clone(), indexer.index.clone(), learn);
        retry_at_startup(|| learning.catch_up()).await?;
        retry_at_startup(|| catalogue.catch_up()).await?;
        indexer.maintain().await;
        let capacity = if selector.has_llm() { MAX_CONCURRENT_WITH_LLM } else { MAX_CONCURRENT };
        let decisions = Decisions::new(store.routes.clone(), retention);
        Ok(Self { shedder: LoadShedder::new(capacity), indexer, decisions, learning, catalogue, selector })
    }

    /// Keeps the learned examples and the vector index up to date. It never returns.
    pub async fn run(self: Arc<Self>) {
        tokio::join!(self.learning.follow(), self.indexer.run());
    }

    pub async fn route(&self, caller: &Caller, request: RouteRequest) -> Result<RouteOutcome, Problem> {
        check_id("session_id", request.session_id.as_deref().unwrap_or_default())?;
        let requester = caller.requester(request.session_id);
        let _permit = self.shedder.admit().await?;
        let query = self.scoped(request.query, &requester, &caller.scope);
        let mut routed = self.rank(&query).await?;
        let filled = match request.extract_arguments {
            true => self.selector.extract(&query, &mut routed).await,
            false => None,
        };
        let id = self.decisions.record(&requester, &query, &routed);
        let pins = if request.include_skills { self.pins(&routed, &requester).await } else { HashMap::new() };
        Ok(RouteOutcome { id, routed, filled, pins })
    }

    /// Routes a call that names a query. If one skill is chosen, adds to `arguments` what an LLM reads from the query.
    /// The caller of this method must hold a permit from [`Self::shedder`].
    pub async fn choose(
        &self,
        query: Query,
        requester: &Requester,
        scope: &SkillScope,
        arguments: Option<&mut RawArguments>,
    ) -> Result<(RouteId, RouteResult), Problem> {
        let query = self.scoped(query, requester, scope);
        let mut routed = self.rank(&query).await?;
        if let Some(arguments) = arguments.filter(|_| routed.chosen().is_ok()) {
            *arguments = self.selector.fill(&query, &mut routed, std::mem::take(arguments)).await.arguments;
        }
        Ok((self.decisions.record(requester, &query, &routed), routed))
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
        let query = match source {
            ExampleSource::Query(query) => query,
            ExampleSource::Decision(id) => self.decisions.find(caller, &id).await?.1.query,
        };
        let learned = self.learning.add(&caller.name, skill, &query).await?;
        self.indexer.embed_changes().await;
        Ok(learned)
    }

    pub async fn forget(&self, caller: &Caller, example_id: &str) -> Result<SkillExample, Problem> {
        let forgotten = self.learning.remove(&caller.name, example_id).await?;
        self.indexer.embed_changes().await;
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
        Ok(self.learning.list(&caller.name, only.as_ref(), page_token).await?)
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

    async fn rank(&self, query: &Query) -> Result<RouteResult, Problem> {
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
        let routed = self
            .selector
            .route(query)
            .await
            .inspect_err(|problem| record_error(&span, problem.code.as_str()))?;
        let decision = routed.routing.decision.as_str();
        span.record("skillet.route.decision", decision);
        span.record("skillet.route.first", routed.first().map(|skill| skill.name.as_str()));
        let by = if routed.routing.keyword_only_reason.is_some() { "keyword" } else { "meaning" };
        metrics::counter!("skillet_routes_total", "decision" => decision, "by" => by).increment(1);
        Ok(routed)
    }

    async fn pins(&self, routed: &RouteResult, requester: &Requester) -> HashMap<Name, Pin> {
        let mut pins = HashMap::new();
        for candidate in &routed.routing.candidates {
            let history = self.catalogue.history(&candidate.name);
            let Some(version) = history.versions.get(&candidate.version) else { continue };
            // A skill that no longer links is shown with what it inherited when it was published.
            let linked = self.catalogue.link(version, requester).await;
            pins.insert(candidate.name.clone(), linked.map_or_else(|_| version.pin.clone(), |it| it.pin));
        }
        pins
    }
}

/// Returns how many candidates a request gets that asks for `asked`. 0 asks for the default.
pub fn candidate_limit(asked: usize) -> usize {
    if asked == 0 { DEFAULT_CANDIDATES } else { asked.min(MAX_CANDIDATES) }
}
