//! A guest's requests through `wasi:http`. Bodies are held whole, within the run's limit on bytes.

mod client;
mod connect;
mod effect;
mod guard;
mod keys;
mod repeats;
mod scripted;
mod span;

use std::{
    collections::BTreeMap,
    error::Error as _,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use bytes::{Bytes, BytesMut};
pub(crate) use client::Client;
use client::SendError;
use connect::Terms;
use effect::{Effect, is_read, written_method};
pub(crate) use guard::FAKE_IP;
use guard::NotGranted;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Full};
use keys::Keys;
use parking_lot::Mutex;
pub use repeats::WriteLog;
use repeats::{Repeats, Verdict};
use scripted::Scripted;
use skillet_skill::{Effects, Grant, Lease, Origin, RunLimits, retry_after};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};
use url::{Position, Url};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::{
    Grants, Input, Outage,
    denial::Denial,
    guest::{Trail, Trouble},
};

const CONNECTIONS_AT_ONCE: usize = 8;

type Transfer = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub(crate) struct Outbound {
    requests: u32,
    shared: Arc<Shared>,
}

struct Shared {
    client: Arc<Client>,
    scripted: Option<Scripted>,
    outage: Option<Arc<Outage>>,
    /// Requests are sent from tasks of their own.
    span: tracing::Span,
    /// As in [`Grants::http`], but only what the manifest asks for too.
    origins: BTreeMap<Origin, Origin>,
    may_write: bool,
    lease: Option<Arc<dyn Lease>>,
    started: Instant,
    limits: RunLimits,
    bytes_left: AtomicU64,
    connections: Semaphore,
    keys: Mutex<Keys>,
    repeats: Option<Repeats>,
    trail: Trail,
}

/// A request that the grants allow.
struct Admitted {
    origin: Origin,
    request: reqwest::Request,
    /// Its entry in the [`WriteLog`], if sending it made one.
    logged: Option<String>,
}

impl Outbound {
    pub fn new(client: Arc<Client>, grants: &Grants, input: &Input, limits: RunLimits, trail: Trail) -> Self {
        let origins = input.needs.iter().filter_map(|need| match need {
            Grant::Http(origin) => Some((origin.clone(), grants.http.get(origin)?.clone())),
            _ => None,
        });
        let shared = Shared {
            client,
            scripted: input.stage.map(|stage| Scripted::new(stage.clone(), limits.timeout)),
            outage: input.outage.clone(),
            span: tracing::Span::current(),
            origins: origins.collect(),
            may_write: input.effects != Effects::None,
            lease: input.lease.clone(),
            started: Instant::now(),
            limits,
            bytes_left: limits.http_bytes.into(),
            connections: Semaphore::new(CONNECTIONS_AT_ONCE),
            keys: Keys::new(input.idempotency_key, SystemTime::now()).into(),
            repeats: input.write_log.clone().map(|log| Repeats::new(log, input.step, input.arguments)),
            trail,
        };
        Self { requests: 0, shared: shared.into() }
    }

    pub fn note_random(&self, bytes: &[u8]) {
        self.shared.keys.lock().note_random(bytes);
    }

    /// Returns once the timeouts that a stage skipped would have used up the run's time.
    pub fn time_skipped_out(&self) -> impl Future<Output = ()> + use<> {
        let shared = self.shared.clone();
        async move {
            match &shared.scripted {
                Some(scripted) => scripted.out_of_time.notified().await,
                None => std::future::pending().await,
            }
        }
    }
}

impl WasiHttpHooks for Outbound {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Transfer,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Transfer), Error>> + Send> {
        self.requests = self.requests.saturating_add(1);
        let (shared, number) = (self.shared.clone(), self.requests);
        Box::new(async move {
            if number > shared.limits.http_requests {
                return Err(shared.deny(Denial::HttpRequests(shared.limits.http_requests)));
            }
            let response = shared.exchange(request, options.unwrap_or_default()).await?;
            Ok((
                response.map(|body| Full::new(body).map_err(Into::into).boxed_unsync()),
                Box::new(async { Ok(()) }) as Transfer,
            ))
        })
    }
}

impl Shared {
    async fn exchange(
        &self,
        request: Request<WasiBody>,
        options: RequestOptions,
    ) -> Result<Response<Bytes>, Error> {
        let Admitted { origin, mut request, logged } = self.admit(request).await?;
        let _turn = self.connections.acquire().await;
        // Even a GET can be what pays.
        if let Some(lease) = &self.lease {
            lease.confirm().await;
        }
        let span = span::open(&self.span, &mut request);
        let is_write = written_method(request.method(), request.headers()).is_some();
        {
            let mut seen = self.trail.0.lock();
            seen.awaited.push(origin.clone());
            seen.unsettled += 1;
        }
        let patience = options.first_byte_timeout.into_iter().fold(self.limits.http_timeout, Ord::min);
        let time_left = self.limits.timeout.saturating_sub(self.started.elapsed());
        let terms = Terms::new(options.connect_timeout, patience.min(time_left), self.lease.clone());
        let sent = timeout(patience, self.send(request, patience, terms))
            .await
            .unwrap_or(Err(Error::HttpResponseTimeout));
        span::close(span, &sent);

        let effect = Effect::of(is_write, sent.as_ref().map(Response::status));
        if let (Effect::None, Some(repeats), Some(entry)) = (effect, &self.repeats, logged) {
            repeats.forget(&entry).await;
        }
        let mut seen = self.trail.0.lock();
        if let Some(index) = seen.awaited.iter().position(|awaited| *awaited == origin) {
            seen.awaited.remove(index);
        }
        // The run may have ended meanwhile, and taken the counts.
        seen.unsettled = seen.unsettled.saturating_sub(u32::from(effect != Effect::Unknown));
        seen.writes += u32::from(effect == Effect::Possible);
        let what = match &sent {
            Ok(response) if is_transient(response.status()) => {
                Some(format!("{origin} answered {}", response.status()))
            }
            Ok(_) | Err(Error::HttpRequestDenied | Error::HttpResponseBodySize(_)) => None,
            Err(error) => Some(format!("its request to {origin} failed ({error})")),
        };
        // Runtimes look for files that they can do without. What happened since is the likelier cause.
        seen.denied.take_if(|denial| what.is_some() && matches!(denial, Denial::File(_)));
        seen.trouble = what.map(|what| Trouble {
            what,
            timed_out: matches!(sent, Err(Error::HttpResponseTimeout | Error::ConnectionTimeout)),
            retry_after: sent
                .as_ref()
                .ok()
                .and_then(|response| retry_after(|name| response.headers().get(name)?.to_str().ok())),
        });
        sent
    }

