//! The files beside a `SKILL.md`.

use std::{collections::BTreeMap, ffi::OsStr, path::Path};

use bytes::Bytes;
use walkdir::WalkDir;

use super::{INSTRUCTIONS_FILE, readable};
use crate::{
    Fault, Manifest,
    cases::CASES_FILE,
    limits,
    manifest::fields::file,
    package::{check_size, read_file},
    template_text,
    text::size,
};

/// What compilers, editors and archivers leave behind, and hidden files, which often hold secrets.
pub fn is_clutter(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with(['.', '#'])
        || ["~", ".bak", ".orig"].iter().any(|ending| name.ends_with(ending))
        || ["target", "node_modules", "__pycache__", "__MACOSX"].contains(&&*name)
}

/// Adds every file of the folder that `files` lacks.
pub(crate) fn read_all(folder: &Path, files: &mut BTreeMap<String, Bytes>) -> Result<(), Fault> {
    let (inside, mut count, mut bytes) = (folder.canonicalize().unwrap_or_default(), 0, 0);
    let walk = WalkDir::new(folder).follow_links(true).min_depth(1).sort_by_file_name().into_iter();
    let name = |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned();
    for entry in walk.filter_entry(|entry| !is_clutter(entry.file_name())) {
        let entry = entry.map_err(|error| {
            Fault::in_file(
                &name(error.path().unwrap_or(folder)),
                format!("cannot be read: {error}"),
                "Mend it, or remove it.",
            )
        })?;
        let path = name(entry.path());
        if files.contains_key(&path) || path == CASES_FILE {
            continue;
        }
        // A folder from elsewhere must not get the publisher's own files published.
        let is_published = |real: std::path::PathBuf| {
            real.strip_prefix(&inside).is_ok_and(|path| !path.iter().any(is_clutter))
        };
        if entry.path_is_symlink() && !entry.path().canonicalize().is_ok_and(is_published) {
            return Err(Fault::in_file(
                &path,
                "is a link that leads out of the skill's folder, or to a hidden file",
                "Copy the file in, or remove the link.",
            ));
        }
        if entry.file_type().is_file() {
            let content = read_file(folder, &path, limits::RESOURCE_BYTES, "Give it a name in UTF-8.")?;
            (count, bytes) = (count + 1, bytes + content.len());
            check_totals(count, bytes)?;
            files.insert(path, content);
        }
    }
    Ok(())
}

pub(crate) fn check(manifest: &Manifest, files: &BTreeMap<String, Bytes>) -> Result<(), Fault> {
    let Some(instructions) = files.get(INSTRUCTIONS_FILE) else {
        let absent = Fault::in_file(INSTRUCTIONS_FILE, "no such file", "Add it, or change `execution`.");
        return if manifest.only_instructs() { Err(absent) } else { Ok(()) };
    };
    check_size(INSTRUCTIONS_FILE, instructions.len() as u64, limits::MANIFEST_BYTES)?;
    template_text(instructions)
        .ok_or_else(|| Fault::in_file(INSTRUCTIONS_FILE, "is not in UTF-8", "Save it as UTF-8."))?;
    let paths = readable(manifest, files);
    for path in &paths {
        check_size(path, files[*path].len() as u64, limits::RESOURCE_BYTES)?;
        if file((*path).into()).ok().as_deref() != Some(path) {
            let fix = "Rename it: up to 255 bytes, with no `:` or `\\`, and no space at either end.";
            return Err(Fault::in_file(path, "is not a name that every system can store", fix));
        }
    }
    check_totals(paths.len(), paths.iter().map(|path| files[*path].len()).sum())
}

fn check_totals(count: usize, bytes: usize) -> Result<(), Fault> {
    if count <= limits::RESOURCES && bytes <= limits::ALL_RESOURCE_BYTES {
        return Ok(());
    }
    let message = format!(
        "its folder has over {} files or {}",
        limits::RESOURCES,
        size(limits::ALL_RESOURCE_BYTES as u64)
    );
    Err(Fault::in_file(INSTRUCTIONS_FILE, message, "Move out what the instructions do not need."))
}
