//! The commands and their flags. A flag that belongs to one run of a command never comes from an environment variable.

mod add;
mod calls;
mod enrich;
mod fleet;
mod once;
mod releases;
mod routes;
mod servers;
mod settings;
mod skills;
mod tickets;

pub use add::{Add, AddMcp, Target};
pub use calls::{Arguments, Cancel, Confirm, Download, Get, Invoke, ResultFlags, Run};
use clap::{Args, Parser, Subcommand};
pub use enrich::{Enrich, Enrichment};
pub use fleet::{DeadLetters, Drill, Faults, Token};
pub use once::{Key, Once, OnceCommand};
pub use releases::{
    Archive, Canary, Diff, GatedRelease, Golden, History, Invocations, Publish, Release, Stats,
};
pub use routes::{Eval, Explain, Forget, Learn, Learned, Route, Scope};
pub use servers::{Dev, Mcp, Router, Worker};
pub use settings::{SetSetting, SettingCommand, Settings};
pub use skills::{Capture, Check, Folders, List, New, Show, Test, TypeLanguage, Types};
pub use tickets::{Resolve, TicketCommand, TicketFilter, Tickets};

use crate::network::{Nats, Server};

/// Finds the right skill for an agent's request, runs it in a sandbox, and answers once.
#[derive(Parser)]
#[command(name = "skillet", version, after_help = EXIT_STATUS)]
pub struct Cli {
    /// Print one JSON document on stdout, also on failure
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 done, 1 a failed call or check, 2 bad usage, 3 still waiting.";

#[derive(Subcommand)]
pub enum Command {
    /// Run everything on this machine: nats-server, a router and a worker
    Dev(Dev),
    /// Serve the gRPC API
    Router(Router),
    /// Run the calls of one pool
    Worker(Worker),
    /// Serve the skills to an MCP client, from a router or a folder
    Mcp(Mcp),
    /// Turn an HTTP API or an MCP server into skills
    #[command(subcommand)]
    Add(Add),
    /// Have an LLM write example requests for each skill, which routing then uses
    Enrich(Enrich),
    /// Create a skill in Rust, Python or JavaScript
    New(New),
    /// Compile skills from their source
    Build(Folders),
    /// Validate skills, and warn of what would hurt their routing
    Check(Check),
    /// Run skills' test cases, and generated hostile ones, in the sandbox
    Test(Test),
    /// Run a skill from its folder, with no server
    Run(Run),
    /// Turn a call into a test case of its skill
    Capture(Remote<Capture>),
    /// Print the JSON Schema of skill.yaml, for editors
    Schema,
    /// Put skills through the registry's gates, and store them
    Publish(Publish),
    /// Give a version to a share of sessions, or to named callers
    Canary(Remote<Canary>),
    /// Make the canary, or another version, live
    Promote(Remote<GatedRelease>),
    /// Withdraw the canary, or else return to the version that was live before
    Rollback(Remote<GatedRelease>),
    /// Stop a skill or one version from being found or run
    Disable(Remote<Release>),
    /// Undo `disable`
    Enable(Remote<GatedRelease>),
    /// Show who did what to the registry, when and why
    History(Remote<History>),
    /// Show what changed between two versions
    Diff(Remote<Diff>),
    /// Show how skills are doing, and which are unused or overlap
    Stats(Remote<Stats>),
    /// Show or replace the golden set: the routing requests that each publish replays
    Golden(Remote<Golden>),
    /// Write the whole registry, with its history, to a file
    Export(Remote<Archive>),
    /// Add an export to the registry
    Import(Remote<Archive>),
    /// List the published skills
    List(Remote<List>),
    /// Show a skill's description, arguments and versions
    Show(Remote<Show>),
    /// Print typed signatures of the skills that you may use, in TypeScript or Python
    Types(Types),
    /// Find the skills that fit a request
    Route(Route),
    /// Show a routing decision, and the calls that followed from it
    Explain(Remote<Explain>),
    /// Confirm which skill served a request, so that it becomes an example
    Learn(Remote<Learn>),
    /// List your learned examples
    Learned(Remote<Learned>),
    /// Remove a learned example
    Forget(Remote<Forget>),
    /// Measure routing on a set of requests with known answers, with no server
    Eval(Eval),
    /// Call a skill, by name or by request
    Invoke(Invoke),
    /// Show a call and its result
    Get(Remote<Get>),
    /// List calls by skill, state, caller, subject and time
    Invocations(Remote<Invocations>),
    /// Let a call that needs confirmation run, and wait for its result
    Confirm(Remote<Confirm>),
    /// End a call that has no result yet
    Cancel(Remote<Cancel>),
    /// List, show and resolve the calls that wait for a person
    Tickets(Remote<Tickets>),
    /// Show or release a business key, under which a skill does its work only once
    Once(Remote<Once>),
    /// List or change the values that skills read, such as a limit
    Settings(Remote<Settings>),
    /// Make a token for a caller, and its entry for --callers
    Token(Token),
    /// Show each pool's workers and queue
    Pools(Server),
    /// List or discard the jobs that no worker could run
    DeadLetters(Remote<DeadLetters>),
    /// After restoring NATS from a backup, and before any router starts: give each unfinished irreversible call a ticket
    Restored(Nats),
    /// Inject faults into a deployment or a temporary cluster, and check each call's outcome
    Drill(Drill),
    /// List, inject or end the faults of a drill
    Faults(Remote<Faults>),
    #[command(name = skillet_sandbox::COMPILE_COMMAND, hide = true)]
    CompileComponent,
}

/// The flags of a command that only talks to a router, followed by those that say where the router is.
#[derive(Args)]
pub struct Remote<T: Args> {
    #[command(flatten)]
    pub flags: T,
    #[command(flatten)]
    pub server: Server,
}
