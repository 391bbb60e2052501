//! Keeps each routing decision as an event.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use skillet_engine::InvocationId;
use skillet_routing::{Routed, Routing};
use skillet_skill::{Code, Problem, Retry};
use skillet_store::{Asker, RouteEvent, RouteId, Routes};
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use crate::access::{Caller, Role, SkillScope};

/// Past this, events are dropped, so that an outage of NATS neither slows routing nor fills memory.
const WRITES_IN_FLIGHT: u32 = 1024;
/// How long an event may be on its way from another router.
const LAG: Duration = Duration::from_secs(3);

pub(crate) struct Decisions {
    routes: Routes,
    retention: Duration,
    writes: Arc<Semaphore>,
}

impl Decisions {
    pub fn new(routes: Routes, retention: Duration) -> Self {
        Self { routes, retention, writes: Semaphore::new(WRITES_IN_FLIGHT as usize).into() }
    }

    /// The answer does not wait for the event to be stored.
    pub fn record(&self, asker: Asker, query: &skillet_routing::Query, routed: &Routed) -> RouteId {
        let (id, routes, keep) = (RouteId::generate(), self.routes.clone(), self.retention);
        let Ok(place) = self.writes.clone().try_acquire_owned() else {
            tracing::warn!(route = %id, "a decision is not stored: too many are waiting for NATS");
            return id;
        };
        let (text, domains) = (query.text.clone(), query.domains.clone());
        let event = RouteEvent::new(asker.caller, asker.session_id, text, domains, routed.routing.clone());
        tokio::spawn(async move {
            if let Err(error) = routes.put(id, &event, keep).await {
                tracing::warn!(route = %id, "a decision is not stored: {error}");
            }
            drop(place);
        });
        id
    }

    pub async fn link(&self, id: RouteId, caller: &str, invocation: &InvocationId) {
        if let Err(error) = self.routes.link(id, caller.into(), invocation.clone(), self.retention).await {
            tracing::warn!(route = %id, %invocation, "the link from a decision to its call is not stored: {error}");
        }
    }

    /// Only its own caller finds a decision; or an operator who may see every skill, since it can name any.
    pub async fn find(&self, caller: &Caller, id: &str) -> Result<(RouteId, RouteEvent<Routing>), Problem> {
        let id = RouteId::parse(id).ok_or_else(not_found)?;
        let sees_all = caller.is(Role::Operator) && matches!(caller.reach, SkillScope::All);
        let is_fresh =
            || id.made_at().is_some_and(|at| Timestamp::now().duration_since(at).unsigned_abs() < LAG);
        loop {
            match self.routes.get::<Routing>(id).await? {
                Some(event) if event.caller == caller.name || sees_all => return Ok((id, event)),
                None if is_fresh() => sleep(Duration::from_millis(20)).await,
                _ => return Err(not_found()),
            }
        }
    }

    pub async fn flush(&self) {
        let _ = timeout(LAG, self.writes.acquire_many(WRITES_IN_FLIGHT)).await;
    }
}

fn not_found() -> Problem {
    let message = "There is no routing decision with this id, or its retention has run out.";
    Problem::new(Code::ROUTE_NOT_FOUND, message, "Check the id, or route the request again.", Retry::SameId)
}
