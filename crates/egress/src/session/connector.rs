//! Requests to a URL that the operator has given, such as an MCP server's. The URL is its own grant, and the response's
//! body is streamed. The rest of the policy is a [`Session`]'s.

use std::{collections::BTreeSet, future::ready, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use http::Request;
use http_body_util::BodyExt;
use skillet_skill::{Effects, Lease, Origin, RunLimits};
use tracing::Span;
use url::Url;

use super::{Admitted, IDEMPOTENCY_KEY, Session, Timeouts};
use crate::{
    Activity, Error, Grants, InjectedOutage, RunContext, client::Client, denial::Denial, error::Reply,
};

/// A handle on the process's connection pools.
#[derive(Clone)]
pub struct Connector(pub(crate) Arc<Client>);

/// The conditions under which one request is sent.
#[derive(Clone)]
pub struct Terms {
    /// The time until the response's headers.
    pub time: Duration,
    /// The most that the response's body may hold.
    pub bytes: u64,
    pub outage: Option<Arc<InjectedOutage>>,
    pub lease: Option<Arc<dyn Lease>>,
    /// The parent of the request's span.
    pub span: Span,
}

pub type ByteStream = BoxStream<'static, Result<Bytes, Error>>;

impl Terms {
    /// For a request that is no run's own work.
    pub fn new(time: Duration, bytes: u64) -> Self {
        Self { time, bytes, outage: None, lease: None, span: Span::none() }
    }

    pub fn of(run: &RunContext) -> Self {
        let RunLimits { timeout: time, http_bytes: bytes, .. } = run.limits;
        Self { time, bytes, outage: run.outage.clone(), lease: run.lease.clone(), span: Span::current() }
    }
}

impl Connector {
    /// Sends `request` to `url`. It counts as a write if it has an idempotency key, whatever its method.
    pub async fn send(
        &self,
        url: &Url,
        request: Request<Bytes>,
        terms: Terms,
    ) -> (Reply<ByteStream>, Activity) {
        let Terms { time, bytes, outage, lease, span } = terms;
        let run = RunContext {
            arguments: "",
            idempotency_key: "",
            attempt: 1,
            subject: None,
            limits: RunLimits { timeout: time, http_timeout: time, ..RunLimits::default() },
            needs: &BTreeSet::new(),
            effects: Effects::None,
            mocks: None,
            outage,
            lease,
            write_log: None,
            other_keys: None,
            request_log: None,
            step: "",
        };
        let session = Session { span, ..Session::new(self.0.clone(), &Grants::default(), &run, None) };
        let (head, body) = request.into_parts();
        let is_write = head.headers.contains_key(IDEMPOTENCY_KEY);
        let mut request = reqwest::Request::new(head.method, url.clone());
        *request.headers_mut() = head.headers;
        *request.body_mut() = (!body.is_empty()).then(|| body.into());
        let admitted = Admitted { origin: Origin::of(url), request, is_write, log_entry: None };
        let reply =
            session.exchange(admitted, Timeouts::default(), |body| ready(Ok(limited(body, bytes)))).await;
        (reply, session.take_activity())
    }
}

fn limited(body: reqwest::Body, limit: u64) -> ByteStream {
    let mut received = 0;
    let count = move |chunk: Result<Bytes, _>| {
        let chunk = chunk.map_err(|_| Error::ResponseIncomplete)?;
        received += chunk.len() as u64;
        if received > limit { Err(Error::Denied(Denial::ByteLimit(limit))) } else { Ok(chunk) }
    };
    body.into_data_stream().map(count).boxed()
}
