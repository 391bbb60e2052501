use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::Path,
    sync::Arc,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, Fault, Faults, Manifest,
    instructions::{self, INSTRUCTIONS_FILE},
    limits,
    manifest::yaml::located,
    text::size,
};

pub const MANIFEST_FILE: &str = "skill.yaml";
const COMPONENT_HEADER_BYTES: usize = 8;

/// A checked manifest with the files it names: what `publish` stores.
#[derive(Debug)]
pub struct Package {
    pub manifest: Arc<Manifest>,
    files: BTreeMap<String, Bytes>,
}

/// A stored package, by content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackageRef {
    pub files: BTreeMap<String, FileRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileRef {
    pub digest: Digest,
    pub bytes: u64,
}

impl FileRef {
    pub fn of(content: &[u8]) -> Self {
        Self { digest: Digest::of(content), bytes: content.len() as u64 }
    }
}

impl PackageRef {
    pub fn has_instructions(&self) -> bool {
        self.files.contains_key(INSTRUCTIONS_FILE)
    }

    pub fn digest(&self) -> Digest {
        Digest::of_fields(self.files.iter().flat_map(|(path, file)| [path.clone(), file.digest.to_string()]))
    }
}

impl Package {
    /// Reads a skill's folder. Faults name their files by path.
    pub fn load(folder: &Path) -> Result<Self, Faults> {
        let read = || {
            let source = read_source(folder)?;
            let (manifest, mut faults) = Manifest::examine(&source)?;
            let mut files = BTreeMap::from([(MANIFEST_FILE.into(), source.clone())]);
            if !faults.iter().any(Fault::hides_steps) {
                let build = format!(
                    "Run `skillet build {}`, or correct its path under `execution`.",
                    folder.display()
                );
                let components =
                    manifest.components().into_iter().map(|path| (path, limits::COMPONENT_BYTES, &*build));
                let put = "Put the template there, or correct its path.";
                let templates =
                    manifest.templates().into_iter().map(|path| (path, limits::MANIFEST_BYTES, put));
                for (path, limit, fix) in components.chain(templates) {
                    match read_file(folder, path, limit, fix) {
                        Ok(content) => drop(files.insert(path.into(), content)),
                        Err(fault) => faults.push(fault),
                    }
                }
                if folder.join(INSTRUCTIONS_FILE).exists() {
                    instructions::read_all(folder, &mut files)?;
                }
                faults.extend(check_files(&manifest, &files));
            }
            Self::unless(faults, manifest, files)
        };
        read().map_err(|faults| faults.under(folder))
    }

    /// Reads the manifest of a folder that may not be built yet.
    pub fn load_manifest(folder: &Path) -> Result<Manifest, Faults> {
        let read = || Manifest::check(&read_source(folder)?);
        read().map_err(|faults| faults.under(folder))
    }

    /// Checks files that were uploaded.
    pub fn from_files(files: BTreeMap<String, Bytes>) -> Result<Self, Faults> {
        let source = files.get(MANIFEST_FILE).ok_or_else(|| absent(MANIFEST_FILE))?;
        let manifest = Manifest::check(source)?;
        let named: BTreeSet<&str> = manifest
            .components()
            .into_iter()
            .chain(manifest.templates())
            .chain(instructions::readable(&manifest, &files))
            .collect();
        let mut faults = check_files(&manifest, &files);
        faults.extend(named.iter().filter(|path| !files.contains_key(**path)).map(|path| absent(path)));
        let strays = files.keys().filter(|path| *path != MANIFEST_FILE && !named.contains(path.as_str()));
        faults.extend(
            strays
                .map(|stray| Fault::in_file(stray, "the manifest does not name this file", "Leave it out.")),
        );
        Self::unless(faults, manifest, files)
    }

    /// Files that were checked elsewhere. Those of a published version need not pass the checks of a later release.
    pub fn from_stored(files: BTreeMap<String, Bytes>) -> Result<Self, Faults> {
        let source = files.get(MANIFEST_FILE).ok_or_else(|| absent(MANIFEST_FILE))?;
        Ok(Self { manifest: Manifest::parse(source)?.into(), files })
    }

    fn unless(
        faults: Vec<Fault>,
        manifest: Manifest,
        files: BTreeMap<String, Bytes>,
    ) -> Result<Self, Faults> {
        if !faults.is_empty() {
            return Err(located(MANIFEST_FILE, &files[MANIFEST_FILE], faults));
        }
        Ok(Self { manifest: manifest.into(), files })
    }

    /// Gives what was found in the fields of a folder's manifest its path, line and column.
    pub fn locate_in(folder: &Path, faults: Vec<Fault>) -> Vec<Fault> {
        if !folder.join(MANIFEST_FILE).exists() {
            let moved = |fault: Fault| Fault {
                file: INSTRUCTIONS_FILE.into(),
                fix: format!("{} Here, such a key goes under `metadata`.", fault.fix),
                ..fault
            };
            return Faults(faults.into_iter().map(moved).collect()).under(folder).0;
        }
        located(MANIFEST_FILE, &read_source(folder).unwrap_or_default(), faults).under(folder).0
    }

