//! A compiled component, linked and ready to instantiate, and the failures that it can report.

use serde::Deserialize;
use skillet_skill::{Code, Failure, FailureKind, Problem, Redactor};
use wasmtime::component::{Component, Linker};
use wasmtime_wasi::p2::bindings::CommandPre;

use self::world::exports::skillet::skill::handler;
use crate::{compile::invalid_component, guest::Guest};

pub(crate) mod world {
    wasmtime::component::bindgen!({ path: "../../skills-wasm/wit", world: "skill", exports: { default: async } });
}

#[derive(Clone)]
pub struct Program {
    pub(crate) entry: EntryPoint,
    code_bytes: usize,
}

#[derive(Clone)]
pub(crate) enum EntryPoint {
    Skill(world::SkillPre<Guest>),
    Command(CommandPre<Guest>),
}

impl Program {
    pub(crate) fn link(linker: &Linker<Guest>, component: &Component) -> Result<Self, Problem> {
        let component_type = component.component_type();
        let linked = linker.instantiate_pre(component).map_err(invalid_component)?;
        let exports =
            |prefix| component_type.exports(linker.engine()).any(|(name, _)| name.starts_with(prefix));
        let entry = if exports("skillet:skill/handler@") {
            world::SkillPre::new(linked).map(EntryPoint::Skill)
        } else if exports("wasi:cli/run@") {
            CommandPre::new(linked).map(EntryPoint::Command)
        } else {
            return Err(invalid_component("it exports neither skillet:skill/handler nor wasi:cli/run"));
        };
        let code = component.image_range();
        Ok(Self { entry: entry.map_err(invalid_component)?, code_bytes: code.end.addr() - code.start.addr() })
    }

    /// Estimates the program's memory: its code, and half as much again for types, links and memory images.
    pub fn resident_bytes(&self) -> usize {
        self.code_bytes + self.code_bytes / 2
    }
}

/// A failure that the guest itself reports, through the `skillet:skill` world or as a command's JSON output.
#[derive(Deserialize)]
pub(crate) struct ReportedFailure {
    kind: FailureKind,
    #[serde(default)]
    code: String,
    message: String,
    #[serde(default)]
    fix: String,
}

impl From<handler::Failure> for ReportedFailure {
    fn from(handler::Failure { kind, code, message, fix }: handler::Failure) -> Self {
        let kind = match kind {
            handler::FailureKind::InvalidInput => FailureKind::InvalidInput,
            handler::FailureKind::NeedsInput => FailureKind::NeedsInput,
            handler::FailureKind::Transient => FailureKind::Transient,
            handler::FailureKind::Permanent => FailureKind::Permanent,
            handler::FailureKind::NeedsHuman => FailureKind::NeedsHuman,
        };
        Self { kind, code, message, fix }
    }
}

impl ReportedFailure {
    /// Whether the Python or JavaScript adapter is reporting an uncaught exception.
    pub fn is_crash(&self) -> bool {
        self.code == Code::SKILL_CRASHED.as_str()
    }

    /// Whether the author foresaw this failure, which then means that nothing happened.
    pub fn is_deliberate(&self) -> bool {
        !matches!(self.kind, FailureKind::Transient | FailureKind::NeedsHuman) && !self.code.is_empty()
    }

    pub fn redacted(&self, redactor: &Redactor) -> Failure {
        let (code, fix, retry) = self.kind.defaults();
        let fix = if self.fix.trim().is_empty() { fix.into() } else { redactor.text(&self.fix) };
        let code = Code::parse(&redactor.text(&self.code)).unwrap_or(code);
        Failure::new(self.kind, Problem::new(code, redactor.text(&self.message), fix, retry))
    }
}
