//! `make bench`: Skillet against its floors and peers, and how its costs grow. `docs/performance.md` has the method.

mod bare;
mod calls;
mod figures;
mod growth;
mod load;
mod nats;
mod restate;
mod routing;
mod sandbox;
mod stack;

use std::{
    fs,
    io::{Write, stdout},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use clap::{Parser, ValueEnum, value_parser};
use figures::Figures;
use tokio::signal::unix::{SignalKind, signal};

/// `scripts/bench` provides all of these.
#[derive(Parser)]
struct Setup {
    /// What to measure [default: all]
    parts: Vec<Part>,
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long each side is measured in a round
    #[arg(long, default_value = "3s", value_parser = skillet_skill::text::duration)]
    turn: Duration,
    /// Finished calls in the full ledger
    #[arg(long, default_value_t = 1_000_000)]
    ledger_calls: usize,
    /// Components to publish
    #[arg(long, default_value_t = 1000)]
    components: usize,
    /// A release build
    #[arg(long)]
    skillet: PathBuf,
    /// The folder with bench_guest.wasm and test_guest.wasm
    #[arg(long)]
    guests: PathBuf,
    /// For the servers' data, on the disk that is to be measured
    #[arg(long)]
    scratch: PathBuf,
    /// Where the figures go, as JSON
    #[arg(long)]
    output: PathBuf,
    /// The node_modules with Restate's server and SDK
    #[arg(long)]
    restate: Option<PathBuf>,
    /// A Python with ONNX Runtime
    #[arg(long)]
    python: Option<PathBuf>,
    /// The embedding model's folder
    #[arg(long)]
    model: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Part {
    Bare,
    Restate,
    Cluster,
    Sandbox,
    Route,
    Tail,
    Workers,
    Sizes,
    Ledger,
    Components,
}

impl Setup {
    fn guest(&self, name: &str) -> anyhow::Result<Bytes> {
        let path = self.guests.join(format!("{name}_guest.wasm"));
        Ok(fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?.into())
    }

    async fn measure(&self, figures: &mut Figures) -> anyhow::Result<()> {
        for part in
            Part::value_variants().iter().filter(|part| self.parts.is_empty() || self.parts.contains(part))
        {
            eprintln!("{part:?}");
            let measured = match part {
                Part::Bare => calls::against_the_bare_loop(self, figures).await,
                Part::Restate => calls::against_restate(self, figures).await,
                Part::Cluster => calls::on_a_cluster(self, figures).await,
                Part::Sandbox => sandbox::measure(self, figures).await,
                Part::Route => routing::measure(self, figures).await,
                Part::Tail => growth::tail::measure(self, figures).await,
                Part::Workers => growth::workers::measure(self, figures).await,
                Part::Sizes => growth::sizes::measure(self, figures).await,
                Part::Ledger => growth::ledger::measure(self, figures).await,
                Part::Components => growth::components::measure(self, figures).await,
            };
            measured.with_context(|| format!("{part:?} could not be measured"))?;
        }
        Ok(())
    }
}

/// A file beside this crate's manifest.
fn own_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// One thread, so that making the load takes as little as it can from what is measured.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let (setup, mut figures) = (Setup::parse(), Figures::default());
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping the work ends the processes that it started.
    let measured = tokio::select! {
        measured = setup.measure(&mut figures) => measured,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    };
    fs::write(&setup.output, figures.to_json()?)?;
    writeln!(stdout(), "{}", figures.table())?;
    measured?;
    let missed = figures.missed();
    // A debug build is run only to show that the benchmarks work.
    ensure!(
        missed.is_empty() || cfg!(debug_assertions),
        "short of what must be reached: {}",
        missed.join(", ")
    );
    Ok(())
}
