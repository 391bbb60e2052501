//! The flags of the commands that publish, release and inspect skills.

use std::path::PathBuf;

use clap::{Args, value_parser};
use jiff::Timestamp;
use skillet_proto::v1::State;

use super::skills::Folders;
use crate::{network::Server, parsers::point_in_time};

#[derive(Args)]
pub struct Publish {
    #[command(flatten)]
    pub folders: Folders,
    /// The share of sessions that get the new version as a canary [default: 5, or 0 with --canary-caller]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub canary: Option<f64>,
    /// A caller that gets the canary
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub canary_caller: Vec<String>,
    /// Make the version live at once, with no canary
    #[arg(long, conflicts_with_all = ["canary", "canary_caller"])]
    pub promote: bool,
    /// Go ahead despite a gate: component, cases, duplicate, routing, compatibility, change, source, soak, composition, callers or all
    #[arg(long = "override", value_name = "GATE", value_delimiter = ',', requires = "reason")]
    pub overrides: Vec<String>,
    /// Why, for the registry's history
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Run the gates, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Release {
    /// NAME, or NAME@VERSION
    pub name: String,
    /// Why, for the registry's history
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(Args)]
pub struct Canary {
    #[command(flatten)]
    pub release: GatedRelease,
    /// The share of sessions that get the canary [default: as it is; for a new canary 5, or 0 with --caller]
    #[arg(long, value_parser = percent)]
    pub percent: Option<f64>,
    /// The callers that get the canary, or '' for none [default: as they are]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub caller: Vec<String>,
}

#[derive(Args)]
pub struct GatedRelease {
    #[command(flatten)]
    pub release: Release,
    /// Go ahead despite a gate: duplicate, routing, compatibility, soak, composition, callers or all
    #[arg(long = "override", value_name = "GATE", value_delimiter = ',', requires = "reason")]
    pub overrides: Vec<String>,
}

#[derive(Args)]
pub struct History {
    /// NAME, or NAME@VERSION [default: the whole registry]
    pub name: Option<String>,
    /// How many to show, latest first
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    pub limit: u32,
}

#[derive(Args)]
pub struct Diff {
    /// The skill's name
    pub name: String,
    /// A version [default: the live one; or with no canary, the one before it]
    pub from: Option<String>,
    /// A version [default: the canary, or else the live one]
    pub to: Option<String>,
}

#[derive(Args)]
pub struct Stats {
    /// One skill, with its steps [default: all]
    pub name: Option<String>,
    /// Only calls since this time: 2h for two hours ago, or a date or time
    #[arg(long, value_name = "WHEN", value_parser = point_in_time)]
    pub since: Option<Timestamp>,
}

#[derive(Args)]
pub struct Invocations {
    /// NAME, or NAME@VERSION
    #[arg(long, value_name = "NAME")]
    pub skill: Option<String>,
    /// A comma-separated list of states, such as failed,degraded
    #[arg(long, value_delimiter = ',', value_parser = state)]
    pub state: Vec<State>,
    /// Only calls of this caller
    #[arg(long, value_name = "NAME")]
    pub caller: Option<String>,
    /// Only calls of this end user
    #[arg(long, value_name = "ID", value_parser = crate::subject::parse)]
    pub subject: Option<String>,
    /// Only calls accepted since this time: 2h for two hours ago, or a date or time
    #[arg(long, value_name = "WHEN", value_parser = point_in_time)]
    pub since: Option<Timestamp>,
    /// Only calls accepted before this time
    #[arg(long, value_name = "WHEN", value_parser = point_in_time)]
    pub until: Option<Timestamp>,
    /// How many to show, latest first
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    pub limit: u32,
}

#[derive(Args)]
pub struct Golden {
    /// Replace the set with this file, which has {"query": "…", "expect": ["skill"]} on each line
    #[arg(long, value_name = "FILE")]
    pub set: Option<PathBuf>,
    /// Why, for the registry's history
    #[arg(long, value_name = "TEXT", requires = "set")]
    pub reason: Option<String>,
}

#[derive(Args)]
pub struct Archive {
    /// A tar file
    pub file: PathBuf,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let share = text.trim_end_matches(['%', '％']).trim().parse().ok();
    share.filter(|share| (0.0..=100.0).contains(share)).ok_or("write a number from 0 to 100")
}

fn state(text: &str) -> Result<State, &'static str> {
    let state = State::from_str_name(&format!("STATE_{}", text.trim().to_uppercase().replace('-', "_")));
    state.filter(|state| !matches!(state, State::Unspecified | State::Rejected)).ok_or(
        "use queued, running, needs_confirmation, awaiting_human, succeeded, degraded, needs_input, failed or cancelled",
    )
}
