//! Reads and checks the resource files beside a `SKILL.md`.

use std::{collections::BTreeMap, path::Path};

use bytes::Bytes;

use super::{
    INSTRUCTIONS_FILE, leaks,
    listing::{self, check_totals},
    readable,
};
use crate::{
    Diagnostic, Manifest,
    files::{check_size, read_file},
    limits, template_text,
    yaml::file,
};

/// Adds every file of the folder that is to be published and that `files` lacks.
pub(crate) fn read_all(folder: &Path, files: &mut BTreeMap<String, Bytes>) -> Result<(), Diagnostic> {
    let mut bytes = 0;
    for path in listing::list(folder, |path| files.contains_key(path))? {
        let content = read_file(folder, &path, limits::RESOURCE_BYTES, "Give it a name in UTF-8.")?;
        bytes += content.len();
        check_totals(0, bytes)?;
        files.insert(path, content);
    }
    Ok(())
}

pub(crate) fn check(manifest: &Manifest, files: &BTreeMap<String, Bytes>) -> Result<(), Diagnostic> {
    let Some(instructions) = files.get(INSTRUCTIONS_FILE) else {
        let absent = Diagnostic::in_file(
            INSTRUCTIONS_FILE,
            "no such file",
            "Add it and keep .gitignore from naming it, or change `execution`.",
        );
        return if manifest.only_instructs() { Err(absent) } else { Ok(()) };
    };
    check_size(INSTRUCTIONS_FILE, instructions.len() as u64, limits::MANIFEST_BYTES)?;
    template_text(instructions)
        .ok_or_else(|| Diagnostic::in_file(INSTRUCTIONS_FILE, "is not in UTF-8", "Save it as UTF-8."))?;
    let paths = readable(manifest, files);
    for path in &paths {
        check_size(path, files[*path].len() as u64, limits::RESOURCE_BYTES)?;
        if file().parse((*path).into()).ok().as_deref() != Some(path) {
            let fix = "Rename it: up to 255 bytes, with no `:` or `\\`, and no space at either end.";
            return Err(Diagnostic::in_file(path, "is not a name that every system can store", fix));
        }
    }
    check_totals(paths.len(), paths.iter().map(|path| files[*path].len()).sum())?;
    paths.iter().try_for_each(|path| leaks::check(path, &files[*path]))
}
