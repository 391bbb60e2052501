//! A ledger of very many finished calls, against a new one.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use rustix::process::Signal;
use skillet_drill::Process;
use skillet_proto::v1;
use walkdir::WalkDir;

use crate::{
    figures::{Figures, median, megabytes, millis_since},
    load::{IN_FLIGHT, Sample, closed_loop, cool_down, interleave},
    nats::{Storage, cpu_time},
    setup::Setup,
    stack::Stack,
};

/// In case clocks differ, `Stats` also reads the minute before the time that it is asked about.
const STATS_LOOK_BACK: Duration = Duration::from_secs(61);

pub async fn measure(setup: &Setup, figures: &mut Figures) -> Result<()> {
    let mut full = Stack::serving(setup, Storage::NoFsync).await?;
    let mut calls = 0;
    while calls < setup.ledger_calls {
        calls += closed_loop(&full.echo(), IN_FLIGHT, setup.turn).await?.millis.len();
    }
    let filled = Instant::now();
    let files = WalkDir::new(full.nats.launcher.folder.join("nats-0")).into_iter().flatten();
    let bytes: u64 = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    figures.record("ledger_calls", calls as f64);
    figures.record("ledger_disk_bytes_per_call", bytes as f64 / calls as f64);
    figures.record("ledger_full_nats_mb", megabytes(full.nats.nodes[0].resident_bytes()));

    let mut new = Stack::serving(setup, Storage::NoFsync).await?;
    let few = closed_loop(&new.echo(), IN_FLIGHT, Duration::ZERO).await?.millis.len();
    for (name, stack, calls) in [("new", &mut new, few), ("full", &mut full, calls)] {
        cool_down(setup).await;
        let mut record = |figure: &str, value| figures.record(format!("ledger_{name}_{figure}"), value);
        record("idle_cpu_percent", idle_cost(stack, setup.turn * setup.rounds).await?);
        record("listing_ms", median_of_rounds(setup, async || listing(stack).await).await?);
        record("stats_of_all_ms", stats(stack, None, calls).await?);
        tokio::time::sleep_until((filled + STATS_LOOK_BACK).into()).await;
        record("stats_of_a_few_ms", stats_of_a_few(setup, stack).await?);
        let Stack { nats, router, workers, .. } = stack;
        for (part, process) in [("nats", &mut nats.nodes[0]), ("router", router), ("worker", &mut workers[0])]
        {
            let millis = median_of_rounds(setup, async || start_time(process).await).await?;
            record(&format!("{part}_start_ms"), millis);
        }
    }
    let targets = [&full.echo(), &new.echo()];
    let [slower, usual] = interleave(setup, targets, 1, Sample::p50).await?;
    figures.record_ratio("ledger_full_p50_vs_new", &slower, &usual);
    let [slower, usual] = interleave(setup, targets, IN_FLIGHT, Sample::per_second).await?;
    figures.record_ratio("ledger_full_throughput_vs_new", &slower, &usual);
    Ok(())
}

/// Returns the percentage of one core that an idle router and NATS use together, the sweeper included.
async fn idle_cost(stack: &Stack, length: Duration) -> Result<f64> {
    let used = || cpu_time([stack.router.id(), stack.nats.nodes[0].id()]);
    let before = used()?;
    tokio::time::sleep(length).await;
    Ok(100.0 * (used()? - before).div_duration_f64(length))
}

async fn median_of_rounds(setup: &Setup, mut round: impl AsyncFnMut() -> Result<f64>) -> Result<f64> {
    let mut values = Vec::new();
    for _ in 0..setup.rounds {
        values.push(round().await?);
    }
    Ok(median(&values))
}

async fn listing(stack: &Stack) -> Result<f64> {
    let start = Instant::now();
    let page = stack.api.0.send_once(v1::ListInvocationsRequest::default()).await?;
    ensure!(page.invocations.len() == 50, "the first page has {} calls", page.invocations.len());
    Ok(millis_since(start))
}

async fn stats_of_a_few(setup: &Setup, stack: &Stack) -> Result<f64> {
    let since = SystemTime::now();
    let calls = closed_loop(&stack.echo(), IN_FLIGHT, Duration::ZERO).await?.millis.len();
    median_of_rounds(setup, async || stats(stack, Some(since), calls).await).await
}

async fn stats(stack: &Stack, since: Option<SystemTime>, calls: usize) -> Result<f64> {
    let request = v1::StatsRequest { since: since.map(Into::into), ..Default::default() };
    let start = Instant::now();
    let stats = stack.api.0.send_once(request).await?;
    let counted: u64 =
        stats.versions.iter().flat_map(|version| &version.calls).map(|calls| calls.total).sum();
    ensure!(counted == calls as u64, "`Stats` counted {counted} calls of {calls}");
    Ok(millis_since(start))
}

/// Returns the milliseconds from starting a cleanly stopped process until it logs that it is ready.
async fn start_time(process: &mut Process) -> Result<f64> {
    process.signal(Signal::INT)?;
    ensure!(process.wait_for_exit().await, "{} did not stop cleanly", process.name);
    let start = Instant::now();
    process.start().await?;
    Ok(millis_since(start))
}
