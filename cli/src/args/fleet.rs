//! The flags of an operator's commands.

use std::{path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use skillet_proto::v1::FaultType;

use crate::{
    grants::GrantSettings,
    network::Server,
    parsers::{duration, fault_type, share},
};

#[derive(Args)]
pub struct Token {
    /// The caller's name. Its calls stay its own when its tokens change
    pub name: String,
    /// A comma-separated list. An operator has the other roles too
    #[arg(long, value_delimiter = ',', default_value = "agent", value_parser = ["agent", "publisher", "approver", "operator"])]
    pub role: Vec<String>,
    /// Add the token to this callers file, or create the file. An existing caller keeps its roles and its other tokens
    #[arg(long, value_name = "FILE")]
    pub add_to: Option<PathBuf>,
}

#[derive(Args)]
pub struct DeadLetters {
    /// Discard this dead letter, or `all`. No call is affected
    #[arg(long, value_name = "ID")]
    pub discard: Option<String>,
    /// How many to show, oldest first
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    pub limit: u32,
}

#[derive(Args)]
pub struct Faults {
    /// End this fault now, or `all`
    #[arg(long, value_name = "ID")]
    pub end: Option<String>,
    /// Start a fault, such as drop_reply or upstream_error. It needs --for, and --skill, --pool or --caller
    #[arg(long, value_name = "TYPE", value_parser = fault_type, requires = "duration")]
    pub inject: Option<FaultType>,
    /// How long the fault lasts, up to an hour
    #[arg(long = "for", value_name = "TIME", value_parser = duration, requires = "inject")]
    pub duration: Option<Duration>,
    /// Hit only this skill
    #[arg(long, value_name = "NAME", requires = "inject")]
    pub skill: Option<String>,
    /// Hit only this pool
    #[arg(long, value_name = "NAME", requires = "inject")]
    pub pool: Option<String>,
    /// Hit only this caller's calls [default: everyone's]
    #[arg(long, value_name = "NAME", requires = "inject")]
    pub caller: Option<String>,
    /// Hit only this share of the calls, such as 0.1
    #[arg(long, value_name = "SHARE", value_parser = share, requires = "inject")]
    pub share: Option<f64>,
    /// Hit only this many of each call's first attempts
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), requires = "inject")]
    pub attempts: Option<u32>,
    /// The delay of delay_job or slow_skill
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "inject")]
    pub delay: Option<Duration>,
    /// The status of upstream_error [default: 500]
    #[arg(long, value_name = "CODE", requires = "inject")]
    pub status: Option<u32>,
    /// With drop_reply, hit reads as well as writes
    #[arg(long, requires = "inject")]
    pub reads: bool,
}

#[derive(Args)]
pub struct Drill {
    /// A YAML file; or `short`, `long` or `neighbours`, which start a cluster of their own on loopback
    #[arg(default_value = "short", conflicts_with = "check")]
    pub scenario: String,
    /// The random seed, in place of the scenario's
    #[arg(long, value_name = "N", conflicts_with = "check")]
    pub seed: Option<u64>,
    /// Write the history of every call to this file
    #[arg(long, value_name = "FILE", conflicts_with = "check")]
    pub history: Option<PathBuf>,
    /// Keep the cluster's data and logs in this new folder
    #[arg(long, value_name = "DIR", conflicts_with = "check")]
    pub keep: Option<PathBuf>,
    /// Run nothing, and check a file from --history
    #[arg(long, value_name = "FILE")]
    pub check: Option<PathBuf>,
    /// Run nothing, and print the scenario, as a template for your own
    #[arg(long, conflicts_with = "check")]
    pub print: bool,
    #[command(flatten)]
    pub server: Server,
    #[command(flatten)]
    pub grants: GrantSettings,
}
