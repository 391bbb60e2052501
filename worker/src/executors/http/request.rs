//! Builds a step's request from its config and the values of its templates.

use http::{
    HeaderMap, HeaderName, HeaderValue, Request,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde_json::Value;
use skillet_egress::Segment;
use skillet_skill::{Code, Failure, Problem, Redactor, Retry, SentRequest, json, manifest::HttpStep};
use url::Url;

use super::{
    auth::Credentials,
    encoding::{Field, multipart, text_of, unsendable, url_encoded},
};
use crate::executors::host::LocalFile;

/// Servers refuse a far shorter URL, and the `http` crate holds none of 64 KiB.
const MAX_URL_BYTES: usize = 60_000;

/// A request that still lacks its credentials.
pub(crate) struct Unsigned {
    method: &'static str,
    url: String,
    headers: HeaderMap,
    body: Vec<Segment>,
    /// The name under which the response is saved as a file, if it is.
    pub save_as: Option<Value>,
}

impl Unsigned {
    /// `filled` is [`HttpStep::templates`], evaluated, and `files` are those that it names, each with its field.
    pub(super) fn new(
        step: &HttpStep,
        filled: &Value,
        files: &[(String, LocalFile)],
        idempotency_key: &str,
    ) -> Result<Self, Failure> {
        let url = with_query(url(step, &filled["url"])?, &Field::all(&filled["query"], step)?);
        if url.len() > MAX_URL_BYTES {
            return Err(unsendable("url", format!("it would be over {MAX_URL_BYTES} bytes long")));
        }
        let mut headers = HeaderMap::new();
        let mut set = |name: &str, value: &str| {
            insert(&mut headers, name, value).ok_or_else(|| {
                unsendable(name, "a header cannot hold a line break or another control character")
            })
        };
        set(
            ACCEPT.as_str(),
            if step.templates.get("save_as").is_some() { "*/*" } else { "application/json, */*;q=0.5" },
        )?;
        // A step sends one write, so it needs no key from the write's content, which a rotated secret would change.
        if !matches!(step.method, "GET" | "HEAD") {
            set("idempotency-key", idempotency_key)?;
        }
        let (media_type, body) = body(step, filled, files)?.unzip();
        media_type.map_or(Ok(()), |media_type| set(CONTENT_TYPE.as_str(), &media_type))?;
        for (name, value) in json::fields(&filled["headers"]).filter(|(_, value)| !value.is_null()) {
            set(name, &Field::delimited(name, value, ",")?.plain_value())?;
        }
        let save_as = step.templates.get("save_as").map(|_| filled["save_as"].clone());
        Ok(Self { method: step.method, url, headers, body: body.unwrap_or_default(), save_as })
    }

    pub(super) fn describe(&self, redactor: &Redactor) -> SentRequest {
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let shown = self.body.iter().map(|segment| match segment {
            Segment::Bytes(bytes) => bytes.clone(),
            Segment::File { bytes, .. } => format!("[a file of {bytes} bytes]").into(),
        });
        SentRequest::http(self.method, &self.url, headers, &Vec::from_iter(shown).concat(), redactor)
    }

    pub(super) fn signed(&self, credentials: &Credentials) -> Result<Request<Vec<Segment>>, Failure> {
        let keys = Vec::from_iter(credentials.query.iter().map(|(name, key)| Field::text(name, key)));
        let url = Url::parse(&with_query(self.url.clone(), &keys)).map_err(Failure::of_template)?;
        let request = Request::builder().method(self.method).uri(url.as_str()).body(self.body.clone());
        let mut request = request.map_err(Failure::of_template)?;
        *request.headers_mut() = self.headers.clone();
        for (name, value) in &credentials.headers {
            insert(request.headers_mut(), name, value).ok_or_else(|| {
                let message = format!(
                    "The secret for the header `{name}` holds a line break or another control character."
                );
                Failure::permanent(Problem::new(
                    Code::CAPABILITY_DENIED,
                    message,
                    "Have an operator correct it.",
                    Retry::Never,
                ))
            })?;
        }
        Ok(request)
    }
}

/// Puts each value between the URL's literal texts. A value that would name another resource is refused: an empty one
/// names the collection, and `..` the parent.
fn url(step: &HttpStep, values: &Value) -> Result<String, Failure> {
    let mut url = step.url[0].clone();
    let expressions = json::items(&step.templates["url"]).filter_map(Value::as_str);
    for ((expression, value), after) in expressions.zip(json::items(values)).zip(&step.url[1..]) {
        let name = expression.trim_matches(['{', '}', ' ']).trim_start_matches("input.");
        let encoded = Field::delimited(name, value, ",")?.encoded_value();
        let is_in_path = !url.contains('?');
        if value.is_null() || (is_in_path && encoded.is_empty()) {
            return Err(unsendable(name, "it is empty, and the URL needs it"));
        }
        let before = url.rsplit('/').next().unwrap_or_default();
        let segment = [before, &encoded, after.split(['/', '?']).next().unwrap_or_default()].concat();
        if is_in_path && matches!(segment.as_str(), "." | "..") {
            return Err(unsendable(name, format!("{segment:?} in a URL's path means another path")));
        }
        url.extend([&encoded, after].map(String::as_str));
    }
    Ok(url)
}

fn with_query(url: String, fields: &[Field]) -> String {
    let separator = if url.contains('?') { "&" } else { "?" };
    if fields.is_empty() { url } else { [&url, separator, &url_encoded(fields)].concat() }
}

/// Gives the body's media type and content, if the request has one.
fn body(
    step: &HttpStep,
    filled: &Value,
    files: &[(String, LocalFile)],
) -> Result<Option<(String, Vec<Segment>)>, Failure> {
    let text = |media_type: &str, text: String| (media_type.into(), vec![Segment::Bytes(text.into())]);
    let given = |key| filled.get(key).filter(|value| !value.is_null());
    let fields = |key: &str, map: &Value| match map {
        Value::Object(_) => Field::all(map, step),
        _ => Err(Failure::of_template(format!("`{key}` must give a map"))),
    };
    Ok(if let Some(value) = filled.get("json") {
        Some(text("application/json", value.to_string()))
    } else if let Some(map) = given("form") {
        Some(text("application/x-www-form-urlencoded", url_encoded(&fields("form", map)?)))
    } else if let (Some(_), [(_, local)]) = (given("file"), files) {
        Some((local.file.media_type.clone(), vec![local.segment()]))
    } else if given("multipart").is_some() || !files.is_empty() {
        let fields = given("multipart").map(|map| fields("multipart", map)).transpose()?;
        Some(multipart(&fields.unwrap_or_default(), files))
    } else {
        given("text").map(|body| text("text/plain; charset=utf-8", text_of(body)))
    })
}

/// Gives `None` if a header cannot hold the value.
fn insert(headers: &mut HeaderMap, name: &str, value: &str) -> Option<()> {
    headers.insert(HeaderName::try_from(name).ok()?, HeaderValue::from_bytes(value.as_bytes()).ok()?);
    Some(())
}
