//! Reads the files of a skill's folder, within a limit on their size.

use std::{fs, io, path::Path};

use bytes::Bytes;

use crate::{Diagnostic, limits, template_text, text::size};

pub(crate) fn read_file(
    folder: &Path,
    name: &str,
    limit: usize,
    fix_if_absent: &str,
) -> Result<Bytes, Diagnostic> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            Diagnostic::in_file(name, "no such file", fix_if_absent)
        }
        _ => Diagnostic::in_file(name, format!("cannot be read: {error}"), "Make it a readable file."),
    };
    let path = folder.join(name);
    check_size(name, fs::metadata(&path).map_err(unreadable)?.len(), limit)?;
    Ok(fs::read(&path).map_err(unreadable)?.into())
}

pub(crate) fn check_size(name: &str, bytes: u64, limit: usize) -> Result<(), Diagnostic> {
    if bytes <= limit as u64 {
        return Ok(());
    }
    let message = format!("is {bytes} bytes, over the limit of {}", size(limit as u64));
    Err(Diagnostic::in_file(name, message, "Make it smaller."))
}

/// Decodes a template or a `SKILL.md`, which may be as large as a manifest.
pub(crate) fn checked_text(name: &str, content: &[u8]) -> Result<String, Diagnostic> {
    check_size(name, content.len() as u64, limits::MANIFEST_BYTES)?;
    template_text(content).ok_or_else(|| Diagnostic::not_utf8(name))
}
