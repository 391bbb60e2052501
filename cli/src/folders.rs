//! Finds skills on disk.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use skillet_skill::{Fault, Faults, MANIFEST_FILE, Manifest, Package};
use walkdir::WalkDir;

/// Each skill folder at or under `roots`. A root with none is kept, so that loading it says why.
pub fn discover(roots: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for root in roots.iter().map(|root| skill_folder(root)) {
        let before = folders.len();
        let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_dir()) else { continue };
            let name = entry.file_name().to_string_lossy();
            if entry.depth() > 0 && (name.starts_with('.') || name == "target" || name == "node_modules") {
                walk.skip_current_dir();
            } else if [MANIFEST_FILE, "skill.yml"].iter().any(|manifest| entry.path().join(manifest).exists())
            {
                folders.push(entry.into_path());
                walk.skip_current_dir();
            }
        }
        if folders.len() == before {
            folders.push(root.into());
        }
    }
    folders
}

/// People often give the manifest for its folder.
pub fn skill_folder(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if path.ends_with(MANIFEST_FILE) => {
            if folder.as_os_str().is_empty() {
                Path::new(".")
            } else {
                folder
            }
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

/// The manifests under `root`, which must all have different names.
pub fn manifests(root: &Path) -> Result<Vec<(PathBuf, Manifest)>, Faults> {
    let manifests = load_all(&discover(&[root.into()]), Package::load_manifest)?;
    let mut seen = HashMap::new();
    for (folder, manifest) in &manifests {
        if let Some(other) = seen.insert(&manifest.name, folder) {
            let message = format!("{} also holds a skill named `{}`", other.display(), manifest.name);
            return Err(Faults::from(Fault::in_file(MANIFEST_FILE, message, "Rename one, or move it away."))
                .under(folder));
        }
    }
    Ok(manifests)
}

/// From skill folders, or from a file of one manifest to a line, which is enough to route by.
pub fn catalogue(path: &Path) -> anyhow::Result<Vec<Manifest>> {
    let listing = path.join("skills.jsonl");
    let path = if listing.is_file() { &listing } else { path };
    if skill_folder(path).is_dir() {
        return Ok(manifests(path)?.into_iter().map(|(_, skill)| skill).collect());
    }
    Ok(skillet_recall::eval::skills(&path.display().to_string(), &crate::text_file::read(path)?)?)
}
