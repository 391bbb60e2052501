//! The folders among which the skills that a composite calls are looked for.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use skillet_skill::{Diagnostic, Diagnostics, MANIFEST_FILE, Package, SkillRef, instructions::is_clutter};

use crate::folders::{self, Located};

#[derive(Clone, Default)]
pub struct Library {
    /// The skills that can be used.
    pub skills: Vec<Located>,
    /// The folders that cannot be used, each with the name of the skill that it seems to hold. They still count as
    /// candidates, so that a stray copy never stands in for a skill that has an error.
    left_out: Vec<(PathBuf, String)>,
}

impl Library {
    pub fn of(skills: Vec<Located>) -> Self {
        Self { skills, left_out: Vec::new() }
    }

    /// Reads the skills under `root`, and leaves out those that have errors or share a name.
    pub fn under(root: &Path) -> Result<Self, Diagnostics> {
        let usable = folders::usable(root)?.into_iter();
        let skills: Vec<Located> = usable.map(|(folder, manifest)| (folder, manifest.into())).collect();
        let used: HashSet<&PathBuf> = skills.iter().map(|(folder, _)| folder).collect();
        let others = folders::discover(&[root.into()]).into_iter().filter(|folder| !used.contains(folder));
        let left_out = others.map(with_its_name).collect();
        Ok(Self { skills, left_out })
    }

    /// Reads the skills beside `folder`, and those in the folders beside its parent, for skills that are grouped by domain.
    /// Hidden folders and those of build tools are passed over, as in every search for skills.
    pub fn nearby(folder: &Path) -> Self {
        let inside = |parent: &Path| {
            let entries = fs::read_dir(parent).into_iter().flatten().flatten();
            entries.filter(|entry| !is_clutter(&entry.file_name())).map(|entry| entry.path()).sorted()
        };
        let real = folder.canonicalize().unwrap_or_default();
        let parent = real.parent().unwrap_or(Path::new(""));
        let others = parent.parent().into_iter().flat_map(inside);
        let others = others.filter(|other| other != parent && has_same_owner(other, folder));
        let near = inside(parent).chain(others.flat_map(|other| inside(&other)));
        let mut library = Self::default();
        for near in near.filter(|other| has_same_owner(&other.join(MANIFEST_FILE), folder)) {
            match Package::load_manifest(&near) {
                Ok(manifest) => library.skills.push((near, manifest.into())),
                Err(_) => library.left_out.push(with_its_name(near)),
            }
        }
        library
    }

    pub fn extend(&mut self, other: Self) {
        self.skills.extend(other.skills);
        self.left_out.extend(other.left_out);
    }

    /// Adds the skills of `other` whose names are new. A folder that the user named needs no second candidate.
    pub fn fall_back_on(&mut self, mut other: Self) {
        let is_new = |name: &str| self.skills.iter().all(|(_, known)| known.name.as_str() != name);
        other.skills.retain(|(_, skill)| is_new(skill.name.as_str()));
        other.left_out.retain(|(_, name)| is_new(name));
        self.extend(other);
    }

    /// Finds the one folder that holds a skill. Two candidates are an error, since either could be the stray one.
    pub fn find(&self, wanted: &SkillRef) -> Result<Option<&Located>, Diagnostic> {
        let usable = || self.skills.iter().filter(|(_, skill)| skill.is(wanted));
        let unusable = self.left_out.iter().filter(|(_, name)| name == wanted.name.as_str());
        let all = usable().map(|(folder, _)| folder).chain(unusable.map(|(folder, _)| folder));
        // Two paths can lead to one folder.
        let candidates =
            all.unique_by(|it| it.canonicalize().unwrap_or_else(|_| it.to_path_buf())).collect_vec();
        if candidates.len() < 2 {
            return Ok(usable().next());
        }
        let listed = candidates.iter().take(10).map(|folder| folder.display()).join(" and ");
        let message = format!("the called skill `{wanted}` is in {} folders: {listed}", candidates.len());
        let fix = "Remove or rename the stray copy, or name a folder that holds only the right one (for `run` and `test`, with --skills).";
        Err(Diagnostic::in_file(MANIFEST_FILE, message, fix))
    }
}

/// The name of a skill whose manifest cannot be read is taken to be that of its folder.
fn with_its_name(folder: PathBuf) -> (PathBuf, String) {
    let name = match Package::load_manifest(&folder) {
        Ok(manifest) => manifest.name.to_string(),
        Err(_) => folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
    };
    (folder, name)
}

/// The user did not name the nearby folders, so in a shared place such as /tmp, another user's skills must not be run.
fn has_same_owner(path: &Path, other: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).is_ok_and(|one| fs::metadata(other).is_ok_and(|other| one.uid() == other.uid()))
}
