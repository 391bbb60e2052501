//! The `skillet` binary: flags, output and wiring.

mod args;
mod commands;
mod credentials;
mod files;
mod grants;
mod local;
mod network;
mod parsers;
mod progress;
mod report;
mod routing;
mod settings;
mod subject;
mod telemetry;
mod views;

use std::{process::ExitCode, time::Duration};

use clap::{CommandFactory, FromArgMatches};
use skillet_skill::{Code, Problem, Retry};
use skillet_telemetry::LogFormat;
use tokio::runtime::{Builder, Runtime};

use crate::{
    args::{Cli, Command},
    report::{Exit, Printer, Report},
};

/// mimalloc is used because a call makes hundreds of small allocations, and frees many of them on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    skillet_mcp_client::supervise_if_child();
    skillet_isolate::skills::jobs().with::<skillet_database::SqliteQuery>().serve_if_child();
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error) => return bad_usage(&error),
    };
    if matches!(cli.command, Command::CompileComponent) {
        skillet_isolate::die_before_container_fills();
        return skillet_sandbox::compile_child().unwrap_or(ExitCode::FAILURE);
    }
    // With no provider chosen, the first TLS connection would panic. The NATS client brings ring.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let printer = Printer::new(cli.json);
    let report = runtime(&cli.command).map_err(Into::into).and_then(|runtime| {
        let report = runtime.block_on(run(cli.command, &printer));
        runtime.shutdown_timeout(Duration::from_secs(2));
        report
    });
    printer.print(report.unwrap_or_else(Report::from))
}

/// Routers and workers run on one thread, where the messages of many calls share each system call, which halves the cost of a call. Guests,
/// routing and large arguments have threads of their own.
fn runtime(command: &Command) -> std::io::Result<Runtime> {
    match command {
        Command::Router(_) | Command::Worker(_) => Builder::new_current_thread().enable_all().build(),
        _ => Runtime::new(),
    }
}

async fn run(command: Command, printer: &Printer) -> anyhow::Result<Report> {
    let server = match &command {
        Command::Dev(flags) => Some((&flags.telemetry, "skillet-dev")),
        Command::Router(flags) => Some((&flags.telemetry, "skillet-router")),
        Command::Worker(flags) => Some((&flags.telemetry, "skillet-worker")),
        _ => None,
    };
    let format = server.map(|(telemetry, _)| telemetry.log_format()).unwrap_or_default();
    let exporter = server.map_or(Ok(None), |(telemetry, service)| telemetry.exporter(service))?;
    // A command that runs skills with no server hosts a worker, whose log is of no use to the command's user.
    let quiet_targets: &[&str] =
        if server.is_some() { &[] } else { &["skillet_worker", "skillet_mcp_client::session"] };
    skillet_telemetry::start(format, quiet_targets, exporter.as_ref());
    let mut report = commands::run(command, printer).await.unwrap_or_else(Report::from);
    skillet_mcp_client::close_all().await;
    if matches!(format, LogFormat::Json) && !report.stderr.is_empty() {
        tracing::error!("{}", std::mem::take(&mut report.stderr));
    }
    if let Some(exporter) = exporter {
        tokio::task::spawn_blocking(|| exporter.close()).await?;
    }
    Ok(report)
}

fn parse() -> Result<Cli, clap::Error> {
    let matches = Cli::command().try_get_matches()?;
    if let Some(("route" | "invoke" | "mcp", flags)) = matches.subcommand() {
        routing::refuse_unused(flags)?;
    }
    Cli::from_arg_matches(&matches)
}

fn bad_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || !std::env::args_os().any(|argument| argument == "--json") {
        error.exit();
    }
    let rendered = error.to_string();
    let cause = rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let fix = "Run the command with --help to see its usage.";
    let problem = Problem::new(Code::REQUEST_INVALID, cause, fix, Retry::Never);
    Printer::new(true).print(Report { exit: Exit::BadUsage, ..Report::from(problem) })
}
