//! The SDK's HTTP client, on `egress`.
//!
//! No method returns an error for a failed request, because the SDK would log it, or would send the request again.
//! The failure goes to the request's exchange, or else ends the connection.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::StreamExt;
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use rmcp::{
    ErrorData,
    model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, RequestId},
    transport::{
        StreamableHttpClientTransport,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
            StreamableHttpPostResponse as Posted,
        },
    },
};
use skillet_egress::{Activity, ByteStream, Connector, Error, Terms, offload};
use skillet_skill::Redactor;

use super::{
    events::{Events, events},
    refusal,
};
use crate::{
    exchange::{Exchange, Unanswered},
    inbox::{Inbox, MESSAGE_BYTES, REQUEST_COST},
    server::Endpoint,
};

const SESSION_ID: &str = "mcp-session-id";
/// The time until the headers of a response that no call waits for, such as a handshake's.
const OWN_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

type Headers = HashMap<HeaderName, HeaderValue>;
type Sent<T> = Result<T, StreamableHttpError<Infallible>>;

#[derive(Clone)]
pub(crate) struct HttpClient {
    pub connector: Connector,
    pub endpoint: Arc<Endpoint>,
    pub inbox: Arc<Inbox>,
    /// Whether to keep a stream open for the server's notifications.
    pub listens: bool,
}

impl HttpClient {
    pub fn into_transport(self) -> StreamableHttpClientTransport<Self> {
        // The SDK is not given the URL or the operator's headers, so it cannot log them.
        let config = StreamableHttpClientTransportConfig::with_uri("")
            .reinit_on_expired_session(false)
            .max_concurrent_requests(usize::MAX);
        StreamableHttpClientTransport::with_client(self, config)
    }

    fn headers(&self, session: Option<&str>, from_sdk: Headers) -> HeaderMap {
        let mut headers = self.endpoint.headers.clone();
        headers.extend(from_sdk);
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        set(&mut headers, SESSION_ID, session);
        headers
    }

