//! Turns a response into the step's output, or into a problem that a model can act on.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::{
    Response,
    header::{CONTENT_TYPE, LOCATION},
};
use itertools::Itertools;
use mime::Mime;
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};
use skillet_skill::{
    Code, Failure, FailureKind, FileId, Problem, Redactor, Retry, json,
    manifest::{Auth, HttpStep},
    text::clip,
};

/// A cookie is a credential, and the other headers describe only the connection.
const OMITTED_HEADERS: [&str; 4] = ["set-cookie", "connection", "keep-alive", "transfer-encoding"];

/// The body comes before the headers, because a summary shows the start of the output.
#[derive(Serialize)]
struct Output<'a> {
    status: u16,
    body: Body<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<FileId>,
    headers: Map<String, Value>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    Empty,
    Json(&'a RawValue),
    Text(Cow<'a, str>),
}

/// Gives the output as JSON. A body that is not what its media type says is still returned, as text or in Base64.
pub(super) fn to_output(response: &Response<Bytes>, file: Option<FileId>) -> Vec<u8> {
    let media_type = media_type(response);
    let may_be_json =
        media_type.as_ref().is_none_or(|it| it.subtype() == mime::JSON || it.suffix() == Some(mime::JSON));
    let (text, _, is_binary) = charset(media_type.as_ref()).decode(response.body());
    let json = may_be_json.then(|| json::without_lone_surrogates(&text));
    let body = match json.as_deref().map(serde_json::from_str) {
        _ if text.is_empty() => Body::Empty,
        _ if is_binary => Body::Text(STANDARD.encode(response.body()).into()),
        Some(Ok(json)) => Body::Json(json),
        _ => Body::Text(Cow::Borrowed(&text)),
    };
    let names = response.headers().keys().filter(|name| !OMITTED_HEADERS.contains(&name.as_str()));
    let headers = names.map(|name| {
        let mut values =
            response.headers().get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
        (name.to_string(), values.join(", ").into())
    });
    let encoding = is_binary.then_some("base64");
    let output =
        Output { status: response.status().as_u16(), body, encoding, file, headers: headers.collect() };
    serde_json::to_vec(&output).expect("texts and JSON always serialise")
}

/// The failure for a 3xx, or for a 4xx that a retry would not change.
pub(super) fn refusal(step: &HttpStep, response: &Response<Bytes>, redactor: &Redactor) -> Failure {
    use FailureKind::{InvalidInput, Permanent};

    let mut message = format!("{} answered {}.", step.origin, response.status());
    if let (401 | 403, Some(credential)) =
        (response.status().as_u16(), step.auth.iter().find_map(Auth::credential))
    {
        return quoting(Failure::credential_refused(message, credential), response, redactor);
    }
    let (kind, code, fix, retry) =
        match response.status().as_u16() {
            300..400 => {
                let target = response.headers().get(LOCATION).and_then(|target| target.to_str().ok());
                message.extend(target.map(|to| {
                    format!(" Its redirect to {} was not followed.", clip(&redactor.text(to), 300))
                }));
                let fix = "The skill's author must use the new URL, or list this status under `ok_statuses`.";
                (Permanent, Code::UPSTREAM_REJECTED, fix, Retry::Never)
            }
            401 | 403 => {
                let fix = "Have an operator check the skill's secrets, and what they permit.";
                (Permanent, Code::UPSTREAM_DENIED, fix, Retry::Never)
            }
            400 | 404 | 410 | 413 | 414 | 422 => {
                (InvalidInput, Code::UPSTREAM_REJECTED, InvalidInput.defaults().1, Retry::NewId)
            }
            _ => {
                let fix = "Act on what the server said. Another call needs a new request_id.";
                (Permanent, Code::UPSTREAM_REJECTED, fix, Retry::NewId)
            }
        };
    quoting(Failure::new(kind, Problem::new(code, message, fix, retry)), response, redactor)
}

/// Adds the start of the response's body, which usually says what was wrong.
pub(super) fn quoting(failure: Failure, response: &Response<Bytes>, redactor: &Redactor) -> Failure {
    let start = &response.body()[..response.body().len().min(Redactor::READ_BYTES)];
    redactor.quoting(failure, &charset(media_type(response).as_ref()).decode(start).0)
}

fn media_type(response: &Response<Bytes>) -> Option<Mime> {
    response.headers().get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()
}

fn charset(media_type: Option<&Mime>) -> &'static Encoding {
    let label = media_type.and_then(|media_type| media_type.get_param(mime::CHARSET));
    label.and_then(|label| Encoding::for_label(label.as_str().as_bytes())).unwrap_or(UTF_8)
}
