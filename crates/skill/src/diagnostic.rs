//! Mistakes in a skill's files, as `skillet check` reports them.

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;

use crate::{Code, MANIFEST_FILE, Problem, Retry};

/// One mistake in a skill's files, and its remedy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, thiserror::Error)]
#[error("{}\n  fix: {fix}", self.cause())]
pub struct Diagnostic {
    pub file: String,
    pub line: Option<u64>,
    /// The column in characters, counted from 1.
    pub column: Option<u32>,
    pub field: Option<String>,
    pub message: String,
    pub fix: String,
}

/// All the mistakes that were found in one skill. The list is never empty.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.iter().join("\n"))]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostic {
    pub fn in_file(file: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { file: file.into(), message: message.into(), fix: fix.into(), ..Self::default() }
    }

    pub(crate) fn in_field(field: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..Self::in_file(MANIFEST_FILE, message, fix) }
    }

    pub(crate) fn not_utf8(file: &str) -> Self {
        Self::in_file(file, "is not in UTF-8", "Save it as UTF-8.")
    }

    pub(crate) fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Whether this mistake leaves the steps, or the grants that they may use, partly unknown.
    pub(crate) fn hides_steps(&self) -> bool {
        let within = |field: &String| field.starts_with("execution") || field.starts_with("dependencies");
        self.field.as_ref().is_some_and(within)
    }

    /// The location and the message, without the remedy.
    pub fn cause(&self) -> String {
        let numbers = self.line.into_iter().chain(self.column.map(u64::from));
        let line: String = numbers.map(|number| format!(":{number}")).collect();
        let field = self.field.as_ref().map(|field| format!("`{field}`: ")).unwrap_or_default();
        format!("{}{line}: {field}{}", self.file, self.message)
    }
}

impl Diagnostics {
    /// Prefixes each file's name with the path of its folder.
    pub fn under(mut self, folder: &Path) -> Self {
        for diagnostic in &mut self.0 {
            diagnostic.file = folder.join(&diagnostic.file).display().to_string();
        }
        self
    }

    pub fn to_problem(&self) -> Problem {
        let causes = self.0.iter().map(Diagnostic::cause).join("; ");
        let fixes = self.0.iter().map(|diagnostic| &diagnostic.fix).unique().join(" ");
        Problem::new(Code::PACKAGE_INVALID, causes, fixes, Retry::Never)
    }
}

impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Self {
        Diagnostics::from(diagnostic).to_problem()
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}
