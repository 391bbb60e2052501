//! Requests through `wasi:http`, to the origins under the manifest's `dependencies.http`.
//!
//! ```ignore
//! let found: Places = Request::get("https://api.example.com/search").query("name", city).send()?.json()?;
//! ```

use serde::{Serialize, de::DeserializeOwned};
use wasip2::{
    http::{
        outgoing_handler,
        types::{ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme},
    },
    io::streams::StreamError,
};

use crate::Failure;

/// The most bytes that one blocking write accepts.
const WRITE_BYTES: usize = 4096;

pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

/// An HTTP response. A redirect is returned as a response, and is not followed.
#[non_exhaustive]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
    host: String,
}

impl Request {
    /// Starts a request. Do not put a caller's text in `url`; [`Request::segment`] and [`Request::query`] encode it
    /// safely.
    pub fn new(method: &str, url: &str) -> Self {
        Self { method: method.to_uppercase(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    pub fn get(url: &str) -> Self {
        Self::new("GET", url)
    }

    pub fn post(url: &str) -> Self {
        Self::new("POST", url)
    }

    /// Appends one percent-encoded segment to the path. Call this before [`Request::query`].
    pub fn segment(mut self, text: &str) -> Result<Self, Failure> {
        if ["", ".", ".."].contains(&text) {
            return Err(Failure::invalid_input(format!("{text:?} cannot be part of a URL's path."), ""));
        }
        let at = self.url.find('?').unwrap_or(self.url.len());
        let slash = if self.url[..at].ends_with('/') { "" } else { "/" };
        self.url.insert_str(at, &format!("{slash}{}", encode(text)));
        Ok(self)
    }

    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        let joint = if self.url.contains('?') { '&' } else { '?' };
        self.url += &format!("{joint}{}={}", encode(name), encode(&value.to_string()));
        self
    }

    /// Adds a header. A value that contains a line break makes [`Request::send`] fail.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_lowercase(), value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Result<Self, Failure> {
        let body = serde_json::to_vec(body)
            .map_err(|error| Failure::permanent(format!("The body is not JSON: {error}."), ""))?;
        Ok(self.header("content-type", "application/json").body(body))
    }

    /// Sends the request. Any response is `Ok`, whatever its status. Getting no response is a transient failure.
    pub fn send(self) -> Result<Response, Failure> {
        let malformed = |what: &str| {
            Failure::invalid_input(format!("A request cannot be sent, because {what} is not valid."), "")
        };
        let (scheme, rest) = self.url.split_once("://").ok_or_else(|| malformed("its URL"))?;
        let (host, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let request =
            OutgoingRequest::new(Fields::from_list(&self.headers).map_err(|_| malformed("a header"))?);
        request.set_method(&Method::Other(self.method)).map_err(|()| malformed("its method"))?;
        let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
        let url = [
            request.set_scheme(Some(&Scheme::Other(scheme.into()))),
            request.set_authority(Some(host)),
            request.set_path_with_query(Some(&path)),
        ];
        url.into_iter().collect::<Result<(), ()>>().map_err(|()| malformed("its URL"))?;

        let failed = |error: ErrorCode| {
            Failure::transient(format!(
                "The request to {host} failed: {}.",
                error.to_string().trim_start_matches("ErrorCode::")
            ))
        };
        let body = request.body().map_err(|()| malformed("its body"))?;
        let pending = outgoing_handler::handle(request, None).map_err(failed)?;
        // If the host stops reading the body, the host's response says why.
        if let Ok(stream) = body.write() {
            let _ =
                self.body.chunks(WRITE_BYTES).try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
        }
        let _ = OutgoingBody::finish(body, None);
        pending.subscribe().block();
        let response = pending
            .get()
            .and_then(Result::ok)
            .unwrap_or(Err(ErrorCode::InternalError(None)))
            .map_err(failed)?;
        let body = read(&response).ok_or_else(|| failed(ErrorCode::HttpResponseIncomplete))?;
        Ok(Response {
            status: response.status(),
            headers: response.headers().entries(),
            body,
            host: host.into(),
        })
    }
}

impl Response {
    /// Fails unless the status is 2xx: as transient for 408, 429 and 5xx, and otherwise as permanent.
    pub fn success(self) -> Result<Self, Failure> {
        // The body is cut between words, because the host could not redact half of a secret.
        let boundary = |byte: &u8| byte.is_ascii_whitespace() || b"\",<".contains(byte);
        let end = if self.body.len() <= 200 {
            self.body.len()
        } else {
            self.body[..200].iter().rposition(boundary).unwrap_or(0)
        };
        let said = String::from_utf8_lossy(&self.body[..end]).replace(char::is_control, " ");
        let message = || format!("{} answered {}. {said}", self.host, self.status).trim_end().to_owned();
        match self.status {
            200..300 => Ok(self),
            408 | 429 | 500.. => Err(Failure::transient(message())),
            _ => Err(Failure::permanent(message(), "")),
        }
    }

    /// Parses the body of a successful response as JSON.
    pub fn json<T: DeserializeOwned>(self) -> Result<T, Failure> {
        let Self { body, host, .. } = self.success()?;
        serde_json::from_slice(&body)
            .map_err(|error| Failure::transient(format!("The answer from {host} cannot be read: {error}.")))
    }
}

fn read(response: &IncomingResponse) -> Option<Vec<u8>> {
    let (body, mut whole) = (response.consume().ok()?, Vec::new());
    let stream = body.stream().ok()?;
    loop {
        match stream.blocking_read(64 << 10) {
            Ok(chunk) => whole.extend(chunk),
            Err(StreamError::Closed) => return Some(whole),
            Err(StreamError::LastOperationFailed(_)) => return None,
        }
    }
}

fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
