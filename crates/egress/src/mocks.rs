//! The mocks of a test case: its own grants and clock, and scripted replies in place of the network.

use std::{sync::Arc, time::Duration};

use http::Response;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use skillet_skill::{
    cases::{HttpMock, NetworkError},
    text::clip,
};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use crate::{Error, Grants, error::Reply};

const MAX_LOGGED_REQUESTS: usize = 200;
const MAX_LOGGED_BODY_CHARS: usize = 64 << 10;

/// One set of mocks lasts through every attempt and step of a call.
pub struct Mocks {
    pub(crate) grants: Grants,
    /// The time since 1970 at which the skill's wall clock stands still, if the case sets one.
    pub fixed_time: Option<Duration>,
    created: Instant,
    replies: Mutex<Vec<HttpMock>>,
    log: Mutex<MockLog>,
}

/// What the mocks have observed, for a case's assertions.
#[derive(Clone, Default)]
pub struct MockLog {
    pub requests: Vec<Value>,
    /// Each request that matched no reply, and the key of `given` that lacks one.
    pub unscripted: Vec<(String, &'static str)>,
    /// How long after the start, skipped waits included, the first request that met a fault was sent.
    pub first_fault: Option<Duration>,
    /// The total of the waits that were counted but not waited for.
    pub skipped: Duration,
}

/// Answers the requests of one run from the mocks.
pub(crate) struct MockTransport {
    mocks: Arc<Mocks>,
    /// The run's deadline, which each skipped timeout brings forward.
    deadline: Mutex<Instant>,
    pub time_expired: Notify,
}

impl Mocks {
    pub fn new(grants: Grants, replies: Vec<HttpMock>, fixed_time: Option<Duration>) -> Self {
        Self { grants, fixed_time, created: Instant::now(), replies: replies.into(), log: Mutex::default() }
    }

    /// Counts a wait as if it had passed, so that a case with retries or timeouts finishes at once.
    pub fn skip(&self, wait: Duration) {
        self.log.lock().skipped += wait;
    }

    pub fn skipped(&self) -> Duration {
        self.log.lock().skipped
    }

    pub fn log(&self) -> MockLog {
        self.log.lock().clone()
    }

    /// Adds to the `requests` that the case's assertions see.
    pub fn record(&self, request: Value) {
        let mut log = self.log.lock();
        if log.requests.len() < MAX_LOGGED_REQUESTS {
            log.requests.push(request);
        }
    }

    pub fn record_unscripted(&self, request: String, key: &'static str) {
        self.log.lock().unscripted.push((request, key));
    }

    /// Logs a request, and uses up the first reply that matches it.
    fn take_reply(&self, request: &reqwest::Request, time_limit: Duration) -> Option<HttpMock> {
        let method = request.method().as_str();
        let url = request.url();
        self.record(to_json(request));
        let mut replies = self.replies.lock();
        let mut unused = replies.iter_mut().filter(|reply| reply.times != Some(0));
        let Some(reply) = unused.find(|reply| reply.matches(method, url)) else {
            self.record_unscripted(format!("{method} {url}"), "http");
            return None;
        };
        reply.times = reply.times.map(|left| left - 1);
        let mut log = self.log.lock();
        if log.first_fault.is_none() && (reply.is_a_fault() || reply.delay >= time_limit) {
            log.first_fault = Some(self.created.elapsed() + log.skipped);
        }
        Some(reply.clone())
    }
}

impl MockTransport {
    pub fn new(mocks: Arc<Mocks>, run_timeout: Duration) -> Self {
        Self { mocks, deadline: Mutex::new(Instant::now() + run_timeout), time_expired: Notify::new() }
    }

    pub async fn send(&self, request: reqwest::Request, timeout: Duration) -> Reply {
        let time_limit = timeout.min(self.time_left());
        let reply = self.mocks.take_reply(&request, time_limit).ok_or(Error::ConnectionRefused)?;
        if reply.delay >= time_limit {
            return Err(self.skip_timeout(timeout).await);
        }
        sleep(reply.delay).await;
        let response = match reply.answer {
            Ok(response) => response,
            Err(NetworkError::Refused) => return Err(Error::ConnectionRefused),
            Err(NetworkError::Reset) => return Err(Error::ConnectionTerminated),
            Err(NetworkError::Timeout) => return Err(self.skip_timeout(timeout).await),
        };
        let head = Response::builder().status(response.status);
        let head = response.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        head.body(response.body).map_err(|error| Error::Internal(format!("the scripted reply: {error}")))
    }

    /// Counts a request's timeout without waiting for it. If the run would time out first, this never returns.
    async fn skip_timeout(&self, timeout: Duration) -> Error {
        let time_left = self.time_left();
        self.mocks.skip(timeout.min(time_left));
        if timeout >= time_left {
            self.time_expired.notify_one();
            return std::future::pending().await;
        }
        *self.deadline.lock() -= timeout;
        Error::ResponseTimeout
    }

    fn time_left(&self) -> Duration {
        self.deadline.lock().saturating_duration_since(Instant::now())
    }
}

fn to_json(request: &reqwest::Request) -> Value {
    let text = |bytes| Value::from(clip(&String::from_utf8_lossy(bytes), MAX_LOGGED_BODY_CHARS));
    let headers = request.headers().iter().map(|(name, value)| (name.to_string(), text(value.as_bytes())));
    let query = request.url().query_pairs().map(|(name, value)| (name.into(), value.into()));
    json!({
        "method": request.method().as_str(),
        "url": request.url().as_str(),
        "query": Map::from_iter(query),
        "headers": Map::from_iter(headers),
        "body": text(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default()),
    })
}