    async fn admit(&self, request: Request<WasiBody>) -> Result<Admitted, Error> {
        let (mut head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        let origin = Origin::of(&url);
        let Some(server) = self.origins.get(&origin) else { return Err(self.deny(Denial::Origin(origin))) };
        if head.method == Method::CONNECT {
            return Err(Error::HttpRequestMethodInvalid);
        }
        let written = written_method(&head.method, &head.headers).map(str::to_owned);
        if let Some(method) = written.clone().filter(|_| !self.may_write) {
            return Err(self.deny(Denial::Method(method)));
        }
        let body = self.collect(body, |error| error).await?;
        // A length that is too short would make the rest of the body another request on a shared connection.
        head.headers.remove(http::header::CONTENT_LENGTH);
        let mut logged = None;
        if written.is_some() && !head.headers.contains_key("idempotency-key") {
            let key =
                self.keys.lock().of(head.method.as_str(), &url, &head.headers, &body, SystemTime::now());
            if let Some(repeats) = &self.repeats {
                match repeats.check(&key, head.method.as_str(), &url, &body).await {
                    Verdict::Send => {}
                    Verdict::SendLogged(entry) => logged = Some(entry),
                    Verdict::Ambiguous => return Err(self.deny(Denial::AmbiguousWrite(origin))),
                    // The worker drops the run.
                    Verdict::ClaimLost => std::future::pending().await,
                }
            }
            let key = HeaderValue::try_from(key).map_err(|_| Error::InternalError(None))?;
            head.headers.insert("idempotency-key", key);
        }
        if !is_read(&head.method) {
            head.headers.insert(http::header::CONTENT_LENGTH, body.len().into());
        }
        let target = Url::parse(&format!("{server}{}", &url[Position::BeforePath..Position::AfterQuery]));
        let mut request =
            reqwest::Request::new(head.method, target.map_err(|_| Error::HttpRequestUriInvalid)?);
        (*request.headers_mut(), *request.body_mut()) =
            (head.headers, (!body.is_empty()).then(|| body.into()));
        Ok(Admitted { origin, request, logged })
    }

    async fn send(
        &self,
        request: reqwest::Request,
        patience: Duration,
        terms: Terms,
    ) -> Result<Response<Bytes>, Error> {
        if let Some(outage) = &self.outage {
            outage.was_met.store(true, Relaxed);
            let Some(status) = outage.status else { return std::future::pending().await };
            return Response::builder()
                .status(status)
                .body(Bytes::new())
                .map_err(|_| Error::InternalError(None));
        }
        if let Some(scripted) = &self.scripted {
            let (head, body) = scripted.answer(request, patience).await?.into_parts();
            return Ok(Response::from_parts(
                head,
                self.collect(Full::new(body), |never| match never {}).await?,
            ));
        }
        let response = self.client.send(request, terms).await.map_err(|error| match error {
            SendError::NoClient(why) => {
                tracing::error!("guests' HTTP cannot be set up: {why}");
                Error::ConfigurationError
            }
            SendError::Failed(error) => self.translate(&error),
        })?;
        let (head, body) = Response::<reqwest::Body>::from(response).into_parts();
        Ok(Response::from_parts(head, self.collect(body, |_| Error::HttpResponseIncomplete).await?))
    }

    async fn collect<B: Body<Data = Bytes> + Unpin>(
        &self,
        mut body: B,
        broken: impl Fn(B::Error) -> Error,
    ) -> Result<Bytes, Error> {
        let mut whole = BytesMut::new();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(&broken)?.into_data() else { continue };
            if self
                .bytes_left
                .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(data.len() as u64))
                .is_err()
            {
                self.trail.deny(Denial::HttpBytes(self.limits.http_bytes));
                return Err(Error::HttpResponseBodySize(Some(self.limits.http_bytes)));
            }
            whole.extend_from_slice(&data);
        }
        Ok(whole.freeze())
    }

    fn translate(&self, error: &reqwest::Error) -> Error {
        let causes = || std::iter::successors(error.source(), |&cause| cause.source());
        if let Some(NotGranted(name, address)) = causes().find_map(|cause| cause.downcast_ref()) {
            return self.deny(Denial::Address(name.clone(), *address));
        }
        let says = |words: &str| causes().any(|cause| cause.to_string().contains(words));
        match error.is_connect() {
            true if causes().any(|cause| cause.is::<connect::TimedOut>()) => Error::ConnectionTimeout,
            // The client has no types for these.
            true if says("dns error") => Error::DestinationNotFound,
            true if says("tcp connect error") || says("tunnel error") => Error::ConnectionRefused,
            true => Error::TlsProtocolError,
            false => Error::ConnectionTerminated,
        }
    }

    fn deny(&self, denial: Denial) -> Error {
        self.trail.deny(denial);
        Error::HttpRequestDenied
    }
}

fn is_transient(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}
