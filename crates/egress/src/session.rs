//! Applies the policy to the requests of one run. Bodies are buffered whole, within the run's limit on bytes.

mod connector;
mod transfer;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use bytes::{Bytes, BytesMut};
pub use connector::{ByteStream, Connector, Terms};
use http::{HeaderValue, Method, Request, Response, header::CONTENT_LENGTH};
use http_body::Body;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use skillet_skill::{Effects, Grant, Lease, Origin, RunLimits};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};
pub use transfer::{SaveTo, Segment};
use url::{Position, Url};

use crate::{
    Activity, Error, Grants, InjectedOutage, RunContext,
    activity::Effect,
    client::{Client, ConnectOptions},
    denial::Denial,
    error::Reply,
    idempotency::KeyGenerator,
    mocks::MockTransport,
    request_log::{RequestRecorder, request_result},
    sole_key::SoleKey,
    span,
    write_log::RepeatDetector,
};

const MAX_CONCURRENT_REQUESTS: usize = 8;
const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// Some servers let these headers turn a GET into a write.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

pub struct Session {
    client: Arc<Client>,
    mocks: Option<MockTransport>,
    outage: Option<Arc<InjectedOutage>>,
    /// The parent of each request's span. It is kept here because requests may be sent from other tasks.
    span: tracing::Span,
    /// The entries of [`Grants::http`] that the manifest asks for.
    origins: BTreeMap<Origin, Origin>,
    may_write: bool,
    lease: Option<Arc<dyn Lease>>,
    started: Instant,
    limits: RunLimits,
    request_count: AtomicU64,
    bytes_left: AtomicU64,
    permits: Semaphore,
    keys: Mutex<KeyGenerator>,
    repeats: Option<RepeatDetector>,
    sole_key: Option<SoleKey>,
    recorder: Option<RequestRecorder>,
    activity: Mutex<Activity>,
}

/// The timeouts that one request asks for. They can only shorten the run's own limits.
#[derive(Clone, Copy, Default)]
pub struct Timeouts {
    pub connect: Option<Duration>,
    pub response: Option<Duration>,
}

/// A request that the policy allows.
struct Admitted {
    origin: Origin,
    request: reqwest::Request,
    is_write: bool,
    /// The entry that this request added to the write log, if any.
    log_entry: Option<String>,
}

impl Session {
    pub(crate) fn new(
        client: Arc<Client>,
        grants: &Grants,
        run: &RunContext,
        recorder: Option<RequestRecorder>,
    ) -> Self {
        let origins = run.needs.iter().filter_map(|need| match need {
            Grant::Http(origin) => Some((origin.clone(), grants.http.get(origin)?.clone())),
            _ => None,
        });
        Self {
            client,
            mocks: run.mocks.map(|mocks| MockTransport::new(mocks.clone(), run.limits.timeout)),
            outage: run.outage.clone(),
            span: tracing::Span::current(),
            origins: origins.collect(),
            may_write: run.effects != Effects::None,
            lease: run.lease.clone(),
            started: Instant::now(),
            limits: run.limits,
            request_count: AtomicU64::new(0),
            bytes_left: run.limits.http_bytes.into(),
            permits: Semaphore::new(MAX_CONCURRENT_REQUESTS),
            keys: KeyGenerator::new(run.idempotency_key, SystemTime::now()).into(),
            repeats: run.write_log.clone().map(|log| RepeatDetector::new(log, run.step, run.arguments)),
            sole_key: run.other_keys.clone().map(|log| SoleKey::new(log, run.step, run.idempotency_key)),
            recorder,
            activity: Mutex::default(),
        }
    }

    /// Sends a request if the policy allows it. A redirect is returned, not followed.
    ///
    /// Requests count towards the run's limit in the order of these calls, whichever future is polled first.
    pub fn send<B>(
        self: Arc<Self>,
        request: Request<B>,
        timeouts: Timeouts,
    ) -> impl Future<Output = Reply> + Send
    where
        B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + Unpin + 'static,
    {
        let is_over_limit = self.request_count.fetch_add(1, Relaxed) >= u64::from(self.limits.http_requests);
        async move {
            if is_over_limit {
                return Err(Error::Denied(Denial::RequestLimit(self.limits.http_requests)));
            }
            let (head, body) = request.into_parts();
            let body = self.read_body(body, |error| Error::RequestBody(Box::new(error)));
            let admitted = self.admit(head, body).await?;
            self.exchange(admitted, timeouts, |body| self.read_body(body, |_| Error::ResponseIncomplete))
                .await
        }
    }

    /// Records random bytes that the run drew, so that a nonce made of them does not change a write's idempotency key.
    pub fn record_random(&self, bytes: &[u8]) {
        self.keys.lock().record_random(bytes);
    }

    /// Resolves when mocked timeouts, which are counted but not waited for, have used up the run's time limit.
    /// The caller must then end the run as timed out. Without mocks, this never resolves.
    pub async fn mock_time_expired(&self) {
        match &self.mocks {
            Some(mocks) => mocks.time_expired.notified().await,
            None => std::future::pending().await,
        }
    }

    /// Takes the record of the run's requests. A request that has not finished by now counts as in flight.
    pub fn take_activity(&self) -> Activity {
        std::mem::take(&mut *self.activity.lock())
    }

