//! Finds skills on disk.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use skillet_skill::{
    Fault, Faults, MANIFEST_FILE, Manifest, Package, SkillRef,
    instructions::{INSTRUCTIONS_FILE, is_clutter},
};
use walkdir::WalkDir;

pub type Located = (PathBuf, Arc<Manifest>);

/// Each skill folder at or under `roots`, once. A root with none is kept, so that loading it says why.
pub fn discover(roots: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for root in roots.iter().map(|root| skill_folder(root)) {
        let mut found = search(root, |_| false);
        // Beside a repository's own skills, these are its developers' tools, which nobody meant to publish.
        if found.is_empty() {
            found = search(root, is_an_agents_folder);
            // Installers copy one skill into the folder of each agent.
            let mut seen = HashSet::new();
            found.retain(|folder| {
                fs::read(folder.join(INSTRUCTIONS_FILE)).map_or(true, |text| seen.insert(text))
            });
        }
        folders.extend(if found.is_empty() { vec![root.into()] } else { found });
    }
    let mut seen = HashSet::new();
    folders.retain(|folder| seen.insert(folder.canonicalize().unwrap_or_else(|_| folder.clone())));
    folders
}

/// `enters` says which hidden folders are searched too.
fn search(root: &Path, enters: fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_dir()) else { continue };
        if entry.depth() > 0 && is_clutter(entry.file_name()) && !enters(entry.path()) {
            walk.skip_current_dir();
        } else if [MANIFEST_FILE, "skill.yml", INSTRUCTIONS_FILE, "skill.md"]
            .iter()
            .any(|manifest| entry.path().join(manifest).exists())
        {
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

/// People often give the manifest for its folder.
pub fn skill_folder(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if path.ends_with(MANIFEST_FILE) || path.ends_with(INSTRUCTIONS_FILE) => {
            if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
        }
        _ => path,
    }
}

/// Loads every folder with `load`, and reports the faults of all of them together.
pub fn load_all<T>(
    folders: &[PathBuf],
    load: impl Fn(&Path) -> Result<T, Faults>,
) -> Result<Vec<(PathBuf, T)>, Faults> {
    let (mut loaded, mut faults) = (Vec::new(), Vec::new());
    for folder in folders {
        match load(folder) {
            Ok(skill) => loaded.push((folder.clone(), skill)),
            Err(more) => faults.extend(more.0),
        }
    }
    if faults.is_empty() { Ok(loaded) } else { Err(Faults(faults)) }
}

/// Loads every folder with `load`, and leaves out those with faults. It fails only if none is left.
pub fn load_usable<T>(
    folders: &[PathBuf],
    load: impl Fn(&Path) -> Result<T, Faults>,
) -> Result<Vec<(PathBuf, T)>, Faults> {
    let (mut loaded, mut skipped) = (Vec::new(), Vec::new());
    for folder in folders {
        match load(folder) {
            Ok(skill) => loaded.push((folder.clone(), skill)),
            Err(faults) => skipped.push((folder, faults)),
        }
    }
    if loaded.is_empty() && !skipped.is_empty() {
        return Err(Faults(skipped.into_iter().flat_map(|(_, faults)| faults.0).collect()));
    }
    for (folder, faults) in skipped {
        tracing::warn!("{} is left out:\n{faults}", folder.display());
    }
    Ok(loaded)
}

type Manifests = Result<Vec<(PathBuf, Manifest)>, Faults>;

/// The manifests under `root`, which must all be sound and have different names.
pub fn manifests(root: &Path) -> Manifests {
    let manifests = load_all(&discover(&[root.into()]), Package::load_manifest)?;
    let clashes = clashes(&manifests);
    if clashes.is_empty() {
        Ok(manifests)
    } else {
        Err(Faults(clashes.into_values().flat_map(|faults| faults.0).collect()))
    }
}

