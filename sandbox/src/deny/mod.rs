//! Notes what a guest reaches for, so that its failure can name the missing grant.
//!
//! These are not the wall. The WASI context grants nothing, with or without them.

mod files;
mod network;

pub(crate) use files::empty_root;
use skillet_skill::{Code, Problem, Retry, text::clip};
use wasmtime::component::Linker;

use crate::guest::Guest;

/// The version that wasmtime-wasi links; guests built for an earlier 0.2 resolve to it.
const WASI: &str = "0.2.12";

pub(crate) enum Denial {
    File(String),
    Host(String),
    Socket,
    Environment,
}

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    files::add_to_linker(linker)?;
    network::add_to_linker(linker)
}

impl Denial {
    pub fn to_problem(&self) -> Problem {
        let (reach, grant) = match self {
            Self::File(path) => (format!("use the file /{}", clip(path, 200)), "volumes"),
            Self::Host(name) => (format!("reach the host {} over the network", clip(name, 200)), "http"),
            Self::Socket => ("open a network socket".into(), "http"),
            Self::Environment => ("read an environment variable".into(), "secrets"),
        };
        let message = format!("The skill tried to {reach}, but has no `{grant}` grant.");
        let fix = "Skills get no files, network or environment in this version of Skillet. Pass the data in the arguments.";
        Problem::new(Code::CAPABILITY_DENIED, message, fix, Retry::Never)
    }
}
