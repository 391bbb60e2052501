//! A worker that starts with a cold cache, among more components than it may keep in memory.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use rustix::process::Signal;

use crate::{
    figures::{Figures, median, megabytes},
    load::{PAYLOAD_BYTES, closed_loop},
    nats::Storage,
    setup::Setup,
    stack::{Api, Stack, echo},
};

const BOUND_MB: u32 = 128;
const CALLS_AT_ONCE: usize = 4;
/// A little over the time for which a worker keeps a skill that is not called.
const IDLE_TIME: Duration = Duration::from_secs(65);

pub async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let mut stack = Stack::start(setup, Storage::NoFsync, "none").await?;
    let guest = setup.guest("bench")?;
    for number in 0..setup.components {
        stack.api.publish(echo(&format!("echo_{number}")), numbered(&guest, number)).await?;
    }
    stack.add_worker(&["--skill-cache", &format!("{BOUND_MB}MB")]).await?;
    let worker = &mut stack.workers[0];
    let start = Instant::now();
    let before = megabytes(worker.resident_bytes());
    figures.record("components", setup.components as f64);
    figures.record("components_cold_call_ms", call_each(&stack.api, setup.components).await?);
    figures.record("components_all_cold_s", start.elapsed().as_secs_f64());
    figures.record("components_second_call_ms", call_each(&stack.api, setup.components).await?);
    let peak = megabytes(worker.peak_resident_bytes());
    figures.record("components_peak_worker_mb", peak);
    figures.record("components_growth_vs_bound", (peak - before) / f64::from(BOUND_MB));
    tokio::time::sleep(IDLE_TIME).await;
    figures.record("components_idle_worker_mb", megabytes(worker.resident_bytes()));

    worker.signal(Signal::INT)?;
    worker.wait_for_exit().await;
    worker.start().await?;
    tokio::time::sleep(setup.turn * setup.rounds).await;
    figures.record("components_restarted_peak_mb", megabytes(worker.peak_resident_bytes()));
    Ok(())
}

/// Calls each component once, and returns the median latency in milliseconds.
async fn call_each(api: &Api, components: usize) -> anyhow::Result<f64> {
    let call = async |number| {
        let target = api.target(&format!("echo_{number}"), PAYLOAD_BYTES);
        closed_loop(&target, 1, Duration::ZERO).await.map(|sample| sample.p50())
    };
    let calls = stream::iter(0..components).map(call).buffer_unordered(CALLS_AT_ONCE);
    Ok(median(&calls.try_collect::<Vec<_>>().await?))
}

/// Appends a custom section, which gives the component another digest, so that it is compiled and cached separately.
fn numbered(component: &[u8], number: usize) -> Bytes {
    let name = number.to_string();
    [component, &[0, name.len() as u8 + 1, name.len() as u8], name.as_bytes()].concat().into()
}
