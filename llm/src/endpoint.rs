use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use reqwest::{Client, StatusCode, Url, header::CONTENT_TYPE};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use skillet_skill::text::clip;

const MAX_REPLY_BYTES: usize = 16 << 20;

/// One model at an OpenAI-compatible server.
pub struct Endpoint {
    client: Client,
    base: Url,
    model: String,
    key: Option<String>,
}

/// The server answered, but not with success.
#[derive(Debug)]
pub(crate) struct Refusal(pub StatusCode);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let hint = match self.0.as_u16() {
            401 | 403 => "; check the key",
            404 => "; check the model's name, and that the URL is the API's base, which often ends in /v1",
            _ => "",
        };
        write!(f, "the server answered {}{hint}", self.0)
    }
}

impl std::error::Error for Refusal {}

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
        let client = Client::builder().connect_timeout(Duration::from_secs(3)).build()?;
        Ok(Self { client, base, model: model.into(), key: key.map(|key| key.trim().into()) })
    }

    pub fn model(&self) -> &str {
        &self.model
    }

    /// A vector for each text, in order.
    pub async fn embed(&self, texts: &[&str], patience: Duration) -> anyhow::Result<Vec<Vec<f32>>> {
        #[derive(Deserialize)]
        struct Reply {
            data: Vec<Item>,
        }
        #[derive(Deserialize)]
        struct Item {
            #[serde(default)]
            index: usize,
            embedding: Vec<f32>,
        }
        let reply = tokio::time::timeout(patience, self.post("embeddings", json!({"input": texts}))).await;
        let Reply { mut data } = reply.map_err(|_| anyhow!("no answer in {patience:?}"))??;
        ensure!(data.len() == texts.len(), "{} vectors came for {} texts", data.len(), texts.len());
        let usable = |vector: &[f32]| {
            vector.iter().all(|value| value.is_finite()) && vector.iter().any(|value| *value != 0.0)
        };
        ensure!(data.iter().all(|item| usable(&item.embedding)), "a vector is empty or not finite");
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }

    /// Errors reach callers, so they hold neither the URL nor the server's own words. Those are logged.
    pub(crate) async fn post<T: DeserializeOwned>(&self, method: &str, mut body: Value) -> anyhow::Result<T> {
        body["model"] = self.model.as_str().into();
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
            let said = String::from_utf8_lossy(&bytes);
            tracing::debug!("{method} answered {}: {:?}", response.status(), clip(&said, 500));
            return Err(Refusal(response.status()).into());
        }
        serde_json::from_slice(&bytes).map_err(|_| anyhow!("the reply is not in OpenAI's format"))
    }
}
