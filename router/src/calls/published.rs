//! The registry and routing, as the call service's source of skills.

use std::sync::Arc;

use async_trait::async_trait;
use skillet_engine::InvocationId;
use skillet_routing::Query;
use skillet_skill::{Name, Problem, arguments::RawArguments};
use skillet_store::RouteId;

use super::source::{Choice, SkillSource};
use crate::{
    access::Caller,
    load_shedder::LoadShedder,
    registry::{Catalogue, LinkedSkill},
    routing::Routing,
};

pub(crate) struct PublishedSkills {
    pub catalogue: Arc<Catalogue>,
    pub routing: Arc<Routing>,
}

#[async_trait]
impl SkillSource for PublishedSkills {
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
        let (route_id, routed) = self.routing.choose(query, &requester, &caller.scope, arguments).await?;
        Ok(Choice { route_id: Some(route_id), routed })
    }

    fn allows(&self, caller: &Caller, skill: &Name) -> bool {
        self.catalogue.allows(&caller.scope, skill)
    }

    async fn link(&self, route: RouteId, caller: &str, call: &InvocationId) {
        self.routing.decisions.link(route, caller, call).await;
    }

    fn routing_shedder(&self) -> Option<&LoadShedder> {
        Some(&self.routing.shedder)
    }
}
