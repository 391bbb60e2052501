//! Measures what an `http` step and an `mcp` step add to calling the same server directly.

mod upstream;

use std::{fs, sync::Arc};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use serde_json::json;
use skillet_skill::text::clip;
use upstream::{Orders, Upstream};

use crate::{
    figures::{Figures, median},
    load::{Sample, SharedTarget, Target, check, interleave},
    nats::Storage,
    setup::Setup,
    stack::{Api, Stack},
};

pub async fn measure(setup: &Setup, figures: &mut Figures) -> Result<()> {
    measure_size(setup, figures, "1kb", 1_000).await?;
    measure_size(setup, figures, "5mb", 5_000_000).await
}

async fn measure_size(setup: &Setup, figures: &mut Figures, size: &str, bytes: usize) -> Result<()> {
    let Upstream { origin, orders, .. } = &Upstream::start(bytes).await?;
    let mut stack = Stack::start(setup, Storage::Fsync, "none").await?;
    let servers = json!({"mcpServers": {"shop": {"url": format!("{origin}/mcp")}}});
    fs::write(stack.nats.launcher.folder.join("mcp.json"), servers.to_string())?;
    stack.add_worker(&["--allow-http", origin, "--mcp-config", "mcp.json"]).await?;

    for (kind, dependency, config) in [
        ("http", origin.as_str(), json!({"url": format!("{origin}/orders/{{{{ input.n }}}}")})),
        ("mcp", "shop", json!({"server": "shop", "tool": "orders", "arguments": "{{ input }}"})),
    ] {
        let manifest = json!({
            "name": kind,
            "description": "Lists orders.",
            "input_schema": {"n": "integer"},
            "dependencies": {kind: [dependency]},
            "execution": {"steps": [{"name": "list", "type": kind, "config": config}]},
        });
        stack.api.publish(manifest, Bytes::new()).await?;
        let client = reqwest::Client::builder().no_proxy().build()?;
        let direct: SharedTarget =
            Arc::new(Direct { client, origin: origin.clone(), orders: orders.clone(), kind });
        let step: SharedTarget = Arc::new(Step { api: stack.api.clone(), skill: kind });
        let before = orders.connections();
        let [direct, step] = interleave(setup, [&direct, &step], 1, Sample::p50).await?;
        let added = Vec::from_iter(step.iter().zip(&direct).map(|(step, direct)| step - direct));
        figures.record(format!("{kind}_{size}_direct_p50_ms"), median(&direct));
        figures.record(format!("{kind}_{size}_step_p50_ms"), median(&step));
        figures.record(format!("{kind}_{size}_added_ms"), median(&added));
        figures.record(format!("{kind}_{size}_connections"), (orders.connections() - before) as f64);
    }
    Ok(())
}

/// Calls the server as a client with no Skillet would, and does not parse the answer.
struct Direct {
    client: reqwest::Client,
    origin: String,
    orders: Arc<Orders>,
    kind: &'static str,
}

struct Step {
    api: Api,
    skill: &'static str,
}

#[async_trait]
impl Target for Direct {
    async fn call(&self, number: u64) -> Result<()> {
        let (request, expected) = if self.kind == "http" {
            (self.client.get(format!("{}/orders/{number}", self.origin)), self.orders.answer(number))
        } else {
            let params = json!({"name": "orders", "arguments": {"n": number}});
            let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
            let expected =
                format!(r#"{{"jsonrpc":"2.0","id":1,"result":{}}}"#, self.orders.tool_result(number));
            (self.client.post(format!("{}/mcp", self.origin)).body(call.to_string()), expected)
        };
        check(&request.send().await?.bytes().await?, &expected)
    }
}

#[async_trait]
impl Target for Step {
    /// A large output comes back shortened, as it would for a model, so only its start is checked.
    async fn call(&self, number: u64) -> Result<()> {
        let output =
            self.api.output(self.skill, number.to_string(), json!({"n": number}).to_string()).await?;
        let start = format!(r#"{{"n":{number},"orders":[{{"id":1000000,"#);
        ensure!(output.contains(&start), "the answer was {}", clip(&output, 300));
        Ok(())
    }
}
