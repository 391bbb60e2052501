//! The main loop of a child process, which runs one job after another, each under its own limits.

use std::{
    collections::HashMap,
    io::{self, BufRead, Read, Write},
    process::exit,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{Resource, Rlimit, getrlimit, setrlimit},
    time::{ClockId, clock_gettime},
};
use serde::{Deserialize, Serialize};

use crate::{Job, Limits};

pub(crate) const CHILD_ARGUMENT: &str = "--isolate";
/// The exit status of a child whose pipes or messages failed. Such a failure is not the job's fault.
pub(crate) const BROKEN: i32 = 74;
const STACK_BYTES: usize = 16 << 20;
/// The child's own stack, allocator and caches count against its limit too.
const OWN_MEMORY_BYTES: u64 = 64 << 20;

static CAN_BE_CHILD: AtomicBool = AtomicBool::new(false);

/// Whether this binary serves jobs when it is started with [`CHILD_ARGUMENT`].
pub(crate) fn can_be_child() -> bool {
    CAN_BE_CHILD.load(Ordering::Relaxed)
}

/// A request is a line with this header, and then the job. A reply is a line with the length of the output, and then
/// the output.
#[derive(Deserialize, Serialize)]
pub(crate) struct Header<'a> {
    pub job: &'a str,
    pub bytes: usize,
    pub limits: Limits,
}

type Handler = fn(Vec<u8>) -> serde_json::Result<Vec<u8>>;

/// The kinds of job that this binary can run.
#[derive(Default)]
pub struct Jobs(HashMap<&'static str, Handler>);

impl Jobs {
    pub fn with<J: Job>(mut self) -> Self {
        self.0.insert(J::NAME, |body| {
            let job: J = serde_json::from_slice(&body)?;
            drop(body);
            serde_json::to_vec(&job.run())
        });
        self
    }

    /// In a child of a pool, this serves jobs and never returns.
    pub fn serve_if_child(self) {
        CAN_BE_CHILD.store(true, Ordering::Relaxed);
        if std::env::args_os().nth(1).is_none_or(|first| first != CHILD_ARGUMENT) {
            return;
        }
        // A costly job must slow neither the parent nor its guests, and must leave no core dump of users' data.
        let _ = rustix::process::nice(5);
        let _ = set_limit(Resource::Core, 0);
        #[cfg(target_os = "linux")]
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
        crate::die_before_container_fills();
        std::panic::set_hook(Box::new(|_| std::process::abort()));
        let serve = move || exit(if self.serve().is_ok() { 0 } else { BROKEN });
        if thread::Builder::new().stack_size(STACK_BYTES).spawn(serve).is_ok() {
            // The poll returns only when the parent has exited, so that no job outlives the parent.
            while poll(&mut [PollFd::new(&io::stdin(), PollFlags::HUP)], None).is_err() {}
        }
        exit(BROKEN);
    }

    fn serve(&self) -> io::Result<()> {
        let mut requests = io::stdin().lock();
        let mut line = String::new();
        let mut replies = std::fs::File::from(rustix::io::dup(io::stdout())?);
        while requests.read_line(&mut line)? > 0 {
            let header: Header = serde_json::from_str(&line)?;
            apply(header.limits)?;
            let mut body = vec![0; header.bytes];
            requests.read_exact(&mut body)?;
            let output = self.0.get(header.job).ok_or(io::ErrorKind::Unsupported)?(body)?;
            replies.write_all(&[format!("{}\n", output.len()).as_bytes(), &output].concat())?;
            line.clear();
        }
        Ok(())
    }
}

fn apply(limits: Limits) -> io::Result<()> {
    let used = clock_gettime(ClockId::ProcessCPUTime).tv_sec.unsigned_abs();
    set_limit(Resource::Cpu, limits.cpu.as_secs().saturating_add(used + 1))?;
    set_limit(Resource::Data, limits.memory_bytes.saturating_add(OWN_MEMORY_BYTES))
}

/// Sets only the soft limit, since the next job may need a higher one.
fn set_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let maximum = getrlimit(resource).maximum;
    let current = Some(maximum.map_or(limit, |maximum| maximum.min(limit)));
    Ok(setrlimit(resource, Rlimit { current, maximum })?)
}
