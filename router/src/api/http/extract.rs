//! Reads the parts of a request, and writes a JSON response. Whatever cannot be read is a problem.

use std::sync::Arc;

use axum::{
    body::HttpBody,
    extract::{self, FromRequest, FromRequestParts, Request},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::{Serialize, de::DeserializeOwned};
use skillet_http_api::headers;
use skillet_skill::{
    Code, Problem, Retry,
    text::{clip, decode},
};

use super::Error;
use crate::{access::Caller, problems::invalid};

/// The same as the limit on a gRPC message.
const MAX_BODY_BYTES: usize = 4 << 20;
const JSON: &str = "application/json";
const SEE_THE_DOCUMENT: &str = "GET /v1/openapi.json lists the fields.";

/// The caller that the guard has admitted, and the end user for whom it acts.
#[derive(Clone)]
pub(super) struct Sender {
    pub caller: Arc<Caller>,
    pub subject: Option<String>,
}

/// The one parameter of a path.
pub(super) struct Segment(pub String);

pub(super) struct Params<T>(pub T);

pub(super) struct Body<T>(pub T);

impl<S: Sync> FromRequestParts<S> for Sender {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        let unguarded =
            || Problem::new(Code::UNAUTHENTICATED, "The request passed no guard.", "", Retry::Never);
        let caller = parts.extensions.remove().ok_or_else(unguarded)?;
        Ok(Self { caller, subject: headers::subject(&parts.headers)? })
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let path = extract::Path::from_request_parts(parts, state).await;
        let not_text = |_| invalid("The path is not UTF-8.", "Percent-encode the id's UTF-8 bytes.");
        Ok(Self(path.map_err(not_text)?.0))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        let unfit = |error: extract::rejection::QueryRejection| {
            let fix = match parts.method == Method::POST {
                true => format!("A POST takes its fields in the body. {SEE_THE_DOCUMENT}"),
                false => format!("{SEE_THE_DOCUMENT} A moment is written like 2026-03-01T09:00:00Z."),
            };
            invalid(format!("{}.", clip(&error.body_text(), 400)), fix)
        };
        Ok(Self(extract::Query::try_from_uri(&parts.uri).map_err(unfit)?.0))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        let (parts, body) = request.into_parts();
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large().into());
        }
        let bytes = match Limited::new(body, MAX_BODY_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return Err(too_large().into()),
            Err(error) => {
                return Err(invalid(format!("The body broke off: {error}."), "Send it again.").into());
            }
        };
        // An HTML form cannot send this type, which stops a browser that leaves out the page's origin.
        if !is_json(&parts.headers) && (parts.headers.contains_key(CONTENT_TYPE) || !bytes.is_empty()) {
            let problem = invalid(
                "The body is not marked as JSON.",
                "Send the header `Content-Type: application/json`.",
            );
            return Err(Error::with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE, problem));
        }
        let text = decode(&bytes).map_err(|why| invalid(format!("The body {why}."), "Send it as UTF-8."))?;
        Ok(Self(parse(&text)?))
    }
}

pub(super) fn json(status: StatusCode, body: &impl Serialize) -> Response {
    let mut bytes = Vec::with_capacity(2048);
    match serde_json::to_writer(&mut bytes, body) {
        Ok(()) => (status, [(CONTENT_TYPE, HeaderValue::from_static(JSON))], bytes).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    // serde would take a list for the fields in their order.
    if !text.trim_start().starts_with('{') {
        return Err(invalid(
            "The body is not a JSON object.",
            format!("In a shell, check the quotes. {SEE_THE_DOCUMENT}"),
        ));
    }
    let mut json = serde_json::Deserializer::from_str(text);
    let unfit = |why: String| {
        let fix = format!(
            "{SEE_THE_DOCUMENT} A skill's own go inside `arguments`, and the end user in the header Skillet-Subject."
        );
        invalid(format!("The body does not fit: {}.", clip(&why, 400)), fix)
    };
    let body =
        serde_path_to_error::deserialize(&mut json).map_err(|error| match error.inner().is_data() {
            true => unfit(error.to_string()),
            false => not_json(error.inner()),
        })?;
    json.end().map(|()| body).map_err(|error| not_json(&error))
}

fn not_json(error: &serde_json::Error) -> Problem {
    invalid(format!("The body is not JSON: {error}."), "Correct it. In a shell, check the quotes.")
}

fn is_json(headers: &HeaderMap) -> bool {
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
    kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case(JSON))
}

fn too_large() -> Problem {
    let message = format!("The body is over the limit of {} MiB.", MAX_BODY_BYTES >> 20);
    Problem::new(Code::REQUEST_TOO_LARGE, message, "Send less.", Retry::SameId)
}
