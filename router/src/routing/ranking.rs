//! Routes a request among the skills, and the versions, that exist for its caller.

use skillet_routing::{Query, Routed};
use skillet_skill::{Problem, text::clip};
use skillet_store::Asker;
use skillet_telemetry::{SPANS, fail, with_data};
use tracing::{field::Empty, info_span};

use crate::{Router, access::SkillScope};

const TRACED_QUERY_CHARS: usize = 2000;

impl Router {
    pub(crate) fn as_asked_by(&self, query: Query, asker: &Asker, reach: &SkillScope) -> Query {
        Query { canaries: self.catalogue.canaries_for(asker), only: self.catalogue.allowed(reach), ..query }
    }

    pub(crate) async fn rank(&self, query: &Query) -> Result<Routed, Problem> {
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
        let routed =
            self.chooser.route(query).await.inspect_err(|problem| fail(&span, problem.code.as_str()))?;
        let decision = routed.routing.decision.as_str();
        span.record("skillet.route.decision", decision);
        span.record("skillet.route.first", routed.first().map(|skill| skill.name.as_str()));
        let by = if routed.routing.keyword_only_reason.is_some() { "keyword" } else { "meaning" };
        metrics::counter!("skillet_routes_total", "decision" => decision, "by" => by).increment(1);
        Ok(routed)
    }
}
