//! A caller for each protocol that does no more than the protocol needs, and checks each answer.

use std::fmt::Display;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use reqwest::{RequestBuilder, Url, header::CONTENT_TYPE};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};
use skillet_proto::v1;

use super::work::Work;
use crate::{
    load::{PAYLOAD_BYTES, Target, arguments, check},
    stack::{Api, Stack},
};

const MCP_VERSION: &str = "2026-07-28";

pub struct Grpc {
    api: Api,
    work: Work,
}

/// HTTP/1.1 with a connection for each caller, as `curl` and `fetch` speak it.
pub struct Http {
    client: reqwest::Client,
    server: Url,
    token: String,
    work: Work,
}

pub struct Mcp(pub Http);

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    output: &'a RawValue,
}

#[derive(Deserialize)]
struct Routed {
    #[serde(alias = "skills")]
    candidates: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Reply<T> {
    result: ToolResult<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<T> {
    structured_content: T,
}

impl Grpc {
    pub fn new(stack: &Stack, work: Work) -> Self {
        Self { api: stack.api.clone(), work }
    }
}

#[async_trait]
impl Target for Grpc {
    async fn call(&self, number: u64) -> anyhow::Result<()> {
        match &self.work {
            Work::Invoke { bytes } => {
                let sent = arguments(number, *bytes);
                check_output(&self.api.output("echo", number.to_string(), sent.clone()).await?, &sent)
            }
            Work::Route { queries, context } => {
                let (query, context) = (query(queries, number), context.clone());
                let request = v1::RouteRequest { query, context, include_skills: true, ..Default::default() };
                check_found(self.api.0.send_once(request).await?.candidates.len())
            }
        }
    }
}

impl Http {
    pub fn new(stack: &Stack, work: Work) -> anyhow::Result<Self> {
        let client = reqwest::Client::builder().no_proxy().http1_only().build()?;
        Ok(Self { client, server: stack.url.parse()?, token: stack.token.clone(), work })
    }

    fn post(&self, path: &str, body: String) -> RequestBuilder {
        let mut url = self.server.clone();
        url.set_path(path);
        self.client.post(url).bearer_auth(&self.token).header(CONTENT_TYPE, "application/json").body(body)
    }
}

#[async_trait]
impl Target for Http {
    async fn call(&self, number: u64) -> anyhow::Result<()> {
        match &self.work {
            Work::Invoke { bytes } => {
                let sent = arguments(number, *bytes);
                let request = self.post("/v1/invoke", format!(r#"{{"skill":"echo","arguments":{sent}}}"#));
                let body = send(request.header("idempotency-key", number)).await?;
                check_output(read::<Call>(&body)?.output.get(), &sent)
            }
            Work::Route { queries, context } => {
                let request =
                    json!({"query": query(queries, number), "context": context, "include_skills": true});
                let body = send(self.post("/v1/route", request.to_string())).await?;
                check_found(read::<Routed>(&body)?.candidates.len())
            }
        }
    }
}

impl Mcp {
    async fn call_tool(&self, name: &str, arguments: impl Display) -> anyhow::Result<Bytes> {
        let meta = format!(
            r#"{{"io.modelcontextprotocol/protocolVersion":"{MCP_VERSION}","io.modelcontextprotocol/clientCapabilities":{{}}}}"#
        );
        let params = format!(r#"{{"name":"{name}","arguments":{arguments},"_meta":{meta}}}"#);
        let request = self
            .0
            .post("/mcp", format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#))
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", MCP_VERSION)
            .header("mcp-method", "tools/call")
            .header("mcp-name", name);
        send(request).await
    }
}

#[async_trait]
impl Target for Mcp {
    async fn call(&self, number: u64) -> anyhow::Result<()> {
        match &self.0.work {
            Work::Invoke { bytes } => {
                let sent = arguments(number, *bytes);
                let run = format!(r#"{{"skill":"echo","request_id":"{number}","arguments":{sent}}}"#);
                let body = self.call_tool("run_skill", run).await?;
                check_output(read::<Reply<Call>>(&body)?.result.structured_content.output.get(), &sent)
            }
            Work::Route { queries, context } => {
                let find = json!({"query": query(queries, number), "context": context});
                let body = self.call_tool("find_skills", find).await?;
                check_found(read::<Reply<Routed>>(&body)?.result.structured_content.candidates.len())
            }
        }
    }
}

async fn send(request: RequestBuilder) -> anyhow::Result<Bytes> {
    Ok(request.send().await?.bytes().await?)
}

fn read<'a, T: Deserialize<'a>>(body: &'a [u8]) -> anyhow::Result<T> {
    let start = || String::from_utf8_lossy(&body[..body.len().min(400)]).into_owned();
    serde_json::from_slice(body).with_context(|| format!("the answer was {}", start()))
}

fn query(queries: &[String], number: u64) -> String {
    queries[number as usize % queries.len()].clone()
}

/// Every interface shortens a large output, so only its start can be compared. That has the call's number.
fn check_output(output: &str, sent: &str) -> anyhow::Result<()> {
    let compared = if sent.len() > 2 * PAYLOAD_BYTES { PAYLOAD_BYTES } else { usize::MAX };
    check(&output.as_bytes()[..output.len().min(compared)], &sent[..sent.len().min(compared)])
}

fn check_found(candidates: usize) -> anyhow::Result<()> {
    ensure!(candidates > 0, "no skill was found");
    Ok(())
}
