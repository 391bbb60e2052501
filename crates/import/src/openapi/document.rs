//! Reads a document from a file or a URL, as JSON or YAML.

use std::{io::Read, time::Duration};

use anyhow::{Context, anyhow, ensure};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, UserMessageFormatter};
use skillet_llm::http::client_for;
use skillet_skill::{
    json, limits,
    text::{clip, decode, size},
};
use url::Url;

const MAX_BYTES: usize = 64 << 20;
const FETCH_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Document {
    pub(super) root: Value,
    /// Where the document was fetched from. Its relative URLs start there.
    pub(super) url: Option<Url>,
}

impl Document {
    /// `location` is a path or an HTTP URL.
    pub async fn load(location: &str) -> anyhow::Result<Self> {
        let url = Url::parse(location).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // A URL's user and query may be credentials.
        let shown =
            url.as_ref().map_or(location.into(), |url| url.origin().ascii_serialization() + url.path());
        let (bytes, url) = match url {
            Some(url) => fetch(url).await.with_context(|| format!("cannot fetch {shown}"))?,
            None => {
                let mut bytes = Vec::new();
                fs_err::File::open(location)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
                (bytes, None)
            }
        };
        Ok(Self { root: parse(&bytes).with_context(|| format!("cannot import {shown}"))?, url })
    }
}

/// Gives the body, up to just past the limit, and the URL after any redirects.
async fn fetch(url: Url) -> anyhow::Result<(Vec<u8>, Option<Url>)> {
    let client = client_for(&url).timeout(FETCH_TIMEOUT).user_agent("skillet").build()?;
    let mut response = client.get(url).send().await.map_err(|error| error.without_url())?;
    let status = response.status();
    ensure!(
        status.is_success(),
        "the server answered {status}. Check the URL, or download the file and give its path"
    );
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_BYTES
        && let Some(chunk) = response.chunk().await.map_err(|error| error.without_url())?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok((bytes, Some(response.url().clone())))
}

fn parse(bytes: &[u8]) -> anyhow::Result<Value> {
    ensure!(bytes.len() <= MAX_BYTES, "it is over the limit of {}. Split it", size(MAX_BYTES as u64));
    let text = decode(bytes).map_err(|why| anyhow!("it {why}. Save it as UTF-8"))?;
    let root = match text.trim_start().chars().next() {
        Some('<') => {
            anyhow::bail!("it is HTML or XML. Give the JSON or YAML document, such as /openapi.json")
        }
        // YAML may start with a brace too.
        Some('{') => json::parse(text.as_bytes())
            .or_else(|why| yaml(&text).map_err(|_| anyhow!("it cannot be read as JSON: {why}")))?,
        _ => yaml(&text).map_err(|why| anyhow!("it cannot be read as YAML: {why}"))?,
    };
    let has_version =
        |key: &str, major: char| root[key].to_string().trim_start_matches('"').starts_with(major);
    ensure!(
        has_version("openapi", '3') || has_version("swagger", '2'),
        "it has neither `openapi: 3.x` nor `swagger: \"2.0\"`. Give an OpenAPI document, or convert it to one"
    );
    Ok(root)
}

fn yaml(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: 2 * limits::JSON_VALUES,
            max_events: 4 * limits::JSON_VALUES,
            max_total_scalar_bytes: MAX_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let explain =
        |error: serde_saphyr::Error| clip(&error.render_with_formatter(&UserMessageFormatter), 300).into();
    serde_saphyr::from_str_with_options(text, options).map_err(explain)
}
