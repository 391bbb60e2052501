//! `make bench`: measures Skillet against baselines and comparable systems, and how its costs scale.
//! `docs/reference/performance.md` has the method.

mod bare;
mod calls;
mod figures;
mod files;
mod growth;
mod interfaces;
mod load;
mod nats;
mod peer;
mod restate;
mod routing;
mod safeguards;
mod sandbox;
mod setup;
mod stack;
mod steps;

use std::{
    fs,
    io::{Write, stdout},
};

use anyhow::{Context, bail, ensure};
use clap::{Parser, ValueEnum};
use figures::Figures;
use setup::{Part, Setup};
use tokio::signal::unix::{SignalKind, signal};

/// The load generator has one thread, so that it takes as little CPU as possible from the processes under test.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let setup = Setup::parse();
    let mut figures = Figures::default();
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping the future ends the processes that it started.
    let measured = tokio::select! {
        measured = measure(&setup, &mut figures) => measured,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    };
    fs::write(&setup.output, figures.to_json()?)?;
    writeln!(stdout(), "{}", figures.table())?;
    measured?;
    let missed = figures.missed();
    // A debug build is run only to show that the benchmarks work.
    let passes = missed.is_empty() || cfg!(debug_assertions);
    ensure!(passes, "short of what must be reached: {}", missed.join(", "));
    Ok(())
}

async fn measure(setup: &Setup, figures: &mut Figures) -> anyhow::Result<()> {
    let is_wanted = |part: &&Part| setup.parts.is_empty() || setup.parts.contains(part);
    for part in Part::value_variants().iter().filter(is_wanted) {
        eprintln!("{part:?}");
        let measured = match part {
            Part::Bare => calls::against_the_bare_loop(setup, figures).await,
            Part::Restate => calls::against_restate(setup, figures).await,
            Part::Cluster => calls::on_a_cluster(setup, figures).await,
            Part::Sandbox => sandbox::measure(setup, figures).await,
            Part::Steps => steps::measure(setup, figures).await,
            Part::Safeguards => safeguards::measure(setup, figures).await,
            Part::Route => routing::measure(setup, figures).await,
            Part::Interfaces => interfaces::measure(setup, figures).await,
            Part::Files => files::measure(setup, figures).await,
            Part::Tail => growth::tail::measure(setup, figures).await,
            Part::Workers => growth::workers::measure(setup, figures).await,
            Part::Sizes => calls::at_larger_sizes(setup, figures).await,
            Part::Ledger => growth::ledger::measure(setup, figures).await,
            Part::Components => growth::components::measure(setup, figures).await,
        };
        measured.with_context(|| format!("{part:?} could not be measured"))?;
    }
    Ok(())
}
