//! The benchmark's flags and input files.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use bytes::Bytes;
use clap::{Parser, ValueEnum, value_parser};

/// Measures Skillet's speed. `scripts/bench` builds or installs everything that these flags name.
#[derive(Parser)]
pub struct Setup {
    /// What to measure [default: all]
    pub parts: Vec<Part>,
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub rounds: u32,
    /// How long each system is measured in a round
    #[arg(long, default_value = "3s", value_parser = skillet_skill::text::duration)]
    pub turn: Duration,
    /// Finished calls in the full ledger
    #[arg(long, default_value_t = 1_000_000)]
    pub ledger_calls: usize,
    /// Components to publish
    #[arg(long, default_value_t = 1000)]
    pub components: usize,
    /// A release build of the skillet binary
    #[arg(long)]
    pub skillet: PathBuf,
    /// The folder with bench_guest.wasm and test_guest.wasm
    #[arg(long)]
    pub guests: PathBuf,
    /// A folder for the servers' data, on the disk that is to be measured
    #[arg(long)]
    pub scratch: PathBuf,
    /// Where the figures go, as JSON
    #[arg(long)]
    pub output: PathBuf,
    /// The node_modules with Restate's server and SDK
    #[arg(long)]
    pub restate: Option<PathBuf>,
    /// A Python with ONNX Runtime, pandas and Skillet's client
    #[arg(long)]
    pub python: Option<PathBuf>,
    /// Node.js, for the TypeScript client, which must have been built
    #[arg(long)]
    pub node: Option<PathBuf>,
    /// The embedding model's folder
    #[arg(long)]
    pub model: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Part {
    Bare,
    Restate,
    Cluster,
    Sandbox,
    Steps,
    Safeguards,
    Route,
    Interfaces,
    Files,
    Tail,
    Workers,
    Sizes,
    Ledger,
    Components,
}

impl Setup {
    pub fn guest(&self, name: &str) -> anyhow::Result<Bytes> {
        let path = self.guests.join(format!("{name}_guest.wasm"));
        Ok(fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?.into())
    }
}

/// Returns the path of a file beside this crate's manifest.
pub fn own_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