    /// A request without `terms` is the session's own.
    async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
        terms: Option<Terms>,
    ) -> (Result<Response<ByteStream>, Error>, Activity) {
        let mut request = Request::new(body);
        *request.method_mut() = method;
        *request.headers_mut() = headers;
        let terms = terms.unwrap_or_else(|| Terms::new(OWN_REQUEST_TIMEOUT, MESSAGE_BYTES as u64));
        self.connector.send(&self.endpoint.url, request, terms).await
    }

    async fn post(
        &self,
        message: &ClientJsonRpcMessage,
        mut headers: HeaderMap,
        exchange: Option<&Arc<Exchange>>,
    ) -> Result<Posted, Unanswered> {
        let server = &self.inbox.server;
        let had_a_session = headers.contains_key(SESSION_ID);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        set(&mut headers, "idempotency-key", exchange.and_then(|it| it.idempotency_key.as_deref()));
        let body = serde_json::to_vec(message).map_err(skillet_skill::Failure::of_template)?;
        let terms = exchange.and_then(|exchange| exchange.terms());
        if exchange.is_some_and(|exchange| !exchange.begin_sending()) {
            return Ok(Posted::Accepted);
        }
        let (reply, activity) = self.send(Method::POST, headers, body.into(), terms).await;
        let (head, body) =
            reply.map_err(|error| refusal::no_response(server, &error, &activity))?.into_parts();
        if !head.status.is_success() {
            let said = read(body, Redactor::READ_BYTES).await.unwrap_or_default();
            let said = String::from_utf8_lossy(&said);
            let is_a_call = exchange.is_some_and(|exchange| exchange.is_a_call);
            let failure = refusal::of_status(server, &head, &activity, is_a_call);
            let in_doubt = activity.is_in_doubt(false) || refusal::reports_a_crash(&said);
            let failure = server.redactor.quoting(failure, &said).doubted(in_doubt);
            let has_effects = exchange.is_some_and(|exchange| exchange.idempotency_key.is_some());
            return Err(
                match had_a_session && refusal::session_is_unknown(head.status, &said, has_effects) {
                    true => Unanswered::Stale(server.unavailable("no longer knows the session")),
                    false => failure.into(),
                },
            );
        }
        let Some(id) = request_id(message).filter(|_| head.status != StatusCode::ACCEPTED) else {
            return Ok(Posted::Accepted);
        };
        let session = head.headers.get(SESSION_ID).and_then(|id| Some(id.to_str().ok()?.to_owned()));
        if is_an_event_stream(&head.headers) {
            let waiting = exchange.map(|exchange| (id.clone(), exchange.clone()));
            return Ok(Posted::Sse(events(body, self.inbox.clone(), waiting), session));
        }
        let body = read(body, usize::MAX).await.map_err(|error| refusal::cut_short(server, &error))?;
        let text = offload(body.len(), move || String::from_utf8_lossy(&body).into_owned()).await;
        let response = self.inbox.receive(text).await.and_then(|text| serde_json::from_str(&text).ok());
        match response.filter(|_| !self.inbox.awaits(id)) {
            Some(response) => Ok(Posted::Json(response, session)),
            None => Err(server
                .misbehaved("answered with something other than an MCP response")
                .doubted(true)
                .into()),
        }
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = Infallible;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Sent<Posted> {
        let exchange = self.inbox.expect_reply(&message);
        let posted = self.post(&message, self.headers(session.as_deref(), headers), exchange.as_ref());
        match &exchange {
            Some(exchange) => match exchange.abandoned.run_until_cancelled(posted).await {
                Some(Ok(posted)) => return Ok(posted),
                Some(Err(why)) => exchange.fail(why),
                None => {}
            },
            None => match posted.await {
                Ok(posted) => return Ok(posted),
                Err(why) if is_a_handshake(&message) => self.inbox.end(why.into_failure()),
                Err(_) => {}
            },
        }
        Ok(request_id(&message).map_or(Posted::Accepted, |id| {
            Posted::Json(
                JsonRpcMessage::error(ErrorData::internal_error("failed", None), Some(id.clone())),
                None,
            )
        }))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Sent<()> {
        let _ = self.send(Method::DELETE, self.headers(Some(&session), headers), Bytes::new(), None).await;
        Ok(())
    }

    /// Opens the stream of notifications, or resumes a stream after `last_event`. Neither repeats a request.
    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Sent<Events> {
        self.inbox.charge(REQUEST_COST);
        if self.inbox.broken.initialized() || (last_event.is_none() && !self.listens) {
            return Err(StreamableHttpError::ServerDoesNotSupportSse);
        }
        let mut headers = self.headers(session.as_deref(), headers);
        set(&mut headers, "last-event-id", last_event.as_deref());
        match self.send(Method::GET, headers, Bytes::new(), None).await.0 {
            Ok(response) if response.status().is_success() && is_an_event_stream(response.headers()) => {
                Ok(events(response.into_body(), self.inbox.clone(), None))
            }
            _ => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }
}

fn request_id(message: &ClientJsonRpcMessage) -> Option<&RequestId> {
    if let JsonRpcMessage::Request(request) = message { Some(&request.id) } else { None }
}

fn is_a_handshake(message: &ClientJsonRpcMessage) -> bool {
    let JsonRpcMessage::Request(sent) = message else { return false };
    matches!(sent.request, ClientRequest::InitializeRequest(_) | ClientRequest::DiscoverRequest(_))
}

fn is_an_event_stream(headers: &HeaderMap) -> bool {
    headers
        .get(CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"))
}

fn set(headers: &mut HeaderMap, name: &'static str, value: Option<&str>) {
    if let Some(value) = value.and_then(|value| HeaderValue::from_str(value).ok()) {
        headers.insert(name, value);
    }
}

/// Reads a body to its end, or until it has `enough` bytes.
async fn read(mut body: ByteStream, enough: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while bytes.len() < enough
        && let Some(chunk) = body.next().await
    {
        bytes.extend_from_slice(&chunk?);
    }
    Ok(bytes)
}
