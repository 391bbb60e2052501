//! Compiles in a child process. Fuel does not apply to compiling, and only a process can be killed.
//!
//! The child reads a component on stdin. It writes compiled code to stdout, or a problem as JSON
//! with the exit status [`REFUSED`].

use std::{
    io::{self, Read, Write},
    os::unix::process::ExitStatusExt,
    process::{ExitCode, Output, Stdio},
};

use rustix::process::{Resource, Rlimit, Signal};
use skillet_skill::{Code, Problem, Retry, text::size};
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};
use wasmtime::{Engine, component::Component};

use crate::{
    LoadError, Options,
    engine::{MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES, config},
    program::{invalid, is_slow_to_compile},
};

pub const COMPILE_COMMAND: &str = "compile-component";
const REFUSED: u8 = 65;
const MAX_COMPILER_MEMORY: u64 = 4 << 30;

pub(crate) async fn compile(options: &Options, component: &[u8]) -> Result<Vec<u8>, LoadError> {
    let mut output = run_child(options, component).await?;
    // The kernel kills for want of memory, which may be a neighbour's doing. Twice, it is not.
    if output.status.signal() == Some(Signal::KILL.as_raw()) {
        output = run_child(options, component).await?;
    }
    let told_to_stop = [Signal::TERM, Signal::INT, Signal::HUP]
        .iter()
        .any(|signal| output.status.signal() == Some(signal.as_raw()));
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(code) if code == i32::from(REFUSED) => {
            Err(serde_json::from_slice::<Problem>(&output.stdout).map_err(io::Error::from)?.into())
        }
        code if told_to_stop || code == Some(1) => {
            Err(io::Error::other(format!("it stopped with {}", output.status)).into())
        }
        _ => {
            let memory = size(MAX_COMPILER_MEMORY);
            Err(invalid(format!(
                "the compiler died on it ({}); it may use {memory} of memory, or what its container has left",
                output.status
            ))
            .into())
        }
    }
}

async fn run_child(options: &Options, component: &[u8]) -> Result<Output, LoadError> {
    let mut command = Command::new(&options.compiler);
    command.arg(COMPILE_COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    // In its own group, so that it outlives the Ctrl-C that starts a drain.
    let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
    let stdin = child.stdin.take();
    let feed = async move {
        // A child that stops reading explains itself by its exit status.
        let _ = stdin?.write_all(component).await;
        Some(())
    };
    let Ok((_, output)) =
        timeout(options.compile_timeout, async { tokio::join!(feed, child.wait_with_output()) }).await
    else {
        let message =
            format!("Compiling the component took over {:?}, and was stopped.", options.compile_timeout);
        let fix = "Publish a smaller component, or have an operator raise --compile-timeout.";
        return Err(Problem::new(Code::COMPONENT_INVALID, message, fix, Retry::Never).into());
    };
    Ok(output?)
}

/// The whole life of the compiler's process.
pub fn compile_child() -> anyhow::Result<ExitCode> {
    // Each is best effort: the parent's timeout holds without them.
    let _ = rustix::process::setrlimit(
        Resource::Data,
        Rlimit { current: Some(MAX_COMPILER_MEMORY), maximum: Some(MAX_COMPILER_MEMORY) },
    );
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));

    let mut source = Vec::new();
    io::stdin().read_to_end(&mut source)?;
    let _ = rustix::process::nice(if is_slow_to_compile(source.len() as u64) { 10 } else { 5 });
    let compiled = Component::from_binary(&Engine::new(&config())?, &source)
        .map_err(|error| invalid(format!("{error:#}")));
    let (answer, status) = match compiled.and_then(within_pool_share) {
        Ok(component) => (component.serialize()?, ExitCode::SUCCESS),
        Err(problem) => (serde_json::to_vec(&problem)?, ExitCode::from(REFUSED)),
    };
    let mut stdout = io::stdout().lock();
    stdout.write_all(&answer)?;
    stdout.flush()?;
    Ok(status)
}

fn within_pool_share(component: Component) -> Result<Component, Problem> {
    let needs = component.resources_required().ok_or_else(|| invalid("it imports a core module".into()))?;
    let counts = [
        ("memories", needs.num_memories.into(), MAX_MEMORIES.into()),
        ("tables", needs.num_tables.into(), MAX_TABLES.into()),
        ("elements in one table", needs.max_initial_table_size.unwrap_or(0), MAX_TABLE_ELEMENTS as u64),
    ];
    match counts.into_iter().find(|(_, declared, limit)| declared > limit) {
        None => Ok(component),
        Some((what, declared, limit)) => {
            let message = format!("The component declares {declared} {what}, over the limit of {limit}.");
            Err(Problem::new(
                Code::MEMORY_LIMIT,
                message,
                "Its author must build it with fewer.",
                Retry::Never,
            ))
        }
    }
}
