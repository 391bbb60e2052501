//! Publishing, releasing and looking after the registry.

use std::path::PathBuf;

use clap::{Args, value_parser};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use skillet_proto::v1::State;

use super::Folders;
use crate::{network::Server, settings::duration};

#[derive(Args)]
pub struct Publish {
    #[command(flatten)]
    pub folders: Folders,
    /// The share of sessions that get a later version [default: 5, or 0 with --canary-caller]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub canary: Option<f64>,
    /// A caller that gets it
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub canary_caller: Vec<String>,
    /// Make it live at once
    #[arg(long, conflicts_with_all = ["canary", "canary_caller"])]
    pub promote: bool,
    /// Go ahead despite a gate: component, cases, duplicate, routing, compatibility, change, soak, composition or all
    #[arg(long = "override", value_name = "GATE", value_delimiter = ',', requires = "reason")]
    pub overrides: Vec<String>,
    /// Kept in the history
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
    /// Kept in the history
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Canary {
    #[command(flatten)]
    pub release: GatedRelease,
    /// The share of sessions that get it [default: as it is; for a new canary 5, or 0 with --caller]
    #[arg(long, value_parser = percent)]
    pub percent: Option<f64>,
    /// The callers that get it, or '' for none [default: as they are]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub caller: Vec<String>,
}

#[derive(Args)]
pub struct GatedRelease {
    #[command(flatten)]
    pub release: Release,
    /// Go ahead despite a gate: duplicate, routing, compatibility, soak, composition or all
    #[arg(long = "override", value_name = "GATE", value_delimiter = ',', requires = "reason")]
    pub overrides: Vec<String>,
}

#[derive(Args)]
pub struct History {
    /// NAME, or NAME@VERSION [default: the whole registry]
    pub name: Option<String>,
    /// The most to show, latest first
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    pub limit: u32,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Diff {
    pub name: String,
    /// A version [default: the live one; or with no canary, the one before it]
    pub from: Option<String>,
    /// A version [default: the canary, or else the live one]
    pub to: Option<String>,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Stats {
    /// One skill, with its steps [default: all]
    pub name: Option<String>,
    /// Only calls from then on: 2h for two hours ago, or a date or time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub since: Option<Timestamp>,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Invocations {
    /// NAME, or NAME@VERSION
    #[arg(long, value_name = "NAME")]
    pub skill: Option<String>,
    /// Such as failed or degraded; several with commas between
    #[arg(long, value_delimiter = ',', value_parser = state)]
    pub state: Vec<State>,
    #[arg(long, value_name = "NAME")]
    pub caller: Option<String>,
    /// Accepted from then on: 2h for two hours ago, or a date or time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// Accepted before then
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub until: Option<Timestamp>,
    /// The most to show, latest first
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    pub limit: u32,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Golden {
    /// Replace the set with this file, which has {"query": "…", "expect": ["skill"]} on each line
    #[arg(long, value_name = "FILE")]
    pub set: Option<PathBuf>,
    /// Kept in the history
    #[arg(long, value_name = "TEXT", requires = "set")]
    pub reason: Option<String>,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Archive {
    /// A tar file
    pub file: PathBuf,
    #[command(flatten)]
    pub server: Server,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let share = text.trim_end_matches(['%', '％']).trim().parse().ok();
    share.filter(|share| (0.0..=100.0).contains(share)).ok_or("write a number from 0 to 100")
}

/// With no offset, a date or time is in UTC, as all that Skillet prints is.
fn moment(text: &str) -> Result<Timestamp, &'static str> {
    // A bare number could be a date as well as seconds.
    let ago =
        || Timestamp::now().checked_sub(duration(text).ok().filter(|_| text.parse::<f64>().is_err())?).ok();
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse()
        .ok()
        .or_else(in_utc)
        .or_else(ago)
        .ok_or("write how long ago, such as 2h; or 2026-03-01; or 2026-03-01T09:00+08:00")
}

fn state(text: &str) -> Result<State, &'static str> {
    let state = State::from_str_name(&format!("STATE_{}", text.trim().to_uppercase().replace('-', "_")));
    state.filter(|state| !matches!(state, State::Unspecified | State::Rejected)).ok_or(
        "use queued, running, needs_confirmation, awaiting_human, succeeded, degraded, needs_input, failed or cancelled",
    )
}
