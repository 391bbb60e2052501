//! The commands and their flags. A flag that belongs to one run of a command never comes from an environment variable.

mod calls;
mod fleet;
mod mcp;
mod releases;
mod routes;
mod skills;
mod tickets;

use std::path::PathBuf;

pub use calls::{Arguments, Cancel, Confirm, Get, Invoke, ResultFlags, Run};
use clap::{Args, Parser, Subcommand};
pub use fleet::{DeadLetters, Drill, Faults, Token};
pub use mcp::Mcp;
pub use releases::{
    Archive, Canary, Diff, GatedRelease, Golden, History, Invocations, Publish, Release, Stats,
};
pub use routes::{Eval, Explain, Forget, Learn, Learned, Route, Scope, SkillSource};
pub use skills::{Capture, Check, Folders, Language, List, New, Show, Test};
pub use tickets::{Resolve, TicketCommand, Tickets};

use crate::{
    cache::Cache,
    network::{Listen, Nats, Server},
    routing::{LlmSettings, Qdrant, RoutingSettings},
    settings::{Drills, RouterSettings, WorkerSettings},
    telemetry::Telemetry,
};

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
    Capture(Capture),
    /// Print the JSON Schema of skill.yaml, for editors
    Schema,
    /// Put skills through the registry's gates, and store them
    Publish(Publish),
    /// Give a version to a share of sessions, or to named callers
    Canary(Canary),
    /// Make the canary, or another version, live
    Promote(GatedRelease),
    /// Withdraw the canary, or else return to the version that was live before
    Rollback(GatedRelease),
    /// Stop a skill or one version from being found or run
    Disable(Release),
    /// Undo `disable`
    Enable(GatedRelease),
    /// Show who did what to the registry, when and why
    History(History),
    /// Show what changed between two versions
    Diff(Diff),
    /// Show how skills are doing, and which are unused or overlap
    Stats(Stats),
    /// Show or replace the golden set: the routing requests that each publish replays
    Golden(Golden),
    /// Write the whole registry, with its history, to a file
    Export(Archive),
    /// Add an export to the registry
    Import(Archive),
    /// List the published skills
    List(List),
    /// Show a skill's description, arguments and versions
    Show(Show),
    /// Find the skills that fit a request
    Route(Route),
    /// Show a routing decision, and the calls that followed from it
    Explain(Explain),
    /// Confirm which skill served a request, so that it becomes an example
    Learn(Learn),
    /// List your learned examples
    Learned(Learned),
    /// Remove a learned example
    Forget(Forget),
    /// Measure routing on a set of requests with known answers, with no server
    Eval(Eval),
    /// Call a skill, by name or by request
    Invoke(Invoke),
    /// Show a call and its result
    Get(Get),
    /// List calls by skill, state, caller and time
    Invocations(Invocations),
    /// Let a call that needs confirmation run, and wait for its result
    Confirm(Confirm),
    /// End a call that has no result yet
    Cancel(Cancel),
    /// List, show and resolve the calls that wait for a person
    Tickets(Tickets),
    /// Make a token for a caller, and its entry for --callers
    Token(Token),
    /// Show each pool's workers and queue
    Pools(Server),
    /// List or discard the jobs that no worker could run
    DeadLetters(DeadLetters),
    /// After restoring NATS from a backup, and before any router starts: give each unfinished irreversible call a ticket
    Restored(Nats),
    /// Inject faults into a deployment or a temporary cluster, and check each call's outcome
    Drill(Drill),
    /// List or end the faults that a drill has injected
    Faults(Faults),
    #[command(name = skillet_sandbox::COMPILE_COMMAND, hide = true)]
    CompileComponent,
}

#[derive(Args)]
pub struct Dev {
    /// Publish the skills in this folder, and again when their files change
    #[arg(long, value_name = "DIR")]
    pub skills: Option<PathBuf>,
    /// Where skills and calls are kept across restarts
    #[arg(long, env = "SKILLET_DATA", value_name = "DIR", default_value = ".skillet")]
    pub data: PathBuf,
    /// The data comes from a backup, so give each unfinished irreversible call a ticket
    #[arg(long)]
    pub restored: bool,
    #[command(flatten)]
    pub listen: Listen,
    #[command(flatten)]
    pub cache: Cache,
    #[command(flatten, next_help_heading = "Routing")]
    pub routing: RoutingSettings,
    #[command(flatten)]
    pub qdrant: Qdrant,
    #[command(flatten)]
    pub router: RouterSettings,
    #[command(flatten)]
    pub worker: WorkerSettings,
    #[command(flatten)]
    pub telemetry: Telemetry,
    #[command(flatten)]
    pub drills: Drills,
}

#[derive(Args)]
pub struct Router {
    #[command(flatten)]
    pub nats: Nats,
    #[command(flatten)]
    pub listen: Listen,
    #[command(flatten)]
    pub cache: Cache,
    #[command(flatten, next_help_heading = "Routing")]
    pub routing: RoutingSettings,
    #[command(flatten)]
    pub qdrant: Qdrant,
    #[command(flatten)]
    pub settings: RouterSettings,
    #[command(flatten)]
    pub telemetry: Telemetry,
    #[command(flatten)]
    pub drills: Drills,
}

#[derive(Args)]
pub struct Worker {
    #[command(flatten)]
    pub nats: Nats,
    #[command(flatten)]
    pub cache: Cache,
    #[command(flatten)]
    pub llm: LlmSettings,
    #[command(flatten)]
    pub settings: WorkerSettings,
    #[command(flatten)]
    pub telemetry: Telemetry,
    #[command(flatten)]
    pub drills: Drills,
}
