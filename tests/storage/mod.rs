//! NATS under real conditions: full, wiped or restored, not syncing, or with account limits.

mod full;
mod replaced;
mod servers;

use crate::support::*;

const WITH_READINESS: [&str; 2] = ["--metrics", "127.0.0.1:0"];

/// Waits until the process's `/readyz` holds these words.
async fn wait_for_readiness(process: &Process, words: &str) {
    let url = format!("{}/readyz", process.ready().await["metrics"].as_str().unwrap());
    let client = http_client();
    until(&format!("/readyz says {words:?}"), async || {
        let answer = client.get(&url).send().await.ok()?;
        let is_ready = answer.status().is_success();
        (answer.text().await.ok()?.contains(words) && is_ready == (words == "ready")).then_some(())
    })
    .await;
}
