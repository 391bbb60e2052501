//! A worker that starts with a cold cache, among more components than it may keep in memory.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use rustix::process::Signal;

use crate::{
    Setup,
    figures::{Figures, median, megabytes},
    load::{USUAL_BYTES, closed_loop},
    nats::Storage,
    stack::{Api, Stack, echo},
};

const BOUND_MB: u32 = 128;
const CALLS_AT_ONCE: usize = 4;
/// A little over the time for which a worker keeps a skill that is not called.
const QUIET: Duration = Duration::from_secs(65);

pub async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let (mut stack, guest) = (Stack::start(setup, Storage::NoFsync, "none").await?, setup.guest("bench")?);
    for number in 0..setup.components {
        stack.api.publish(echo(&format!("echo_{number}")), numbered(&guest, number)).await?;
    }
    stack.add_worker(&["--skill-cache", &format!("{BOUND_MB}MB")]).await?;
    let worker = &mut stack.workers[0];
    let (start, before) = (Instant::now(), megabytes(worker.resident_bytes()));
    figures.note("components", setup.components as f64);
    figures.note("components_cold_call_ms", call_each(&stack.api, setup.components).await?);
    figures.note("components_all_cold_s", start.elapsed().as_secs_f64());
    figures.note("components_second_call_ms", call_each(&stack.api, setup.components).await?);
    let peak = megabytes(worker.peak_resident_bytes());
    figures.note("components_peak_worker_mb", peak);
    figures.note("components_growth_vs_bound", (peak - before) / f64::from(BOUND_MB));
    tokio::time::sleep(QUIET).await;
    figures.note("components_idle_worker_mb", megabytes(worker.resident_bytes()));

    worker.signal(Signal::INT)?;
    worker.exit().await;
    worker.start().await?;
    tokio::time::sleep(setup.turn * setup.rounds).await;
    figures.note("components_restarted_peak_mb", megabytes(worker.peak_resident_bytes()));
    Ok(())
}

/// The median milliseconds.
async fn call_each(api: &Api, components: usize) -> anyhow::Result<f64> {
    let call = async |number| {
        let side = api.side(&format!("echo_{number}"), USUAL_BYTES);
        closed_loop(&side, 1, Duration::ZERO).await.map(|sample| sample.p50())
    };
    let calls = stream::iter(0..components).map(call).buffer_unordered(CALLS_AT_ONCE);
    Ok(median(&calls.try_collect::<Vec<_>>().await?))
}

/// With a custom section of its own it has another digest, and is compiled and kept apart.
fn numbered(component: &[u8], number: usize) -> Bytes {
    let name = number.to_string();
    [component, &[0, name.len() as u8 + 1, name.len() as u8], name.as_bytes()].concat().into()
}
