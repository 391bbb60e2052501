//! Finds skill folders on disk, and loads their manifests.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::{Either, Itertools};
use skillet_skill::{
    Diagnostic, Diagnostics, MANIFEST_FILE, Manifest, Package,
    instructions::{INSTRUCTIONS_FILE, is_clutter},
};
use walkdir::WalkDir;

/// A folder with one of these files holds a skill. Loading it reports a file that is misnamed.
const MARKS_OF_A_SKILL: [&str; 4] = [MANIFEST_FILE, "skill.yml", INSTRUCTIONS_FILE, "skill.md"];

/// A skill's folder and its manifest.
pub type Located = (PathBuf, Arc<Manifest>);

/// Returns each skill folder at or under `roots`, once. A root with no skill is returned itself, so that loading it
/// reports what is missing.
pub fn discover(roots: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for root in roots.iter().map(|root| skill_folder(root)) {
        let mut found = search(root, |_| false);
        // Coding agents' folders are searched only if there is nothing else. Beside a repository's own skills, they
        // hold its developers' tools, which nobody meant to publish.
        if found.is_empty() {
            found = search(root, is_an_agents_folder);
            // Installers copy one skill into each agent's folder, so identical copies count once.
            let mut seen = HashSet::new();
            found.retain(|folder| {
                fs::read(folder.join(INSTRUCTIONS_FILE)).map_or(true, |text| seen.insert(text))
            });
        }
        folders.extend(if found.is_empty() { vec![root.into()] } else { found });
    }
    folders.into_iter().unique_by(|folder| folder.canonicalize().unwrap_or_else(|_| folder.clone())).collect()
}

/// `enters` says which hidden folders are searched too.
fn search(root: &Path, enters: fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_dir()) else { continue };
        if entry.depth() > 0 && is_clutter(entry.file_name()) && !enters(entry.path()) {
            walk.skip_current_dir();
        } else if MARKS_OF_A_SKILL.iter().any(|file| entry.path().join(file).exists()) {
            folders.push(entry.into_path());
            walk.skip_current_dir();
        }
    }
    folders
}

/// Coding agents keep skills in places such as `.claude/skills`, `.agents/skills` and `skills/.curated`.
fn is_an_agents_folder(folder: &Path) -> bool {
    let is_hidden = folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_among_skills = folder.parent().is_some_and(|parent| parent.ends_with("skills"));
    is_hidden && (folder.join("skills").is_dir() || is_among_skills)
}

/// Returns the folder of a skill, also if `path` names its manifest, as people often do.
pub fn skill_folder(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if path.ends_with(MANIFEST_FILE) || path.ends_with(INSTRUCTIONS_FILE) => {
            if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
        }
        _ => path,
    }
}

type ByFolder<T> = Vec<(PathBuf, T)>;
type Loaded<T> = Result<ByFolder<T>, Diagnostics>;
pub type Manifests = Loaded<Manifest>;

/// Loads every folder with `load`, and reports the diagnostics of all of them together.
pub fn load_all<T>(folders: &[PathBuf], load: impl Fn(&Path) -> Result<T, Diagnostics>) -> Loaded<T> {
    let (loaded, invalid) = load_each(folders, load);
    if invalid.is_empty() { Ok(loaded) } else { Err(together(invalid)) }
}

/// Loads every folder with `load`, and skips the invalid ones with a warning. Fails only if none is valid.
pub fn load_usable<T>(folders: &[PathBuf], load: impl Fn(&Path) -> Result<T, Diagnostics>) -> Loaded<T> {
    let (loaded, invalid) = load_each(folders, load);
    if loaded.is_empty() && !invalid.is_empty() {
        return Err(together(invalid));
    }
    for (folder, diagnostics) in invalid {
        tracing::warn!("{} is left out:\n{diagnostics}", folder.display());
    }
    Ok(loaded)
}

fn load_each<T, E>(folders: &[PathBuf], load: impl Fn(&Path) -> Result<T, E>) -> (ByFolder<T>, ByFolder<E>) {
    folders.iter().partition_map(|folder| match load(folder) {
        Ok(skill) => Either::Left((folder.clone(), skill)),
        Err(diagnostics) => Either::Right((folder.clone(), diagnostics)),
    })
}

fn together(invalid: impl IntoIterator<Item = (PathBuf, Diagnostics)>) -> Diagnostics {
    Diagnostics(invalid.into_iter().flat_map(|(_, diagnostics)| diagnostics.0).collect())
}

/// Returns the manifests under `root`, which must all be valid and have different names.
pub fn manifests(root: &Path) -> Manifests {
    let manifests = load_all(&discover(&[root.into()]), Package::load_manifest)?;
    let clashes = name_clashes(&manifests);
    if clashes.is_empty() { Ok(manifests) } else { Err(together(clashes)) }
}

/// Returns the manifests under `root` that can be served. Skills that share a name are all left out, since a call could
/// mean either.
pub fn usable(root: &Path) -> Manifests {
    let mut manifests = load_usable(&discover(&[root.into()]), Package::load_manifest)?;
    let clashes = name_clashes(&manifests);
    let folders: Vec<PathBuf> = manifests.iter().map(|(folder, _)| folder.clone()).collect();
    load_usable(&folders, |folder| clashes.get(folder).cloned().map_or(Ok(()), Err))?;
    manifests.retain(|(folder, _)| !clashes.contains_key(folder));
    Ok(manifests)
}

/// Returns a diagnostic for each folder whose skill has the name of another.
fn name_clashes(manifests: &[(PathBuf, Manifest)]) -> BTreeMap<PathBuf, Diagnostics> {
    let mut seen = HashMap::new();
    let mut clashes = BTreeMap::new();
    for (folder, manifest) in manifests {
        let Some(earlier) = seen.insert(&manifest.name, folder) else { continue };
        for (one, other) in [(folder, earlier), (earlier, folder)] {
            let file = if one.join(MANIFEST_FILE).exists() { MANIFEST_FILE } else { INSTRUCTIONS_FILE };
            let message = format!("{} also holds a skill named `{}`", other.display(), manifest.name);
            let diagnostic = Diagnostic::in_file(file, message, "Rename one, or move it away.");
            clashes.insert(one.clone(), Diagnostics::from(diagnostic).under(one));
        }
    }
    clashes
}

/// Puts each skill after those that it calls, so that they can be published in this order.
pub fn callees_first(skills: Vec<Located>) -> Vec<Located> {
    let waits =
        |skill: &Manifest| skill.references().any(|wanted| skills.iter().any(|(_, other)| other.is(wanted)));
    let (later, now): (Vec<_>, Vec<_>) = skills.iter().cloned().partition(|(_, skill)| waits(skill));
    // In a cycle no skill can go first. The rest keep their order, and publishing reports the cycle.
    if now.is_empty() { later } else { [now, callees_first(later)].concat() }
}