    /// Its files, with each component cut to the few bytes that [`Self::from_files`] reads of it.
    pub fn without_code(&self) -> Result<BTreeMap<String, Bytes>, Faults> {
        let (mut files, templates) = (self.files.clone(), self.manifest.templates());
        for path in self.manifest.components().difference(&templates) {
            if let Some(content) = files.get_mut(*path) {
                check_component(path, content)?;
                content.truncate(COMPONENT_HEADER_BYTES);
            }
        }
        Ok(files)
    }

    /// The text of each template, by its path.
    pub fn templates(&self) -> BTreeMap<String, String> {
        let text = |path: &str| Some((path.to_owned(), template_text(self.files.get(path)?)?));
        self.manifest.templates().into_iter().filter_map(text).collect()
    }

    pub fn files(&self) -> &BTreeMap<String, Bytes> {
        &self.files
    }

    pub fn reference(&self) -> PackageRef {
        PackageRef {
            files: self.files.iter().map(|(path, content)| (path.clone(), FileRef::of(content))).collect(),
        }
    }
}

/// The same text, whichever byte order mark and line ending it was saved with.
pub fn template_text(content: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(content);
    (!malformed).then(|| text.replace("\r\n", "\n"))
}

/// Looks at those of the manifest's files that are there.
fn check_files(manifest: &Manifest, files: &BTreeMap<String, Bytes>) -> Vec<Fault> {
    let present = |path| Some((path, files.get(path)?));
    let components = manifest.components().into_iter().filter_map(present);
    let mut faults: Vec<Fault> =
        components.filter_map(|(path, content)| check_component(path, content).err()).collect();
    let mut texts = BTreeMap::new();
    for (path, content) in manifest.templates().into_iter().filter_map(present) {
        let text = check_size(path, content.len() as u64, limits::MANIFEST_BYTES).and_then(|()| {
            template_text(content).ok_or_else(|| Fault::in_file(path, "is not in UTF-8", "Save it as UTF-8."))
        });
        texts.extend(text.map(|text| (path, text)).map_err(|fault| faults.push(fault)));
    }
    faults.extend(instructions::check(manifest, files).err());
    faults.extend(manifest.check_templates(|path| texts.get(path).map(String::as_str)));
    faults
}

/// `skill.yaml`, or what `SKILL.md` stands for where there is no sign of one.
fn read_source(folder: &Path) -> Result<Bytes, Faults> {
    let first = |names: &[&'static str]| names.iter().copied().find(|name| folder.join(name).exists());
    let fix = match (
        first(&[MANIFEST_FILE, "skill.yml", "Skill.yaml", "skill.yaml.txt"]),
        first(&[INSTRUCTIONS_FILE, "skill.md"]),
    ) {
        (Some(misnamed), _) => format!("Rename {misnamed} to {MANIFEST_FILE}."),
        (None, Some(INSTRUCTIONS_FILE)) => {
            let content = read_file(folder, INSTRUCTIONS_FILE, limits::MANIFEST_BYTES, "Put it back.")?;
            let real = folder.canonicalize().unwrap_or_default();
            let name = real.file_name().unwrap_or_default().to_string_lossy();
            return instructions::manifest_source(&content, &name).map(Bytes::from);
        }
        (None, Some(misnamed)) => format!("Rename {misnamed} to {INSTRUCTIONS_FILE}."),
        (None, None) => {
            format!("Give the folder that holds the skill's {MANIFEST_FILE} or {INSTRUCTIONS_FILE}.")
        }
    };
    Ok(read_file(folder, MANIFEST_FILE, limits::MANIFEST_BYTES, &fix)?)
}

pub(crate) fn read_file(
    folder: &Path,
    name: &str,
    limit: usize,
    fix_if_absent: &str,
) -> Result<Bytes, Fault> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            Fault::in_file(name, "no such file", fix_if_absent)
        }
        _ => Fault::in_file(name, format!("cannot be read: {error}"), "Make it a readable file."),
    };
    let path = folder.join(name);
    check_size(name, fs::metadata(&path).map_err(unreadable)?.len(), limit)?;
    Ok(fs::read(&path).map_err(unreadable)?.into())
}

pub(crate) fn check_size(name: &str, bytes: u64, limit: usize) -> Result<(), Fault> {
    if bytes <= limit as u64 {
        return Ok(());
    }
    let message = format!("is {bytes} bytes, over the limit of {}", size(limit as u64));
    Err(Fault::in_file(name, message, "Make it smaller."))
}

fn check_component(name: &str, content: &[u8]) -> Result<(), Fault> {
    check_size(name, content.len() as u64, limits::COMPONENT_BYTES)?;
    let message = match content {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => return Ok(()),
        [0, b'a', b's', b'm', ..] => "is a core WebAssembly module, not a component",
        _ => "is not WebAssembly",
    };
    Err(Fault::in_file(name, message, "Build it for the target wasm32-wasip2, as `skillet build` does."))
}

fn absent(name: &str) -> Fault {
    Fault::in_file(name, "is not in the package", "Send it with the other files.")
}
