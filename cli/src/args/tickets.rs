//! The flags of `tickets`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand, builder::NonEmptyStringValueParser};
use jiff::Timestamp;

use crate::parsers::point_in_time;

#[derive(Args)]
pub struct Tickets {
    #[command(subcommand)]
    pub command: Option<TicketCommand>,
    #[command(flatten)]
    pub filter: TicketFilter,
}

#[derive(Subcommand)]
pub enum TicketCommand {
    /// List the open tickets, and the calls that an operator must confirm. This is the default
    List(TicketFilter),
    /// Show a ticket's cause, the requests that went out, and the steps with their outputs
    Show {
        /// A ticket id, an invocation id or a request id
        id: String,
    },
    /// Give the calls of one or more tickets an output, fail them, or run them again
    Resolve(Box<Resolve>),
}

#[derive(Args, Default, PartialEq)]
#[group(id = "selection")]
pub struct TicketFilter {
    /// Only tickets of this skill: NAME, or NAME@VERSION
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub skill: Option<String>,
    /// Only tickets with this problem code, such as OUTCOME_UNKNOWN
    #[arg(long, value_name = "CODE", value_parser = NonEmptyStringValueParser::new())]
    pub cause: Option<String>,
    /// Only tickets of this caller's calls
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub caller: Option<String>,
    /// Only tickets opened since this time: 2h for two hours ago, or a date or time
    #[arg(long, value_name = "WHEN", value_parser = point_in_time)]
    pub since: Option<Timestamp>,
    /// Only tickets opened before this time. A selection is resolved only with this flag; --dry-run gives its value
    #[arg(long, value_name = "WHEN", value_parser = point_in_time)]
    pub until: Option<Timestamp>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("resolution").required(true).args(["output", "fail", "rerun", "file"])))]
pub struct Resolve {
    /// Ticket ids, invocation ids or request ids
    #[arg(value_name = "ID", conflicts_with = "selection", required_unless_present_any = ["selection", "file"])]
    pub ids: Vec<String>,
    /// The call succeeds with this JSON; or @FILE or - to read it from a file or stdin
    #[arg(long, value_name = "JSON")]
    pub output: Option<String>,
    /// Take --output as that of this step alone, and run the rest
    #[arg(long, value_name = "PATH", conflicts_with_all = ["fail", "rerun", "file"])]
    pub step: Option<String>,
    /// Take --output as that of the whole call although a step is in doubt. The steps still to come never run
    #[arg(long, conflicts_with_all = ["step", "fail", "rerun", "file"])]
    pub whole_call: bool,
    /// The call fails, and the caller is told MESSAGE
    #[arg(long, value_name = "MESSAGE", num_args = 0..=1, default_missing_value = "")]
    pub fail: Option<String>,
    /// Run the unfinished work again, even irreversible work that may have taken effect
    #[arg(long)]
    pub rerun: bool,
    /// Give each ticket its own resolution, from a file or - with lines such as {"id": "tkt_…", "output": {…}}
    #[arg(long, value_name = "FILE", conflicts_with_all = ["ids", "selection"])]
    pub file: Option<PathBuf>,
    /// A note to keep with each ticket
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub note: String,
    /// Check each resolution and show what would be resolved, but change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub filter: TicketFilter,
}
