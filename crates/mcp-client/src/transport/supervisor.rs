//! The process that stands between a worker and a stdio server, so that nothing the server starts can outlive it.
//!
//! A worker that is killed can clean up nothing, but its pipes close. The supervisor shares those pipes with the
//! server, and only watches them. A closed stdin asks the server to exit, and a closed stdout means that it must die
//! at once. Once the server has ended, for any reason, the supervisor kills what it left behind.

use std::{
    ffi::OsString,
    io::{self, Write},
    process::{Command, exit},
    thread,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Pid, Signal, WaitOptions, getpgrp, getpid, kill_current_process_group, kill_process, wait},
};
use tokio::signal::unix::{SignalKind, signal};

pub(super) const SUPERVISOR_ARGUMENT: &str = "--supervise";
/// How long a server has to exit after its stdin has closed, and again after SIGTERM.
const GRACE: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };
const CLOSED: PollFlags = PollFlags::HUP.union(PollFlags::ERR);

/// The binary calls this first thing in `main`. In a supervisor it never returns.
pub fn supervise_if_child() {
    let mut arguments = std::env::args_os().skip(1);
    // A process that does not lead a group of its own was not started by a worker, and must not kill its group.
    if arguments.next().is_none_or(|first| first != SUPERVISOR_ARGUMENT) || getpgrp() != getpid() {
        return;
    }
    // Orphans become this process's children, even those that have left its group.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
    let command = arguments.next().unwrap_or_default();
    let ending = run(&command, arguments)
        .unwrap_or_else(|error| format!("cannot run `{}`: {error}", command.to_string_lossy()));
    kill_children();
    let _ = writeln!(io::stderr(), "\n({ending})");
    let _ = kill_current_process_group(Signal::KILL);
    exit(1);
}

/// Runs the server, and says how it ended.
fn run(command: &OsString, arguments: impl Iterator<Item = OsString>) -> io::Result<String> {
    let server = Pid::from_child(&Command::new(command).args(arguments).spawn()?);
    outlast_signals()?;
    thread::Builder::new().spawn(move || stop_when_abandoned(server))?;
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((ended, status))) if ended == server => {
                return Ok(match status.exit_status() {
                    Some(code) => format!("exit status {code}"),
                    None => format!("signal {}", status.terminating_signal().unwrap_or_default()),
                });
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// A signal to every process named `skillet` must not end the supervisor before its server. Tokio's handlers replace
/// the default action for good, and these do nothing.
fn outlast_signals() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let _context = runtime.enter();
    [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()]
        .into_iter()
        .try_for_each(|kind| signal(kind).map(drop))
}

fn stop_when_abandoned(server: Pid) {
    let (stdin, stdout) = (io::stdin(), io::stdout());
    while poll(&mut [PollFd::new(&stdin, CLOSED), PollFd::new(&stdout, CLOSED)], None).is_err() {}
    for signal in [Signal::TERM, Signal::KILL] {
        let _ = poll(&mut [PollFd::new(&stdout, CLOSED)], Some(&GRACE));
        let _ = kill_process(server, signal);
    }
}

/// Each child that dies hands its own children to this process, so this goes on until none is left.
fn kill_children() {
    loop {
        let killed: Vec<Pid> =
            children().filter(|child| kill_process(*child, Signal::KILL).is_ok()).collect();
        if killed.is_empty() {
            return;
        }
        for child in killed {
            let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
        }
    }
}

/// Finds none on a system without `/proc`, where only the process group is killed.
fn children() -> impl Iterator<Item = Pid> {
    let own = getpid().as_raw_nonzero().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().filter_map(move |entry| {
        let entry = entry.ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The parent is the second field after the name, which may itself hold a bracket.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        (str::from_utf8(after_name).ok()?.split_whitespace().nth(1)? == own).then_some(pid)
    })
}
