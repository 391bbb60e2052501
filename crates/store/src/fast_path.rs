//! The messages of the fast path, on which a router has a worker run quick, pure calls before anything is stored. A
//! fast-path request is not stored and binds nobody: a call that gets no result in time is queued like any other.

use std::{collections::BTreeMap, sync::Arc};

use async_nats::Message;
use bytes::Bytes;
use futures::{Stream, StreamExt};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_engine::{Call, InvocationId, Outcome, Pin, Progress};
use skillet_skill::{JsonText, Name};
use skillet_telemetry::with_remote_parent;
use tracing::Span;

use crate::{
    Result,
    backend::Bus,
    layout,
    queue::message_span,
    stream::{decode, to_json},
};

const FORMAT: u32 = 1;
/// A worker that knows only format 1 would run a call without its subject, and so must decline the batch.
const FORMAT_WITH_SUBJECTS: u32 = 2;

#[derive(Clone)]
pub struct FastPath(pub(crate) Arc<dyn Bus>);

/// Calls of one skill, which itself calls no other skill.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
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
    /// The results, in the order of the batch. A call whose result is `None` or missing was declined.
    calls: Vec<Option<FastPathResult>>,
}

/// A batch that a worker has received, and must reply to.
pub struct FastPathRequest {
    bus: Arc<dyn Bus>,
    message: Message,
}

impl FastPath {
    /// Returns no results if no worker listens. A worker that has died never replies, so the caller needs a timeout.
    pub async fn send(&self, pin: Pin, calls: Vec<FastPathCall>) -> Vec<Option<FastPathResult>> {
        let subject = layout::fast_path(&pin.pool);
        let format =
            if calls.iter().any(|call| call.subject.is_some()) { FORMAT_WITH_SUBJECTS } else { FORMAT };
        let reply = self.0.request(subject, to_json(&FastPathBatch { format, pin, calls })).await;
        let reply = reply.and_then(|reply| decode::<Reply>("a fast-path reply", &reply, FORMAT).ok());
        reply.map_or(Vec::new(), |reply| reply.calls)
    }

    /// Each request goes to one of the pool's subscribers.
    pub async fn subscribe(&self, pool: &Name) -> Result<impl Stream<Item = FastPathRequest> + use<>> {
        let bus = self.0.clone();
        let messages = bus.subscribe(layout::fast_path(pool), Some(layout::WORKER_GROUP)).await?;
        Ok(messages.map(move |message| FastPathRequest { bus: bus.clone(), message }))
    }
}

impl FastPathCall {
    pub fn of(call: &Call) -> Self {
        Self {
            id: call.id.clone(),
            caller: call.caller.clone(),
            subject: call.subject.clone(),
            arguments: call.arguments.clone(),
            accepted_at: call.accepted_at,
            trace: call.trace.clone(),
        }
    }

    pub fn span(&self, pool: &Name) -> Span {
        let span = message_span("process", layout::FAST_PATH, pool, &self.id, 0);
        span.record("skillet.attempt", 1_i64);
        with_remote_parent(span, |name| self.trace.get(name).map(String::as_str))
    }
}

impl FastPathRequest {
    pub fn batch(&self) -> Result<FastPathBatch> {
        decode(&self.message.subject, &self.message.payload, FORMAT_WITH_SUBJECTS)
    }

    pub async fn reply(self, calls: Vec<Option<FastPathResult>>) {
        let Some(inbox) = self.message.reply else { return };
        // Results that are too large for a message together are declined.
        if self.bus.publish(inbox.to_string(), to_json(&Reply { format: FORMAT, calls })).await.is_err() {
            let _ = self.bus.publish(inbox.to_string(), Bytes::new()).await;
        }
    }
}
