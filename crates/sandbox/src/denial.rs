//! What the host refused a guest, kept so that the guest's failure can name the missing grant or the limit.

use std::sync::Arc;

use parking_lot::Mutex;
use skillet_egress::denial::{self, DECLARE_EFFECTS, capability_denied, limit_exceeded, sanitise};
use skillet_skill::{Code, Name, Problem, Redactor, text::size};

const GRANT_VOLUME: &str = "Its author must list the volume under `dependencies.volumes`, and an operator grant it with --volume NAME=PATH.";
const GRANT_SECRET: &str =
    "Its author must list it under `dependencies.secrets`, and an operator grant it with --secret NAME.";
const STAY_INSIDE: &str = "Use a path that stays inside the volume, links included.";
const PASS_FILE: &str =
    "The file of the argument NAME is at /in/NAME, if the argument has `format: file` and is given.";
const USE_OUT: &str = "Its author must write each new file directly under /out.";
const USE_FEWER: &str = "Its author must make do with fewer.";
const USE_HTTP: &str =
    "Skills get no sockets. Its author must use wasi:http, and list the origin under `dependencies.http`.";

pub(crate) enum Denial {
    Http(denial::Denial),
    /// The path is in no granted volume.
    File(String),
    /// The path leads out of its volume.
    Escape(String),
    /// The path is in this volume, which the operator has granted only for reading.
    ReadOnly(String, Name),
    /// A skill with no effects tried to change the path.
    NoEffects(String),
    Link,
    TooMany(usize, &'static str),
    ScratchFull(u64),
    /// The path is under `/in`, and is none of the call's files.
    NoInput(String),
    InputChanged(String),
    OutputsFull(u64),
    FolderInOutputs,
    HostLookup(String),
    Socket,
    Environment,
}

/// The latest denial of one run. The run's requests and streams share it, and may set it from other tasks.
#[derive(Clone, Default)]
pub(crate) struct LastDenial(Arc<Mutex<Option<Denial>>>);

impl Denial {
    pub fn to_problem(&self, redactor: &Redactor) -> Problem {
        let safe = |text: &str| sanitise(text, redactor);
        let change = |path| format!("change {}, in a volume that it can only read", safe(path));
        let (action, fix) = match self {
            Self::Http(denial) => return denial.to_problem(redactor),
            Self::ScratchFull(limit) => {
                let limit = format!("{} written to /tmp", size(*limit));
                return limit_exceeded(Code::SCRATCH_LIMIT, &limit, "scratch");
            }
            Self::OutputsFull(limit) => return denial::Denial::FileLimit(*limit).to_problem(redactor),
            Self::NoInput(path) => {
                (format!("read {}, which is none of the call's files", safe(path)), PASS_FILE)
            }
            Self::InputChanged(path) => (format!("change {}, which it can only read", safe(path)), USE_OUT),
            Self::FolderInOutputs => ("make a folder in /out".into(), USE_OUT),
            Self::File(path) => {
                (format!("use the file {}, but has no `volumes` grant for it", safe(path)), GRANT_VOLUME)
            }
            Self::Escape(path) => (format!("leave its folder by way of {}", safe(path)), STAY_INSIDE),
            Self::ReadOnly(path, volume) => {
                (change(path), &*format!("Have an operator grant --volume {volume}=PATH:rw"))
            }
            Self::NoEffects(path) => (change(path), DECLARE_EFFECTS),
            Self::Link => ("make a link, which skills cannot".into(), "Its author must copy the file."),
            Self::TooMany(limit, what) => (format!("have more than {limit} {what}"), USE_FEWER),
            Self::HostLookup(name) => (format!("reach the host {} by a socket", safe(name)), USE_HTTP),
            Self::Socket => ("open a network socket".into(), USE_HTTP),
            Self::Environment => {
                ("read an environment variable, but has no `secrets` grant for it".into(), GRANT_SECRET)
            }
        };
        capability_denied(&action, fix)
    }
}

impl LastDenial {
    pub fn set(&self, denial: Denial) {
        *self.0.lock() = Some(denial);
    }

    pub fn take(&self) -> Option<Denial> {
        self.0.lock().take()
    }

    /// Language runtimes probe for files that they can do without, so a later network failure is the likelier cause.
    pub fn forget_missing_file(&self) {
        self.0.lock().take_if(|denial| matches!(denial, Denial::File(_) | Denial::NoInput(_)));
    }
}
