//! Where the call service finds skills: in the registry, or in a folder when there is no server.

use async_trait::async_trait;
use skillet_engine::InvocationId;
use skillet_routing::{Query, RouteResult};
use skillet_skill::{Name, Problem, arguments::RawArguments};
use skillet_store::RouteId;

use crate::{access::Caller, load_shedder::LoadShedder, registry::LinkedSkill};

#[async_trait]
pub trait SkillSource: Send + Sync {
    /// Finds the version of `NAME` or `NAME@VERSION` that the caller gets, with all the skills that it calls. A worker
    /// must find the files of each pin in the store. `is_named` says that the caller, not routing, named the version.
    async fn resolve(
        &self,
        wanted: &str,
        is_named: bool,
        caller: &Caller,
        session_id: Option<&str>,
    ) -> Result<LinkedSkill, Problem>;

    /// Routes a query. If one skill clearly fits, the values that the query gives are added to `arguments`.
    async fn choose(
        &self,
        query: Query,
        caller: &Caller,
        session_id: Option<&str>,
        arguments: Option<&mut RawArguments>,
    ) -> Result<Choice, Problem>;

    /// Whether the skill exists for the caller.
    fn allows(&self, _caller: &Caller, _skill: &Name) -> bool {
        true
    }

    /// Records that a call followed from a routing decision.
    async fn link(&self, _route: RouteId, _caller: &str, _call: &InvocationId) {}

    /// The limit that calls by query share with other routing requests, if there is one.
    fn routing_shedder(&self) -> Option<&LoadShedder> {
        None
    }
}

/// What routing made of a query.
pub struct Choice {
    /// The id of the stored decision, if decisions are stored.
    pub route_id: Option<RouteId>,
    pub routed: RouteResult,
}
