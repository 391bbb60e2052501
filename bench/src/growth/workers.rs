//! One, two and four workers on a skill that waits for a server.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use axum::{extract::Path, routing::get};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use crate::{
    figures::{Figures, median},
    load::{Sample, SharedTarget, Target, check, interleave},
    nats::Storage,
    setup::Setup,
    stack::{Api, Stack},
};

const WAIT: Duration = Duration::from_millis(100);
/// More than four workers can take at once.
const CALLERS: usize = 160;

struct Fetch {
    api: Api,
    skill: String,
    origin: String,
}

pub async fn measure(setup: &Setup, figures: &mut Figures) -> Result<()> {
    measure_on(setup, figures, Storage::NoFsync, "").await?;
    // With fsync, four workers can saturate one disk.
    measure_on(setup, figures, Storage::Fsync, "fsync_").await
}

async fn measure_on(setup: &Setup, figures: &mut Figures, storage: Storage, prefix: &str) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let mut server = JoinSet::new();
    let origin = format!("http://{}", listener.local_addr()?);
    let answer = async |Path(text): Path<String>| (tokio::time::sleep(WAIT).await, text).1;
    server.spawn(axum::serve(listener, axum::Router::new().route("/{text}", get(answer))).into_future());

    let mut stack = Stack::start(setup, storage, "none").await?;
    let mut targets = Vec::<SharedTarget>::new();
    for (pool, workers) in [("one", 1), ("two", 2), ("four", 4)] {
        let manifest = json!({
            "name": pool,
            "description": "Fetches a page.",
            "input_schema": {"requests": "array"},
            "dependencies": {"http": [origin]},
            "pool": pool,
        });
        stack.api.publish(manifest, setup.guest("test")?).await?;
        for _ in 0..workers {
            stack.add_worker(&["--pool", pool, "--allow-http", &origin]).await?;
        }
        targets.push(Arc::new(Fetch { api: stack.api.clone(), skill: pool.into(), origin: origin.clone() }));
    }
    let [one, two, four] =
        interleave(setup, [&targets[0], &targets[1], &targets[2]], CALLERS, Sample::per_second).await?;
    figures.record(format!("{prefix}one_worker_per_second"), median(&one));
    figures.record_ratio(format!("{prefix}two_workers_vs_one"), &two, &one);
    figures.record_ratio(format!("{prefix}four_workers_vs_one"), &four, &one);
    Ok(())
}

#[async_trait]
impl Target for Fetch {
    async fn call(&self, number: u64) -> Result<()> {
        let arguments = json!({"requests": [{"url": format!("{}/{number}", self.origin)}]});
        let output = self.api.output(&self.skill, number.to_string(), arguments.to_string()).await?;
        let answers = serde_json::from_str::<Value>(&output)?["answers"].to_string();
        check(answers.as_bytes(), &format!(r#"["{number}"]"#))
    }
}
