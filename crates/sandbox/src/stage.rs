//! The world of a test case: its own grants and clock, and scripted replies in place of the network.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use skillet_skill::{
    cases::{Outage, Reply, Response},
    text::clip,
};
use wasmtime_wasi::HostWallClock;

use crate::Grants;

/// Of each body that a case can look at.
const KEPT_BODY_CHARS: usize = 64 << 10;
const KEPT_REQUESTS: usize = 200;

/// Lasts through every attempt and step of one call.
pub struct Stage {
    pub(crate) grants: Grants,
    pub(crate) clock: Option<StoppedClock>,
    opened: Instant,
    script: Mutex<(Vec<Reply>, Played)>,
}

/// What has happened on a stage.
#[derive(Clone, Default)]
pub struct Played {
    pub requests: Vec<Value>,
    pub unscripted: Vec<String>,
    /// When the first request that met a fault was sent, by [`Stage::elapsed`].
    pub first_fault: Option<Duration>,
    /// Waits that were counted and not sat through.
    pub skipped: Duration,
}

/// Since 1970.
#[derive(Clone, Copy)]
pub(crate) struct StoppedClock(Duration);

impl Stage {
    pub fn new(grants: Grants, replies: Vec<Reply>, since_1970: Option<Duration>) -> Self {
        let script = Mutex::new((replies, Played::default()));
        Self { grants, clock: since_1970.map(StoppedClock), opened: Instant::now(), script }
    }

    pub fn skip(&self, wait: Duration) {
        self.script.lock().1.skipped += wait;
    }

    pub fn skipped(&self) -> Duration {
        self.script.lock().1.skipped
    }

    pub fn elapsed(&self) -> Duration {
        self.opened.elapsed() + self.skipped()
    }

    pub fn played(&self) -> Played {
        self.script.lock().1.clone()
    }

    /// The reply's delay, and what comes after it.
    pub(crate) fn reply(
        &self,
        request: &reqwest::Request,
        patience: Duration,
    ) -> (Duration, Result<Response, Outage>) {
        let (method, url, now) = (request.method().as_str(), request.url(), self.elapsed());
        let (replies, played) = &mut *self.script.lock();
        if played.requests.len() < KEPT_REQUESTS {
            let text = |bytes| Value::from(clip(&String::from_utf8_lossy(bytes), KEPT_BODY_CHARS));
            let headers =
                request.headers().iter().map(|(name, value)| (name.to_string(), text(value.as_bytes())));
            let query = url.query_pairs().map(|(name, value)| (name.into(), value.into()));
            let body = text(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
            let (headers, query) = (Map::from_iter(headers), Map::from_iter(query));
            played.requests.push(json!({"method": method, "url": url.as_str(), "query": query, "headers": headers, "body": body}));
        }
        let Some(reply) =
            replies.iter_mut().find(|reply| reply.times != Some(0) && reply.matches(method, url))
        else {
            played.unscripted.push(format!("{method} {url}"));
            return (Duration::ZERO, Err(Outage::Refused));
        };
        reply.times = reply.times.map(|left| left - 1);
        if reply.is_a_fault() || reply.delay >= patience {
            played.first_fault.get_or_insert(now);
        }
        if reply.delay >= patience {
            (Duration::ZERO, Err(Outage::Timeout))
        } else {
            (reply.delay, reply.answer.clone())
        }
    }
}

impl HostWallClock for StoppedClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}