    /// Checks a request against the grants, reads its body if it passes, and adds an idempotency key to a write.
    async fn admit(
        &self,
        mut head: http::request::Parts,
        body: impl Future<Output = Result<Bytes, Error>>,
    ) -> Result<Admitted, Error> {
        let url = Url::parse(&head.uri.to_string()).map_err(|_| Error::InvalidUrl)?;
        let origin = Origin::of(&url);
        let Some(server) = self.origins.get(&origin) else {
            return Err(Error::Denied(Denial::Origin(origin)));
        };
        if head.method == Method::CONNECT {
            return Err(Error::InvalidMethod);
        }
        let is_read = matches!(head.method, Method::GET | Method::HEAD);
        let overridden = METHOD_OVERRIDES.iter().find_map(|name| head.headers.get(*name));
        let is_write = !is_read || overridden.is_some();
        if is_write && !self.may_write {
            let method = overridden.map_or(head.method.as_str(), |value| value.to_str().unwrap_or_default());
            return Err(Error::Denied(Denial::Method(method.into())));
        }
        let body = body.await?;
        // A length that is too short would make the rest of the body another request on a shared connection.
        head.headers.remove(CONTENT_LENGTH);
        let mut log_entry = None;
        if is_write && !head.headers.contains_key(IDEMPOTENCY_KEY) {
            let method = head.method.as_str();
            let key = self.keys.lock().key_for(method, &url, &head.headers, &body, SystemTime::now());
            if let Some(repeats) = &self.repeats {
                log_entry = repeats.check(&key, method, &url, &body).await.map_err(Error::Denied)?;
            }
            let key = match &self.sole_key {
                Some(sole_key) => sole_key.in_place_of(key),
                None => key,
            };
            let key = HeaderValue::try_from(key).map_err(|error| Error::Internal(error.to_string()))?;
            head.headers.insert(IDEMPOTENCY_KEY, key);
        }
        if let Some(sole_key) = self.sole_key.as_ref().filter(|_| is_write) {
            sole_key.before_sending(&head.headers[IDEMPOTENCY_KEY]).await;
        }
        if !is_read {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let target = Url::parse(&format!("{server}{}", &url[Position::BeforePath..Position::AfterQuery]));
        let mut request = reqwest::Request::new(head.method, target.map_err(|_| Error::InvalidUrl)?);
        *request.headers_mut() = head.headers;
        *request.body_mut() = (!body.is_empty()).then(|| body.into());
        Ok(Admitted { origin, request, is_write, log_entry })
    }

    /// Sends an admitted request within its time limits, and records its effect. `read` takes the response's body.
    async fn exchange<T, F: Future<Output = Result<T, Error>>>(
        &self,
        admitted: Admitted,
        timeouts: Timeouts,
        read: impl FnOnce(reqwest::Body) -> F,
    ) -> Reply<T> {
        let Admitted { origin, mut request, is_write, log_entry } = admitted;
        let _permit = self.permits.acquire().await;
        let logged = self.recorder.as_ref().map(|recorder| (&recorder.log, recorder.add(&origin, &request)));
        // Reads wait for the lease too, because some servers act on a GET.
        if let Some(lease) = &self.lease {
            // A ticket must show the write even if this worker dies. Storing it confirms the lease as well.
            if let Some((log, _)) = logged.filter(|_| is_write) {
                log.store().await;
            }
            lease.confirm().await;
        }
        let span = span::open(&self.span, &mut request);
        self.activity.lock().in_flight.push(origin.clone());
        let time_limit = timeouts.response.into_iter().fold(self.limits.http_timeout, Ord::min);
        let run_time_left = self.limits.timeout.saturating_sub(self.started.elapsed());
        let connect =
            ConnectOptions::new(timeouts.connect, time_limit.min(run_time_left), self.lease.clone());
        let reply = timeout(time_limit, async {
            let send = self.transmit(request, time_limit, connect);
            let response = match &self.outage {
                Some(outage) => Box::pin(outage.intercept(is_write, send)).await,
                None => send.await,
            };
            let (head, body) = response?.into_parts();
            Ok(Response::from_parts(head, read(body).await?))
        });
        let result = reply.await.unwrap_or(Err(Error::ResponseTimeout));
        span::close(span, &result);
        if let Some((log, number)) = logged {
            log.finish(number, request_result(result.as_ref().map(Response::status)));
        }

        let effect = Effect::of(is_write, &result);
        if let (Effect::None, Some(repeats), Some(entry)) = (effect, &self.repeats, log_entry) {
            repeats.forget(&entry).await;
        }
        self.activity.lock().finish_request(&origin, effect, &result);
        result
    }

    /// Gets the response from the mocks, or else from the network.
    async fn transmit(
        &self,
        request: reqwest::Request,
        time_limit: Duration,
        connect: ConnectOptions,
    ) -> Reply<reqwest::Body> {
        Ok(match &self.mocks {
            Some(mocks) => mocks.send(request, time_limit).await?.map(Into::into),
            None => self.client.send(request, connect).await?.into(),
        })
    }

    /// Buffers a body, and charges its bytes to the run's limit.
    async fn read_body<B: Body<Data = Bytes> + Unpin>(
        &self,
        mut body: B,
        map_error: fn(B::Error) -> Error,
    ) -> Result<Bytes, Error> {
        let mut buffer = BytesMut::new();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(map_error)?.into_data() else { continue };
            self.bytes_left
                .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(data.len() as u64))
                .map_err(|_| Error::Denied(Denial::ByteLimit(self.limits.http_bytes)))?;
            buffer.extend_from_slice(&data);
        }
        Ok(buffer.freeze())
    }
}

#[cfg(test)]
mod tests;
