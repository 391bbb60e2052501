//! Decides which files beside a `SKILL.md` are published, and reads and checks them.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use ignore::{Error, WalkBuilder};

use super::{leaks, readable};
use crate::{
    Diagnostic, Manifest,
    file_names::{CASES_FILE, INSTRUCTIONS_FILE},
    files::{check_size, checked_text, read_file},
    limits,
    text::size,
    yaml::file,
};

/// Adds every file of the folder that is to be published and that `files` lacks.
pub(crate) fn read_all(folder: &Path, files: &mut BTreeMap<String, Bytes>) -> Result<(), Diagnostic> {
    let mut bytes = 0;
    for path in list(folder, |path| files.contains_key(path))? {
        let content = read_file(folder, &path, limits::RESOURCE_BYTES, "Give it a name in UTF-8.")?;
        bytes += content.len();
        check_totals(0, bytes)?;
        files.insert(path, content);
    }
    Ok(())
}

pub(crate) fn check(manifest: &Manifest, files: &BTreeMap<String, Bytes>) -> Result<(), Diagnostic> {
    let Some(instructions) = files.get(INSTRUCTIONS_FILE) else {
        let fix = "Add it and keep .gitignore from naming it, or change `execution`.";
        let absent = Diagnostic::in_file(INSTRUCTIONS_FILE, "no such file", fix);
        return if manifest.only_instructs() { Err(absent) } else { Ok(()) };
    };
    checked_text(INSTRUCTIONS_FILE, instructions)?;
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

/// Whether a file is a leftover of a compiler, an editor or an archiver, or is hidden. Hidden files often hold
/// secrets.
pub fn is_clutter(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with(['.', '#'])
        || ["~", ".bak", ".orig"].iter().any(|ending| name.ends_with(ending))
        || ["target", "node_modules", "__pycache__", "__MACOSX"].contains(&&*name)
}

/// Whose ignore rules apply.
#[derive(Clone, Copy, PartialEq)]
enum Ignores {
    /// Every rule that git would read, including those of parent folders, of the repository and of the user.
    OfGit,
    OfTheFolder,
}

/// Lists the paths of the files to publish, except those for which `is_taken` is true.
fn list(folder: &Path, is_taken: impl Fn(&str) -> bool) -> Result<Vec<String>, Diagnostic> {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    // Rules that ignore `SKILL.md` itself keep the whole skill out of git, and say nothing about its files.
    let is_in_git = folder.ancestors().any(|above| above.join(".git").exists())
        && walker(&folder, Ignores::OfGit)
            .max_depth(Some(1))
            .build()
            .any(|entry| entry.is_ok_and(|entry| entry.file_name() == INSTRUCTIONS_FILE));
    let name = |path: &Path| path.strip_prefix(&folder).unwrap_or(path).to_string_lossy().into_owned();
    let mut paths = Vec::new();
    let mut reached = Vec::new();
    let mut links = Vec::new();
    for entry in walker(&folder, if is_in_git { Ignores::OfGit } else { Ignores::OfTheFolder }).build() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if is_bad_rule(&error) => continue,
            Err(error) => {
                let message = format!("its folder cannot be read: {error}");
                return Err(Diagnostic::in_file(INSTRUCTIONS_FILE, message, "Mend that path, or remove it."));
            }
        };
        let path = name(entry.path());
        reached.push(entry.path().to_owned());
        if is_taken(&path) || path == CASES_FILE {
            continue;
        }
        // A link in a downloaded folder must not cause the publisher's own files to be published.
        if entry.path_is_symlink() {
            let target = entry.path().canonicalize().ok().filter(|target| target.starts_with(&folder));
            links.push((target.ok_or_else(|| escaping_link(&path))?, path.clone()));
        }
        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            paths.push(path);
            check_totals(paths.len(), 0)?;
        }
    }
    let escapes = |(target, _): &&(PathBuf, String)| !reached.contains(target);
    links.iter().find(escapes).map_or(Ok(paths), |(_, path)| Err(escaping_link(path)))
}

fn check_totals(count: usize, bytes: usize) -> Result<(), Diagnostic> {
    if count <= limits::RESOURCES && bytes <= limits::ALL_RESOURCE_BYTES {
        return Ok(());
    }
    let most_bytes = size(limits::ALL_RESOURCE_BYTES as u64);
    let message = format!("its folder has over {} files or {most_bytes}", limits::RESOURCES);
    Err(Diagnostic::in_file(INSTRUCTIONS_FILE, message, "Move out what the instructions do not need."))
}

fn walker(folder: &Path, ignores: Ignores) -> WalkBuilder {
    let of_git = ignores == Ignores::OfGit;
    let mut walker = WalkBuilder::new(folder);
    walker.standard_filters(false).git_ignore(true).current_dir(folder);
    walker.parents(of_git).git_exclude(of_git).git_global(of_git).require_git(of_git);
    walker.follow_links(true).sort_by_file_name(OsStr::cmp);
    walker.filter_entry(|entry| entry.depth() == 0 || !is_clutter(entry.file_name()));
    walker
}

/// Git skips a line of an ignore file that it cannot parse, and so does Skillet.
fn is_bad_rule(error: &Error) -> bool {
    match error {
        Error::Partial(errors) => errors.iter().all(is_bad_rule),
        Error::WithLineNumber { err, .. } | Error::WithPath { err, .. } => is_bad_rule(err),
        other => matches!(other, Error::Glob { .. }),
    }
}

fn escaping_link(path: &str) -> Diagnostic {
    let message = "is a link that leads out of the skill's folder, or to a hidden or ignored file";
    Diagnostic::in_file(path, message, "Copy the file in, or remove the link.")
}
