use std::{sync::atomic::AtomicUsize, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use parking_lot::Mutex;
use reqwest::{Client, Url, header::CONTENT_TYPE};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokio::time::Instant;

use crate::{dialect::Dialect, http, refusal::Refusal};

const MAX_REPLY_BYTES: usize = 16 << 20;
/// A server that asks for a longer wait is tried again after this, in case its quota was raised.
const LONGEST_HOLD: Duration = Duration::from_secs(900);

/// One model at an OpenAI-compatible server.
pub struct Endpoint {
    client: Client,
    base: Url,
    model: String,
    key: Option<String>,
    extra_fields: Map<String, Value>,
    /// The server's last refusal and its time, until it answers with a success.
    outage: Mutex<Option<(Refusal, Instant)>>,
    pub(crate) dialect: Dialect,
    /// The most texts that the server is thought to embed in one request.
    pub(crate) batch_limit: AtomicUsize,
}

impl Endpoint {
    pub fn new(url: &str, model: &str, key: Option<&str>) -> anyhow::Result<Self> {
        let base = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut base = base.context("write the API's base URL, such as http://127.0.0.1:8080/v1")?;
        // People often paste a method's whole address.
        let path = ["/", "/chat/completions", "/embeddings"]
            .iter()
            .fold(base.path(), |path, end| path.trim_end_matches(end))
            .to_owned();
        base.set_path(&path);
        Ok(Self {
            client: http::client_for(&base).connect_timeout(Duration::from_secs(3)).build()?,
            base,
            model: model.into(),
            key: key.map(str::trim).filter(|key| !key.is_empty()).map(Into::into),
            extra_fields: Map::new(),
            outage: Mutex::default(),
            dialect: Dialect::default(),
            batch_limit: crate::embeddings::BATCH_SIZES[0].into(),
        })
    }

    /// `json` is an object whose fields go into each request's body. A null takes that field out.
    pub fn with_fields(self, json: &str) -> anyhow::Result<Self> {
        let extra_fields: Map<String, Value> =
            serde_json::from_str(json).context(r#"write a JSON object, such as {"max_tokens": 4096}"#)?;
        if let Some(name) =
            ["model", "messages", "stream"].iter().find(|name| extra_fields.contains_key(**name))
        {
            bail!("leave out `{name}`, which Skillet decides");
        }
        Ok(Self { extra_fields, ..self })
    }

    pub fn model(&self) -> &str {
        &self.model
    }

    /// Errors reach callers, so they do not hold the URL. Nothing is sent while a `Retry-After` lasts.
    pub(crate) async fn post<T: DeserializeOwned>(&self, method: &str, mut body: Value) -> anyhow::Result<T> {
        if let Some(refusal) = self.standing_refusal() {
            return Err(refusal.into());
        }
        if let Some(fields) = body.as_object_mut() {
            fields.insert("model".into(), self.model.as_str().into());
            fields.extend(self.extra_fields.clone());
            fields.retain(|_, value| !value.is_null());
        }
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{method}", self.base.path().trim_end_matches('/')));
        let request = self.client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string());
        let request = self.key.iter().fold(request, |request, key| request.bearer_auth(key));
        let cause = |error: reqwest::Error| anyhow!("{}", anyhow!(error.without_url()).root_cause());

        let mut response = request.send().await.map_err(cause)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(cause)? {
            bytes.extend_from_slice(&chunk);
            ensure!(bytes.len() <= MAX_REPLY_BYTES, "the reply is over {MAX_REPLY_BYTES} bytes");
        }
        if !response.status().is_success() {
            let wait = http::retry_after(response.headers());
            let refusal = Refusal::new(response.status(), wait, &bytes, self.key.as_deref());
            self.note(method, &refusal);
            return Err(refusal.into());
        }
        if self.standing_refusal().is_none() {
            *self.outage.lock() = None;
        }
        serde_json::from_slice(&bytes).map_err(|_| anyhow!("the reply is not in OpenAI's format"))
    }

    /// The last refusal, with what is left of the wait that it asked for.
    fn standing_refusal(&self) -> Option<Refusal> {
        let (refusal, at) = self.outage.lock().clone()?;
        let (wait, elapsed) = (refusal.retry_after?, at.elapsed());
        (elapsed < wait.min(LONGEST_HOLD)).then(|| Refusal { retry_after: Some(wait - elapsed), ..refusal })
    }

    /// Logs an outage once. Unless they are about the account, the server's words can quote a prompt.
    fn note(&self, method: &str, refusal: &Refusal) {
        let standing_wait = self.standing_refusal().and_then(|standing| standing.retry_after);
        if refusal.is_about_the_request() || standing_wait > refusal.retry_after {
            return;
        }
        let before = self.outage.lock().replace((refusal.clone(), Instant::now()));
        if before.is_none_or(|(before, _)| before.status != refusal.status) {
            let words = if refusal.is_about_the_account() { refusal.explanation.as_str() } else { "" };
            tracing::warn!("{method} of {} answered {}. {words}", self.model, refusal.status);
        }
    }
}
