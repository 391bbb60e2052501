//! Looking after a fleet.

use std::path::PathBuf;

use clap::{Args, value_parser};

use crate::network::Server;

#[derive(Args)]
pub struct Token {
    /// The caller's name. Its calls stay its own when its tokens change
    pub name: String,
    /// Several with commas between. An operator has the others too
    #[arg(long, value_delimiter = ',', default_value = "agent", value_parser = ["agent", "publisher", "operator"])]
    pub role: Vec<String>,
    /// Put it into this file of callers, which can be new. A caller that is there keeps its roles and its other tokens
    #[arg(long, value_name = "FILE")]
    pub add_to: Option<PathBuf>,
}

#[derive(Args)]
pub struct DeadLetters {
    /// Take this one off the list, or `all`. No call changes
    #[arg(long, value_name = "ID")]
    pub discard: Option<String>,
    /// The most to show, oldest first
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    pub limit: u32,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Faults {
    /// End this one now, or `all`
    #[arg(long, value_name = "ID")]
    pub end: Option<String>,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Drill {
    /// A YAML file; or `short`, `long` or `neighbours`, which start a cluster of their own on loopback
    #[arg(default_value = "short", conflicts_with = "check")]
    pub scenario: String,
    /// In place of the scenario's
    #[arg(long, value_name = "N", conflicts_with = "check")]
    pub seed: Option<u64>,
    /// Write what was seen of each call here
    #[arg(long, value_name = "FILE", conflicts_with = "check")]
    pub history: Option<PathBuf>,
    /// Keep the cluster's data and logs in this new folder
    #[arg(long, value_name = "DIR", conflicts_with = "check")]
    pub keep: Option<PathBuf>,
    /// Run nothing, and check a file from --history
    #[arg(long, value_name = "FILE")]
    pub check: Option<PathBuf>,
    /// Run nothing, and print the scenario, to start your own from
    #[arg(long, conflicts_with = "check")]
    pub print: bool,
    #[command(flatten)]
    pub server: Server,
}
