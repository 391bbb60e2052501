//! Sees each message of one connection before the SDK does.
//!
//! The SDK parses a message into untagged enums, which tries a large result many times over, and which keeps only the
//! fields that it knows. A reply is therefore handed to its exchange as text, and the SDK gets an empty result in its
//! place. Whatever else a server sends is charged to a budget, so that a flood ends its connection.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, RequestId};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};
use skillet_egress::offload;
use skillet_skill::{Failure, limits};
use tokio::{sync::SetOnce, task::coop::consume_budget, time::Instant};

use crate::{exchange::Exchange, server::Server};

/// A result often holds its output twice, once as escaped text.
pub(crate) const MESSAGE_BYTES: usize = 3 * limits::OUTPUT_BYTES;
const HANDSHAKE_BYTES: usize = 1 << 20;
const ID_BYTES: usize = 256;

/// The budget is renewed by each reply, and after this long.
const BUDGET_PERIOD: Duration = Duration::from_secs(10);
const BUDGET_BYTES: usize = 20_000 * MESSAGE_COST;
/// What a small message is charged, as if it had this many bytes.
const MESSAGE_COST: usize = 1 << 10;
/// What is charged for anything that makes this side send a request or a response.
pub(crate) const REQUEST_COST: usize = 100 * MESSAGE_COST;

pub(crate) struct Inbox {
    pub server: Arc<Server>,
    /// Why the connection has ended, once it has.
    pub broken: SetOnce<Failure>,
    pub tools_may_have_changed: AtomicBool,
    awaited: Mutex<HashMap<RequestId, Arc<Exchange>>>,
    budget: Mutex<Budget>,
}

struct Budget {
    since: Instant,
    spent: usize,
}

/// The keys that say what a message is.
#[derive(Deserialize)]
struct Envelope<'a> {
    /// Required, since some servers also write JSON logs to stdout.
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
}

enum Kind {
    Response { id: RequestId, names_headers: bool },
    Request { id: RequestId, is_a_ping: bool },
    ToolsChanged,
    Other,
}

impl Inbox {
    pub fn new(server: Arc<Server>) -> Self {
        Self {
            server,
            broken: SetOnce::new(),
            tools_may_have_changed: false.into(),
            awaited: Mutex::default(),
            budget: Budget::new().into(),
        }
    }

    /// Notes an outgoing message, and returns its exchange if it has one. The SDK's own messages have none.
    pub fn expect_reply(&self, message: &ClientJsonRpcMessage) -> Option<Arc<Exchange>> {
        let JsonRpcMessage::Request(sent) = message else { return None };
        let exchange = sent.request.extensions().get::<Arc<Exchange>>()?;
        let mut awaited = self.awaited.lock();
        awaited.retain(|_, earlier| !earlier.abandoned.is_cancelled());
        awaited.insert(sent.id.clone(), exchange.clone());
        Some(exchange.clone())
    }

    pub fn awaits(&self, id: &RequestId) -> bool {
        self.awaited.lock().contains_key(id)
    }

    /// Takes a message from the server, and returns what the SDK is to read in its place, if anything.
    pub async fn receive(&self, text: String) -> Option<String> {
        consume_budget().await;
        let (kind, text) = offload(text.len(), move || (Kind::of(&text), text)).await;
        let cost = text.len().max(MESSAGE_COST);
        match kind {
            Kind::Response { id, names_headers } => {
                let Some(exchange) = self.awaited.lock().remove(&id) else {
                    self.charge(cost.max(REQUEST_COST));
                    return (text.len() <= HANDSHAKE_BYTES).then_some(text);
                };
                *self.budget.lock() = Budget::new();
                // The SDK learns from a listing which arguments are also sent as headers.
                let for_sdk = match names_headers && !exchange.is_a_call {
                    true => text.clone(),
                    false => json!({"jsonrpc": "2.0", "id": id, "result": {}}).to_string(),
                };
                exchange.answer(text);
                Some(for_sdk)
            }
            Kind::Request { id, is_a_ping } => {
                self.charge(cost.max(REQUEST_COST));
                // The SDK answers a ping, and says of a method which it does not know that it is not found.
                let method = if is_a_ping { "ping" } else { "unsupported" };
                Some(json!({"jsonrpc": "2.0", "id": id, "method": method}).to_string())
            }
            Kind::ToolsChanged | Kind::Other => {
                self.tools_may_have_changed.fetch_or(matches!(kind, Kind::ToolsChanged), Relaxed);
                self.charge(cost);
                None
            }
        }
    }

    /// Counts output that nobody asked for, and ends the connection if there is too much of it.
    pub fn charge(&self, bytes: usize) {
        let mut budget = self.budget.lock();
        if budget.since.elapsed() > BUDGET_PERIOD {
            *budget = Budget::new();
        }
        budget.spent += bytes;
        if budget.spent > BUDGET_BYTES {
            self.end_flood();
        }
    }

    pub fn end_flood(&self) {
        self.end(self.server.unavailable("sent a flood of output, and its session was ended"));
    }

    /// Only the first reason is kept.
    pub fn end(&self, why: Failure) {
        let _ = self.broken.set(why);
    }
}

impl Budget {
    fn new() -> Self {
        Self { since: Instant::now(), spent: 0 }
    }
}

impl Kind {
    fn of(text: &str) -> Self {
        let Ok(Envelope { id, method, .. }) = serde_json::from_str(text) else { return Self::Other };
        let id = id.map(RawValue::get).filter(|id| id.len() <= ID_BYTES);
        match (id, method.as_deref()) {
            // This side's ids are numbers, which some servers return as text.
            (Some(id), None) => id.trim_matches('"').parse().map_or(Self::Other, |number| Self::Response {
                id: RequestId::Number(number),
                names_headers: text.contains("x-mcp-header"),
            }),
            (Some(id), Some(method)) => serde_json::from_str(id)
                .map_or(Self::Other, |id| Self::Request { id, is_a_ping: method == "ping" }),
            (None, Some("notifications/tools/list_changed")) => Self::ToolsChanged,
            _ => Self::Other,
        }
    }
}
