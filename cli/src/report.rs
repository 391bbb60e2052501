//! A command's result, as text for people and as JSON for programs, and how it is printed.

use std::{
    cell::Cell,
    io::{self, Write},
    process::ExitCode,
};

use serde_json::{Value, json};
use skillet_skill::{Code, Diagnostics, Problem, Retry};

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    BadUsage = 2,
    StillWaiting = 3,
}

pub struct Report {
    pub json: Value,
    /// What is printed on stdout without `--json`.
    pub text: String,
    /// Errors and remarks, which are printed on stderr.
    pub stderr: String,
    pub exit: Exit,
}

impl Report {
    pub fn done(json: Value, text: String) -> Self {
        Self { json, text, stderr: String::new(), exit: Exit::Done }
    }

    /// The last report of a server. The server printed its real report when it became ready.
    pub fn stopped() -> Self {
        Self::done(json!({"state": "stopped"}), String::new())
    }

    /// Adds a failure to what was achieved before it.
    pub fn and_failure(mut self, failure: impl Into<Report>) -> Self {
        let failure = failure.into();
        if let (Some(fields), Value::Object(more)) = (self.json.as_object_mut(), failure.json) {
            fields.extend(more);
        }
        Self { stderr: failure.stderr, exit: failure.exit, ..self }
    }

    pub fn with_stderr(self, stderr: impl Into<String>) -> Self {
        Self { stderr: stderr.into(), ..self }
    }

    fn failed(json: Value, stderr: String) -> Self {
        Self { json, text: String::new(), stderr, exit: Exit::Failed }
    }
}

impl From<Problem> for Report {
    fn from(problem: Problem) -> Self {
        Self::failed(json!({"problem": problem}), problem.to_string())
    }
}

impl From<Diagnostics> for Report {
    fn from(faults: Diagnostics) -> Self {
        Self::failed(json!({"problem": faults.to_problem(), "faults": faults.0}), faults.to_string())
    }
}

impl From<anyhow::Error> for Report {
    fn from(error: anyhow::Error) -> Self {
        match (error.downcast_ref::<Problem>(), error.downcast_ref::<Diagnostics>()) {
            (Some(problem), _) => problem.clone().into(),
            (_, Some(faults)) => faults.clone().into(),
            _ => {
                let fix = "Correct that, and run the command again.";
                let problem = Problem::new(Code::COMMAND_FAILED, format!("{error:#}"), fix, Retry::SameId);
                Self::failed(json!({"problem": problem}), format!("error: {error:#}"))
            }
        }
    }
}

pub struct Printer {
    json: bool,
    printed_json: Cell<bool>,
}

impl Printer {
    pub fn new(json: bool) -> Self {
        Self { json, printed_json: Cell::new(false) }
    }

    /// Keeps JSON reports off stdout, for a command that speaks a protocol there.
    pub fn leave_stdout(&self) {
        self.printed_json.set(true);
    }

    /// With `--json` only the first report reaches stdout, so that it holds one document.
    pub fn print(&self, report: Report) -> ExitCode {
        let (out, err) = match self.json && !self.printed_json.replace(true) {
            true => (report.json.to_string(), String::new()),
            false if self.json => (String::new(), sanitise(&report.stderr)),
            false => (sanitise(&report.text), sanitise(&report.stderr)),
        };
        let _ = write_line(io::stderr(), &err);
        match write_line(io::stdout(), &out) {
            // A reader such as `head` may leave early.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => ExitCode::FAILURE,
            _ => ExitCode::from(report.exit as u8),
        }
    }
}

fn write_line(mut stream: impl Write, text: &str) -> io::Result<()> {
    if text.is_empty() { Ok(()) } else { writeln!(stream, "{}", text.trim_end()) }
}

/// Replaces control characters, so that text from skills and callers cannot send escape sequences to the terminal.
fn sanitise(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
