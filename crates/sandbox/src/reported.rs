//! A failure that the guest itself reports, through the `skillet:skill` world or as a command's JSON output.

use serde::Deserialize;
use skillet_skill::{Code, Failure, FailureKind, Problem, Redactor};

use crate::program::world::exports::skillet::skill::handler;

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
