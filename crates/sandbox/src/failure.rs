use serde::Deserialize;
use skillet_skill::{Code, Failure, FailureKind, Problem, Redactor};

use crate::program::world::exports::skillet::skill::handler;

/// A failure in the guest's own words, from either kind of component.
#[derive(Deserialize)]
pub(crate) struct Reported {
    kind: FailureKind,
    #[serde(default)]
    code: String,
    message: String,
    #[serde(default)]
    fix: String,
}

impl From<handler::Failure> for Reported {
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

impl Reported {
    /// The adapters for Python and JavaScript report an uncaught exception so.
    pub fn is_a_crash(&self) -> bool {
        self.code == Code::SKILL_CRASHED.as_str()
    }

    /// Whether the author foresaw this failure, and by it says that nothing happened.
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