/// The manifests under `root` that can be served. Skills that share a name are all left out, since a call could
/// mean either.
pub fn usable(root: &Path) -> Manifests {
    let mut manifests = load_usable(&discover(&[root.into()]), Package::load_manifest)?;
    let clashes = clashes(&manifests);
    let folders: Vec<PathBuf> = manifests.iter().map(|(folder, _)| folder.clone()).collect();
    load_usable(&folders, |folder| clashes.get(folder).cloned().map_or(Ok(()), Err))?;
    manifests.retain(|(folder, _)| !clashes.contains_key(folder));
    Ok(manifests)
}

/// The fault of each folder whose skill has the name of another.
fn clashes(manifests: &[(PathBuf, Manifest)]) -> BTreeMap<PathBuf, Faults> {
    let (mut seen, mut clashes) = (HashMap::new(), BTreeMap::new());
    for (folder, manifest) in manifests {
        let Some(earlier) = seen.insert(&manifest.name, folder) else { continue };
        for (one, other) in [(folder, earlier), (earlier, folder)] {
            let file = if one.join(MANIFEST_FILE).exists() { MANIFEST_FILE } else { INSTRUCTIONS_FILE };
            let message = format!("{} also holds a skill named `{}`", other.display(), manifest.name);
            let fault = Fault::in_file(file, message, "Rename one, or move it away.");
            clashes.insert(one.clone(), Faults::from(fault).under(one));
        }
    }
    clashes
}

/// From skill folders, read with `read`, or from a file of one manifest to a line, which is enough to route by.
pub fn catalogue(path: &Path, read: fn(&Path) -> Manifests) -> anyhow::Result<Vec<Manifest>> {
    let listing = path.join("skills.jsonl");
    let path = if listing.is_file() { &listing } else { path };
    if skill_folder(path).is_dir() {
        return Ok(read(path)?.into_iter().map(|(_, skill)| skill).collect());
    }
    Ok(skillet_routing::eval::skills(&path.display().to_string(), &crate::text_file::read(path)?)?)
}

/// The skills beside `folder`, then those in the folders beside its parent, as when skills are kept by domain.
pub fn nearby(folder: &Path) -> Vec<Located> {
    let inside = |parent: &Path| {
        let mut entries: Vec<PathBuf> =
            fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        entries.sort();
        entries
    };
    let parent =
        folder.canonicalize().ok().and_then(|folder| Some(folder.parent()?.to_owned())).unwrap_or_default();
    let others = parent
        .parent()
        .map(inside)
        .unwrap_or_default()
        .into_iter()
        .filter(|other| *other != parent && has_the_owner_of(other, folder));
    let folders = [parent.clone()].into_iter().chain(others).flat_map(|parent| inside(&parent));
    let skills = folders.filter(|other| has_the_owner_of(&other.join(MANIFEST_FILE), folder));
    skills
        .filter_map(|folder| Some((Package::load_manifest(&folder).ok()?.into(), folder)))
        .map(|(manifest, folder)| (folder, manifest))
        .collect()
}

/// Nobody named these folders, so in a shared place such as /tmp, another user's must not be run.
fn has_the_owner_of(path: &Path, other: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).is_ok_and(|one| fs::metadata(other).is_ok_and(|other| one.uid() == other.uid()))
}

/// The highest version that fits, and the first among equals.
pub fn find<'a>(skills: &'a [Located], wanted: &SkillRef) -> Option<&'a Located> {
    skills.iter().rev().filter(|(_, skill)| skill.is(wanted)).max_by_key(|(_, skill)| &skill.version)
}

/// Puts each skill after those that it calls, so that they can be published in this order.
pub fn callees_first(mut pending: Vec<Located>) -> Vec<Located> {
    let mut ordered = Vec::with_capacity(pending.len());
    while !pending.is_empty() {
        let waits = |skill: &Manifest| skill.references().any(|wanted| find(&pending, wanted).is_some());
        let (later, now): (Vec<_>, Vec<_>) = pending.iter().cloned().partition(|(_, skill)| waits(skill));
        // In a cycle none can go first, and publishing says so.
        let stuck = now.is_empty();
        ordered.extend(now);
        pending = later;
        if stuck {
            ordered.append(&mut pending);
        }
    }
    ordered
}
