//! Tail latency under open-loop load, alone and beside a skill that spins the CPU.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::ensure;
use futures::future::try_join_all;
use serde_json::json;

use crate::{
    figures::{Figures, median, percentile},
    load::{IN_FLIGHT, Sample, closed_loop, cool_down, interleave, open_loop},
    nats::Storage,
    setup::Setup,
    stack::{Stack, echo},
};

const SHARE_OF_CAPACITY: f64 = 0.7;
/// Four calls for each core of a two-core machine.
const SPINNING_CALLS: usize = 8;
const SPIN: Duration = Duration::from_secs(1);

pub async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let mut stack = Stack::start(setup, Storage::Fsync, "none").await?;
    stack.api.publish(echo("echo"), setup.guest("bench")?).await?;
    // With its default threshold, the circuit breaker would soon refuse the spinning calls.
    stack.add_worker(&["--breaker-failures", "1000000"]).await?;
    let spinner = json!({
        "name": "spin",
        "description": "Spins until it is stopped.",
        "input_schema": {"spin": "boolean"},
        "timeout_seconds": SPIN.as_secs(),
        "limits": {"fuel": 1u64 << 50},
    });
    stack.api.publish(spinner, setup.guest("bench")?).await?;
    let echo = stack.echo();
    let [capacity] = interleave(setup, [&echo], IN_FLIGHT, Sample::per_second).await?;
    let rate = SHARE_OF_CAPACITY * median(&capacity);
    figures.record("tail_capacity_per_second", median(&capacity));
    figures.record("tail_offered_per_second", rate);

    let (mut alone, mut beside, mut left) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..setup.rounds {
        alone.push(open_loop(&echo, rate, setup.turn).await?);
        cool_down(setup).await;
        let measure = async {
            let sample = open_loop(&echo, rate, setup.turn).await?;
            Ok((sample, closed_loop(&echo, IN_FLIGHT, setup.turn).await?.per_second()))
        };
        let (sample, capacity) = beside_a_spinner(&stack, round, measure).await?;
        beside.push(sample);
        left.push(capacity);
    }
    for (name, samples) in [("tail", alone), ("tail_beside_a_spinner", beside)] {
        for percent in [50, 99] {
            let each: Vec<f64> = samples.iter().map(|sample| percentile(&sample.millis, percent)).collect();
            figures.record(format!("{name}_p{percent}_ms"), median(&each));
        }
    }
    figures.record("capacity_left_beside_a_spinner", median(&left) / median(&capacity));
    Ok(())
}

async fn beside_a_spinner<T>(
    stack: &Stack,
    round: u32,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let done = AtomicBool::new(false);
    let spin = async |caller: usize| {
        for number in (0..).take_while(|_| !done.load(Relaxed)) {
            let id = format!("spin-{round}-{caller}-{number}");
            let call = stack.api.invoke("spin", id, json!({"spin": true}).to_string()).await?;
            let code = call.problem.map(|problem| problem.code);
            ensure!(code.as_deref() == Some("TIMEOUT"), "a spinning call ended with {code:?}");
        }
        Ok(())
    };
    let work = async { (work.await, done.store(true, Relaxed)).0 };
    Ok(tokio::try_join!(try_join_all((0..SPINNING_CALLS).map(spin)), work)?.1)
}
