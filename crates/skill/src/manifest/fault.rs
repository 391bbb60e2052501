use std::{fmt, path::Path};

use serde::Serialize;

use crate::{Code, MANIFEST_FILE, Problem, Retry};

/// One thing wrong with a skill's files, and its remedy.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fault {
    pub file: String,
    pub line: Option<u64>,
    /// In characters, from 1.
    pub column: Option<u32>,
    pub field: Option<String>,
    pub message: String,
    pub fix: String,
}

/// Everything found wrong with one skill; never empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Faults(pub Vec<Fault>);

impl Fault {
    pub fn in_file(file: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            file: file.into(),
            line: None,
            column: None,
            field: None,
            message: message.into(),
            fix: fix.into(),
        }
    }

    pub(crate) fn in_field(field: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..Self::in_file(MANIFEST_FILE, message, fix) }
    }

    /// Whether the steps, or what they may use, are not all known because of it.
    pub(crate) fn hides_steps(&self) -> bool {
        let within = |field: &String| field.starts_with("execution") || field.starts_with("dependencies");
        self.field.as_ref().is_some_and(within)
    }

    /// Where and what, without the remedy.
    pub fn cause(&self) -> String {
        let line: String = self
            .line
            .into_iter()
            .chain(self.column.map(u64::from))
            .map(|number| format!(":{number}"))
            .collect();
        let field = self.field.as_ref().map(|field| format!("`{field}`: ")).unwrap_or_default();
        format!("{}{line}: {field}{}", self.file, self.message)
    }
}

impl Faults {
    pub fn under(mut self, folder: &Path) -> Self {
        for fault in &mut self.0 {
            fault.file = folder.join(&fault.file).display().to_string();
        }
        self
    }

    pub fn to_problem(&self) -> Problem {
        let causes: Vec<String> = self.0.iter().map(Fault::cause).collect();
        let mut seen = std::collections::HashSet::new();
        let fixes: Vec<&str> =
            self.0.iter().map(|fault| fault.fix.as_str()).filter(|fix| seen.insert(*fix)).collect();
        Problem::new(Code::PACKAGE_INVALID, causes.join("; "), fixes.join(" "), Retry::Never)
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Faults::from(fault).to_problem()
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self(vec![fault])
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> =
            self.0.iter().map(|fault| format!("{}\n  fix: {}", fault.cause(), fault.fix)).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Faults {}
