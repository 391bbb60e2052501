//! What the host refused a guest, kept so that the guest's failure can name the missing grant or the limit.

use std::sync::Arc;

use parking_lot::Mutex;
use skillet_egress::denial::{self, DECLARE_EFFECTS, capability_denied, limit_exceeded, sanitise};
use skillet_skill::{Code, Name, Problem, Redactor, text::size};

const USE_HTTP: &str =
    "Skills get no sockets. Its author must use wasi:http, and list the origin under `dependencies.http`.";

pub(crate) enum Denial {
    Http(denial::Denial),
    /// The path is in no granted volume.
    File(String),
    /// The path leads out of its volume.
    Escape(String),
    ReadOnly {
        path: String,
        volume: Name,
        by_operator: bool,
    },
    Link,
    TooMany(usize, &'static str),
    ScratchFull(u64),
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
        match self {
            Self::Http(denial) => denial.to_problem(redactor),
            Self::File(path) => capability_denied(
                &format!("use the file {}, but has no `volumes` grant for it", safe(path)),
                "Its author must list the volume under `dependencies.volumes`, and an operator grant it with --volume NAME=PATH.",
            ),
            Self::Escape(path) => capability_denied(
                &format!("leave its folder by way of {}", safe(path)),
                "Use a path that stays inside the volume, links included.",
            ),
            Self::ReadOnly { path, volume, by_operator } => {
                let action = format!("change {}, in a volume that it can only read", safe(path));
                let grant_writes = format!("Have an operator grant --volume {volume}=PATH:rw");
                capability_denied(&action, if *by_operator { &grant_writes } else { DECLARE_EFFECTS })
            }
            Self::Link => {
                capability_denied("make a link, which skills cannot", "Its author must copy the file.")
            }
            Self::TooMany(limit, what) => capability_denied(
                &format!("have more than {limit} {what}"),
                "Its author must make do with fewer.",
            ),
            Self::ScratchFull(limit) => {
                limit_exceeded(Code::SCRATCH_LIMIT, &format!("{} written to /tmp", size(*limit)), "scratch")
            }
            Self::HostLookup(name) => {
                capability_denied(&format!("reach the host {} by a socket", safe(name)), USE_HTTP)
            }
            Self::Socket => capability_denied("open a network socket", USE_HTTP),
            Self::Environment => capability_denied(
                "read an environment variable, but has no `secrets` grant for it",
                "Its author must list it under `dependencies.secrets`, and an operator grant it with --secret NAME.",
            ),
        }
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
        self.0.lock().take_if(|denial| matches!(denial, Denial::File(_)));
    }
}
