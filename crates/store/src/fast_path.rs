//! A router offers quick, sealed calls to a worker before it stores anything. An offer is not stored and binds
//! nobody: a call that gets no result in time is queued like any other.

use std::{collections::BTreeMap, time::Duration};

use async_nats::{Client, Message, Request};
use bytes::Bytes;
use futures::{Stream, StreamExt};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_engine::{Call, InvocationId, Outcome, Pin, Progress};
use skillet_skill::{JsonText, Name};
use skillet_telemetry::adopt;
use tracing::Span;

use crate::{
    Error, layout,
    spans::message_span,
    stream::{bounded, decode, to_json},
};

const FORMAT: u32 = 1;
/// How long a worker may take over an offer.
pub const FAST_PATH_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct FastPath {
    client: Client,
}

/// Calls of one skill, which calls no other.
#[derive(Serialize, Deserialize)]
pub struct FastPathBatch {
    format: u32,
    pub pin: Pin,
    pub calls: Vec<FastPathCall>,
}

#[derive(Serialize, Deserialize)]
pub struct FastPathCall {
    pub id: InvocationId,
    #[serde(default)]
    pub caller: String,
    pub arguments: JsonText,
    pub accepted_at: Timestamp,
    trace: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct FastPathResult {
    pub progress: Progress,
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    format: u32,
    /// In the order of the offer. A call that is `None` or left off is declined.
    calls: Vec<Option<FastPathResult>>,
}

/// An offer in a worker's hands.
pub struct FastPathRequest {
    client: Client,
    message: Message,
}

impl FastPath {
    pub(crate) fn new(client: Client) -> Self {
        Self { client }
    }

    /// Empty if no worker listens. One that has died never answers, so the caller needs a timeout.
    pub async fn make(&self, pin: Pin, calls: Vec<FastPathCall>) -> Vec<Option<FastPathResult>> {
        let subject = layout::offers(&pin.pool);
        let request =
            Request::new().payload(to_json(&FastPathBatch { format: FORMAT, pin, calls })).timeout(None);
        let Ok(reply) = self.client.send_request(subject, request).await else { return Vec::new() };
        decode::<Reply>("a reply to an offer", &reply.payload, FORMAT).map_or(Vec::new(), |reply| reply.calls)
    }

    /// Each offer goes to one worker of the pool.
    pub async fn attend(&self, pool: &Name) -> Result<impl Stream<Item = FastPathRequest> + use<>, Error> {
        let joining = self.client.queue_subscribe(layout::offers(pool), "workers".into());
        let (messages, client) =
            (bounded(async { joining.await.map_err(Error::unavailable) }).await?, self.client.clone());
        Ok(messages.map(move |message| FastPathRequest { client: client.clone(), message }))
    }
}

impl FastPathCall {
    pub fn of(call: &Call) -> Self {
        let Call { id, caller, arguments, accepted_at, trace, .. } = call;
        Self {
            id: id.clone(),
            caller: caller.clone(),
            arguments: arguments.clone(),
            accepted_at: *accepted_at,
            trace: trace.clone(),
        }
    }

    pub fn span(&self, pool: &Name) -> Span {
        let span = message_span("process", "consumer", (layout::OFFERS, pool), (&self.id, 0));
        span.record("skillet.attempt", 1_i64);
        adopt(span, |name| self.trace.get(name).map(String::as_str))
    }
}

impl FastPathRequest {
    pub fn offer(&self) -> Result<FastPathBatch, Error> {
        decode(&self.message.subject, &self.message.payload, FORMAT)
    }

    pub async fn answer(self, calls: Vec<Option<FastPathResult>>) {
        let Some(inbox) = self.message.reply else { return };
        // Results that are too large for a message together are declined.
        if self.client.publish(inbox.clone(), to_json(&Reply { format: FORMAT, calls })).await.is_err() {
            let _ = self.client.publish(inbox, Bytes::new()).await;
        }
    }
}
