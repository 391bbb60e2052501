//! Stores routing decisions, and links to the calls that followed from them. They serve only to explain a call.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use skillet_engine::InvocationId;
use uuid::Uuid;

use crate::{
    Result,
    stream::{Stream, document},
};

const FORMAT: u32 = 1;
const PREFIX: &str = "rt_";
const MAX_LINKS: usize = 100;

#[derive(Clone)]
pub struct Routes(pub(crate) Stream);

/// The id of a decision. It is a UUIDv7, and so carries the time at which it was made.
#[derive(Clone, Copy, Debug, derive_more::Display)]
#[display("{PREFIX}{}", _0.simple())]
pub struct RouteId(Uuid);

/// A stored decision. `R` is the routing result, whose type this crate does not know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RouteEvent<R> {
    format: u32,
    pub at: Timestamp,
    pub caller: String,
    pub session_id: Option<String>,
    pub query: String,
    pub domains: Vec<String>,
    pub routing: R,
}

#[derive(Serialize, Deserialize)]
struct Link {
    format: u32,
    caller: String,
    invocation: InvocationId,
}

impl RouteId {
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.trim().strip_prefix(PREFIX)?.parse().ok().map(Self)
    }

    pub fn made_at(self) -> Option<Timestamp> {
        let (seconds, nanos) = self.0.get_timestamp()?.to_unix();
        Timestamp::new(seconds.try_into().ok()?, nanos.try_into().ok()?).ok()
    }
}

impl<R> RouteEvent<R> {
    pub fn new(
        caller: String,
        session_id: Option<String>,
        query: String,
        domains: Vec<String>,
        routing: R,
    ) -> Self {
        Self { format: FORMAT, at: Timestamp::now(), caller, session_id, query, domains, routing }
    }
}

impl Routes {
    pub async fn put(&self, id: RouteId, event: &RouteEvent<impl Serialize>, ttl: Duration) -> Result<()> {
        self.0.put(id, event, ttl).await
    }

    pub async fn get<R: DeserializeOwned>(&self, id: RouteId) -> Result<Option<RouteEvent<R>>> {
        self.0.get(id, FORMAT).await
    }

    pub async fn link(&self, id: RouteId, caller: String, call: InvocationId, ttl: Duration) -> Result<()> {
        self.0.put(format!("{id}.{call}"), &Link { format: FORMAT, caller, invocation: call }, ttl).await
    }

    /// Returns the calls that `caller` made from a decision, from among the decision's first links.
    pub async fn links(&self, id: RouteId, caller: &str) -> Result<Vec<InvocationId>> {
        let messages = self.0.scan(&format!("{id}.*"), 0, MAX_LINKS).await?;
        let links: Result<Vec<Link>> = messages.iter().map(|message| document(message, FORMAT)).collect();
        Ok(links?.into_iter().filter(|link| link.caller == caller).map(|link| link.invocation).collect())
    }
}
