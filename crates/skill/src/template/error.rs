//! The errors of templates.

use minijinja::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

/// Why a template failed, and at which expression. The message quotes the template, and never its data.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct TemplateError(pub(super) String);

pub(super) fn invalid(why: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, why)
}
