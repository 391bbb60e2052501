//! Compiles components in a child process, because fuel does not limit compilation and only a process can be killed.
//!
//! The child reads a component on stdin. It writes compiled code to stdout, or a problem as JSON with the exit
//! status [`REFUSED`].

use std::{
    fmt::Display,
    io::{self, Read, Write},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{ExitCode, Output, Stdio},
    time::Duration,
};

use rustix::process::{Resource, Rlimit, Signal};
use skillet_skill::{Code, Problem, Retry, text::size};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore, time::timeout};
use wasmtime::{Engine, component::Component};

use crate::engine::{MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES, config};

pub const COMPILE_COMMAND: &str = "compile-component";
const REFUSED: u8 = 65;
const MAX_COMPILER_MEMORY: u64 = 4 << 30;
const MAX_CONCURRENT_COMPILES: usize = 2;
/// A slow compilation uses every core.
const MAX_CONCURRENT_SLOW_COMPILES: usize = 1;

pub(crate) struct Compiler {
    program: PathBuf,
    timeout: Duration,
    permits: Semaphore,
    slow_permits: Semaphore,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The component is at fault, and would fail on any machine.
    #[error(transparent)]
    Refused(#[from] Problem),
    /// This machine is at fault, and another may succeed.
    #[error("cannot run the compiler: {0}")]
    Host(#[from] io::Error),
}

impl Compiler {
    pub fn new(program: PathBuf, timeout: Duration) -> Self {
        Self {
            program,
            timeout,
            permits: Semaphore::new(MAX_CONCURRENT_COMPILES),
            slow_permits: Semaphore::new(MAX_CONCURRENT_SLOW_COMPILES),
        }
    }

    pub async fn compile(&self, component: &[u8]) -> Result<Vec<u8>, LoadError> {
        let permits =
            if is_slow_to_compile(component.len() as u64) { &self.slow_permits } else { &self.permits };
        let _permit = permits.acquire().await.map_err(io::Error::other)?;
        let mut output = self.run_child(component).await?;
        // Another process may have caused an out-of-memory kill, so only a second kill is blamed on the component.
        if output.status.signal() == Some(Signal::KILL.as_raw()) {
            output = self.run_child(component).await?;
        }
        let signal = output.status.signal().and_then(Signal::from_named_raw);
        let told_to_stop = matches!(signal, Some(Signal::TERM | Signal::INT | Signal::HUP));
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(code) if code == i32::from(REFUSED) => {
                Err(serde_json::from_slice::<Problem>(&output.stdout).map_err(io::Error::from)?.into())
            }
            code if told_to_stop || code == Some(1) => {
                Err(io::Error::other(format!("it stopped with {}", output.status)).into())
            }
            _ => Err(LoadError::Refused(invalid_component(format!(
                "the compiler died on it ({}); it may use {} of memory, or what its container has left",
                output.status,
                size(MAX_COMPILER_MEMORY)
            )))),
        }
    }

    async fn run_child(&self, component: &[u8]) -> Result<Output, LoadError> {
        let mut command = Command::new(&self.program);
        command.arg(COMPILE_COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // The child has its own process group, so that it survives the Ctrl-C that starts a drain.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let stdin = child.stdin.take();
        let feed = async move {
            // If the child stops reading, its exit status says why.
            let _ = stdin?.write_all(component).await;
            Some(())
        };
        let finished = async { tokio::join!(feed, child.wait_with_output()) };
        let Ok((_, output)) = timeout(self.timeout, finished).await else {
            let message = format!("Compiling the component took over {:?}, and was stopped.", self.timeout);
            let fix = "Publish a smaller component, or have an operator raise --compile-timeout.";
            return Err(Problem::new(Code::COMPONENT_INVALID, message, fix, Retry::Never).into());
        };
        Ok(output?)
    }
}

/// Whether a component is large, such as one that embeds an interpreter. Large components have their own queue.
pub fn is_slow_to_compile(bytes: u64) -> bool {
    bytes > 4 << 20
}

pub(crate) fn invalid_component(cause: impl Display) -> Problem {
    let fix = "Its author must build it for wasm32-wasip2, as a skillet:skill world or a wasi:cli program.";
    Problem::new(Code::COMPONENT_INVALID, format!("The component cannot run: {cause:#}."), fix, Retry::Never)
}

/// The main function of the compiler's process.
pub fn compile_child() -> anyhow::Result<ExitCode> {
    // These safeguards are best effort, since the parent's timeout holds without them.
    let memory = Rlimit { current: Some(MAX_COMPILER_MEMORY), maximum: Some(MAX_COMPILER_MEMORY) };
    let _ = rustix::process::setrlimit(Resource::Data, memory);
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));

    let mut source = Vec::new();
    io::stdin().read_to_end(&mut source)?;
    let _ = rustix::process::nice(if is_slow_to_compile(source.len() as u64) { 10 } else { 5 });
    let compiled = Component::from_binary(&Engine::new(&config())?, &source).map_err(invalid_component);
    let (reply, status) = match compiled.and_then(check_pool_limits) {
        Ok(component) => (component.serialize()?, ExitCode::SUCCESS),
        Err(problem) => (serde_json::to_vec(&problem)?, ExitCode::from(REFUSED)),
    };
    let mut stdout = io::stdout().lock();
    stdout.write_all(&reply)?;
    stdout.flush()?;
    Ok(status)
}

fn check_pool_limits(component: Component) -> Result<Component, Problem> {
    let needs =
        component.resources_required().ok_or_else(|| invalid_component("it imports a core module"))?;
    let counts = [
        ("memories", needs.num_memories.into(), MAX_MEMORIES.into()),
        ("tables", needs.num_tables.into(), MAX_TABLES.into()),
        ("elements in one table", needs.max_initial_table_size.unwrap_or(0), MAX_TABLE_ELEMENTS as u64),
    ];
    let Some((what, declared, limit)) = counts.into_iter().find(|(_, declared, limit)| declared > limit)
    else {
        return Ok(component);
    };
    let message = format!("The component declares {declared} {what}, over the limit of {limit}.");
    Err(Problem::new(Code::MEMORY_LIMIT, message, "Its author must build it with fewer.", Retry::Never))
}
