//! The message for one way in which a value breaks a schema.

use itertools::Itertools;
use jsonschema::{ValidationError, error::ValidationErrorKind};

use crate::{
    call_files,
    json::{child_path, show},
    text::clip,
};

const SAMPLES: [(&str, &str); 4] = [
    ("date-time", "2026-03-01T09:00:00+08:00"),
    ("date", "2026-03-01"),
    ("time", "09:00:00+08:00"),
    ("duration", "PT1H30M"),
];

/// One way in which a value breaks a schema.
pub(crate) struct Violation {
    pub path: String,
    pub missing: bool,
    /// Whether the value breaks the likeliest branch of an `anyOf` or `oneOf`, so that another branch may have been
    /// meant.
    pub in_union: bool,
    pub message: String,
}

impl Violation {
    pub fn saying(path: &str, what: &str) -> Self {
        let what = clip(what, 400);
        let message = if path.is_empty() { what.into_owned() } else { format!("`{path}`: {what}") };
        Self { path: path.into(), missing: false, in_union: false, message }
    }

    /// Converts the validator's error for the value at the path `base`.
    pub fn at(base: &str, error: &ValidationError<'_>) -> Self {
        let segments = error.instance_path().as_str().split('/').skip(1);
        let path = segments.fold(base.to_owned(), |path, segment| match segment.parse::<usize>() {
            Ok(index) => format!("{path}[{index}]"),
            Err(_) => child_path(&path, &segment.replace("~1", "/").replace("~0", "~")),
        });
        if let ValidationErrorKind::Required { property } = error.kind() {
            let path = child_path(&path, property.as_str().unwrap_or_default());
            return Self { message: format!("`{path}` is required"), path, missing: true, in_union: false };
        }
        let shown = show(error.instance(), 60);
        let what = match error.kind() {
            // The library's own message names three options at most.
            ValidationErrorKind::Enum { options } => format!("{shown} is not one of {options}"),
            ValidationErrorKind::Format { format } if format == call_files::FORMAT => {
                format!("{shown} is not a file's id. Upload the file, and pass the id that you get")
            }
            // A model that is told only the format's name tends to make the same mistake again.
            ValidationErrorKind::Format { format }
                if let Some((_, sample)) = SAMPLES.iter().find(|(name, _)| name == format) =>
            {
                format!("{}, such as {sample}", error.masked_with(shown))
            }
            _ => error.masked_with(shown).to_string(),
        };
        Self::saying(&path, &what)
    }

    pub fn join(violations: &[Violation], more: bool) -> String {
        let messages = violations.iter().map(|violation| &violation.message).join("; ");
        format!("{messages}{}", if more { "; and more" } else { "" })
    }
}
