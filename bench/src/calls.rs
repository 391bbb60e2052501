//! Measures a call from end to end, against the bare loop, against Restate and at larger sizes.

use std::time::Duration;

use crate::{
    bare,
    figures::{Figures, median},
    load::{IN_FLIGHT, PAYLOAD_BYTES, Sample, SharedTarget, closed_loop, cool_down, interleave},
    nats::{Nats, Storage, cpu_time},
    restate,
    setup::Setup,
    stack::{Stack, echo},
};

pub async fn against_the_bare_loop(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let mut stack = Stack::serving(setup, Storage::NoFsync).await?;
    let nats = Nats::start(setup, Storage::NoFsync).await?;
    let bare = bare::start(&nats).await?;
    let with_effects = compare(setup, figures, "bare", &mut stack, &bare).await?;
    costs(setup, figures, "skillet", &stack.echo(), &stack.nats, Some(&stack)).await?;
    costs(setup, figures, "with_effects", &with_effects, &stack.nats, Some(&stack)).await?;
    costs(setup, figures, "bare", &bare, &nats, None).await
}

pub async fn against_restate(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let mut stack = Stack::serving(setup, Storage::Fsync).await?;
    let restate = restate::start(setup).await?;
    compare(setup, figures, "restate", &mut stack, &restate).await?;
    costs(setup, figures, "fsync", &stack.echo(), &stack.nats, Some(&stack)).await
}

pub async fn on_a_cluster(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let mut stack = Stack::serving(setup, Storage::Cluster).await?;
    let bare = bare::start(&stack.nats).await?;
    compare(setup, figures, "bare_cluster", &mut stack, &bare).await?;
    costs(setup, figures, "cluster", &stack.echo(), &stack.nats, Some(&stack)).await
}

/// Measures arguments and outputs at 10, 100 and 1,000 times the usual size.
pub async fn at_larger_sizes(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let stack = Stack::serving(setup, Storage::NoFsync).await?;
    let factors = [1, 10, 100, 1000];
    let targets = factors.map(|factor| stack.api.target("echo", factor * PAYLOAD_BYTES));
    let rates = interleave(setup, targets.each_ref(), IN_FLIGHT, Sample::per_second).await?;
    let times = interleave(setup, targets.each_ref(), 1, Sample::p50).await?;
    for (factor, (rates, times)) in factors.iter().zip(rates.iter().zip(&times)) {
        figures.record(format!("size_{factor}x_per_second"), median(rates));
        figures.record(format!("size_{factor}x_p50_ms"), median(times));
    }
    Ok(())
}

/// Compares three skills with the peer: a pure one on the fast path, the same one through the queue, and one with
/// effects, whose claim is stored before it runs. Returns the skill with effects.
async fn compare(
    setup: &Setup,
    figures: &mut Figures,
    peer: &str,
    stack: &mut Stack,
    theirs: &SharedTarget,
) -> anyhow::Result<SharedTarget> {
    let mut manifest = echo("with_effects");
    manifest["effects"] = "idempotent".into();
    stack.api.publish(manifest, setup.guest("bench")?).await?;
    let mut manifest = echo("queued");
    manifest["pool"] = "queued".into();
    stack.api.publish(manifest, setup.guest("bench")?).await?;
    stack.add_worker(&["--pool", "queued", "--queue-only"]).await?;
    let [plain, queued, with_effects] =
        ["echo", "queued", "with_effects"].map(|skill| stack.api.target(skill, PAYLOAD_BYTES));
    for (name, unit, callers, figure) in [
        ("throughput", "per_second", IN_FLIGHT, Sample::per_second as fn(&Sample) -> f64),
        ("p50", "p50_ms", 1, Sample::p50),
    ] {
        let [plain, theirs, queued, with_effects] =
            interleave(setup, [&plain, theirs, &queued, &with_effects], callers, figure).await?;
        figures.record(format!("{peer}_{unit}"), median(&theirs));
        figures.record(format!("skillet_beside_{peer}_{unit}"), median(&plain));
        figures.record_ratio(format!("{name}_vs_{peer}"), &plain, &theirs);
        figures.record_ratio(format!("queued_{name}_vs_{peer}"), &queued, &theirs);
        figures.record_ratio(format!("with_effects_{name}_vs_{peer}"), &with_effects, &theirs);
    }
    Ok(with_effects)
}

/// Records the CPU time that one call costs each process, and how many messages the call stores.
async fn costs(
    setup: &Setup,
    figures: &mut Figures,
    name: &str,
    target: &SharedTarget,
    nats: &Nats,
    stack: Option<&Stack>,
) -> anyhow::Result<()> {
    let nodes = nats.nodes.iter().map(|node| node.id()).collect();
    let mut parts = vec![("client", vec![Some(std::process::id())]), ("nats", nodes)];
    if let Some(Stack { router, workers, .. }) = stack {
        parts.extend([("router", vec![router.id()]), ("worker", vec![workers[0].id()])]);
    }
    let times = || parts.iter().map(|(_, ids)| cpu_time(ids.clone())).collect::<Result<Vec<_>, _>>();
    let writes = nats.writes().await?;
    let before = times()?;
    let sample = closed_loop(target, IN_FLIGHT, setup.turn).await?;
    let calls = sample.millis.len() as f64;
    let busy = times()?.iter().sum::<Duration>() - before.iter().sum::<Duration>();
    figures.record(format!("{name}_cores_busy"), busy.div_duration_f64(sample.elapsed));
    cool_down(setup).await;
    for ((part, _), (before, after)) in parts.iter().zip(before.into_iter().zip(times()?)) {
        figures.record(format!("{name}_{part}_cpu_us"), (after - before).as_secs_f64() * 1e6 / calls);
    }
    figures.record(format!("{name}_writes_per_call"), (nats.writes().await? - writes) as f64 / calls);
    Ok(())
}
