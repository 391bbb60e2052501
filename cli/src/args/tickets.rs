//! The flags of `tickets`.

use clap::{ArgGroup, Args, Subcommand};

use crate::network::Server;

#[derive(Args)]
pub struct Tickets {
    #[command(subcommand)]
    pub command: Option<TicketCommand>,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Subcommand)]
pub enum TicketCommand {
    /// List the open tickets, and the calls that an operator must confirm. This is the default
    List,
    /// Show a ticket's request, steps and cause
    Show {
        /// A ticket id, an invocation id or a request id
        id: String,
    },
    /// Give a ticket's call an output, fail it, or run it again
    Resolve(Resolve),
}

#[derive(Args)]
#[command(group(ArgGroup::new("resolution").required(true).args(["output", "fail", "rerun"])))]
pub struct Resolve {
    /// A ticket id, an invocation id or a request id
    pub id: String,
    /// The call succeeds with this JSON; or @FILE or - to read it from a file or stdin
    #[arg(long, value_name = "JSON")]
    pub output: Option<String>,
    /// Take --output as that of this step alone, and run the rest
    #[arg(long, value_name = "PATH", conflicts_with_all = ["fail", "rerun"])]
    pub step: Option<String>,
    /// Take --output as that of the whole call although a step is in doubt. The steps still to come never run
    #[arg(long, conflicts_with_all = ["step", "fail", "rerun"])]
    pub whole_call: bool,
    /// The call fails, and the caller is told MESSAGE
    #[arg(long, value_name = "MESSAGE", num_args = 0..=1, default_missing_value = "")]
    pub fail: Option<String>,
    /// Run the unfinished work again, even irreversible work that may have taken effect
    #[arg(long)]
    pub rerun: bool,
    /// A note to keep with the ticket
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub note: String,
}
