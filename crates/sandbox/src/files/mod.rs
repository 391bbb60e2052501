//! A guest's files: volume NAME at `/NAME`, a scratch folder at `/tmp`, and nothing else.
//!
//! wasmtime-wasi is the wall: it keeps each path inside its folder, through `..` and links, and refuses
//! writes to a read-only one. This module adds the limits, and notes what was refused and why.

mod calls;
mod leased;
mod replace;
mod scratch;

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io,
    sync::{Arc, Weak},
};

pub(crate) use calls::add_to_linker;
pub(crate) use scratch::Workspace;
use scratch::{Allowance, Scratch};
use skillet_skill::{Effects, Grant, Lease, Name};
use wasmtime_wasi::{
    FsPerms, OpenMode,
    filesystem::{Descriptor, Dir},
    p2::bindings::filesystem::types::ErrorCode,
};

use crate::{Grants, Input, Volume, denial::Denial, guest::Trail};

const MAX_OPEN_FILES: usize = 64;
/// The host holds each listing whole.
const MAX_OPEN_LISTINGS: usize = 32;
/// Removing them takes a frame of the stack for each level.
const MAX_SCRATCH_FOLDERS: usize = 1000;

pub(crate) struct Files {
    workspace: Arc<Workspace>,
    volumes: Vec<(Name, Volume)>,
    has_effects: bool,
    lease: Option<Arc<dyn Lease>>,
    /// Opened when the guest first looks at a file, which most never do.
    roots: Vec<(Dir, Location)>,
    scratch: Option<Scratch>,
    allowance: Allowance,
    /// By the handle's number.
    locations: HashMap<u32, Location>,
    /// A stream keeps a file open after its handle is gone.
    open: Vec<Weak<File>>,
    listings: HashSet<u32>,
    scratch_folders: usize,
    trail: Trail,
}

/// A path as the guest sees it.
#[derive(Clone)]
struct Location {
    area: Area,
    path: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Area {
    /// With no folder for a path, a guest's C library fails on its own and the host learns nothing.
    /// So everything else lies in an empty root.
    Nowhere,
    Scratch,
    Volume(usize),
}

impl Files {
    pub fn new(
        workspace: Arc<Workspace>,
        grants: &Grants,
        input: &Input,
        scratch_bytes: u64,
        trail: Trail,
    ) -> Self {
        let asked =
            grants.volumes.iter().filter(|(name, _)| input.needs.contains(&Grant::Volume((*name).clone())));
        Self {
            workspace,
            volumes: asked.map(|(name, volume)| (name.clone(), volume.clone())).collect(),
            has_effects: input.effects != Effects::None,
            lease: input.lease.clone(),
            roots: Vec::new(),
            scratch: None,
            allowance: Allowance::new(scratch_bytes, trail.clone()),
            locations: HashMap::new(),
            open: Vec::new(),
            listings: HashSet::new(),
            scratch_folders: 0,
            trail,
        }
    }

    fn roots(&mut self) -> io::Result<Vec<(Dir, Location)>> {
        if self.scratch.is_none() {
            let scratch = self.workspace.scratch()?;
            let root = |folder, writable: bool, area, path: String| {
                let (perms, mode) = if writable {
                    (FsPerms::ReadWrite, OpenMode::all())
                } else {
                    (FsPerms::ReadOnly, OpenMode::READ)
                };
                (Dir::new(folder, perms, mode, false), Location { area, path })
            };
            self.roots = vec![
                root(self.workspace.nowhere()?, false, Area::Nowhere, "/".into()),
                root(File::open(scratch.path())?, true, Area::Scratch, "/tmp".into()),
            ];
            for (index, (name, volume)) in self.volumes.iter().enumerate() {
                let folder = File::open(&volume.path).map_err(|error| {
                    io::Error::other(format!("the volume {name} cannot be opened: {error}"))
                })?;
                self.roots.push(root(
                    folder,
                    volume.writable && self.has_effects,
                    Area::Volume(index),
                    format!("/{name}"),
                ));
            }
            self.scratch = Some(scratch);
        }
        Ok(self.roots.clone())
    }

    fn locate(&self, handle: u32, path: &str) -> Location {
        let parent = self.locations.get(&handle);
        let base = parent.map_or("", |parent| parent.path.trim_end_matches('/'));
        let mut path = format!("{base}/{path}");
        path.truncate(path.floor_char_boundary(1024));
        Location { area: parent.map_or(Area::Nowhere, |parent| parent.area), path }
    }

    /// Whether the guest may go on to read, or to make a change that adds `entries` files or folders.
    fn admit(&mut self, at: &Location, entries: Option<u64>) -> Result<(), ErrorCode> {
        match (at.area, entries) {
            (Area::Nowhere, _) => self.refuse(
                Denial::File(at.path.clone()),
                if entries.is_some() { ErrorCode::Access } else { ErrorCode::NoEntry },
            ),
            (_, None) => Ok(()),
            (Area::Scratch, Some(entries)) => self.allowance.spend(entries * scratch::ENTRY_BYTES),
            (Area::Volume(index), Some(_)) => match &self.volumes[index] {
                (_, volume) if volume.writable && self.has_effects => {
                    self.trail.0.lock().writes += 1;
                    Ok(())
                }
                (name, _) => {
                    let denial = Denial::ReadOnly {
                        path: at.path.clone(),
                        volume: name.clone(),
                        by_operator: self.has_effects,
                    };
                    self.refuse(denial, ErrorCode::ReadOnly)
                }
            },
        }
    }

    fn admit_one_more_file(&mut self) -> Result<(), ErrorCode> {
        self.open.retain(|file| file.strong_count() > 0);
        self.at_most(MAX_OPEN_FILES, self.open.len(), "open files")
    }

    fn admit_one_more_folder(&mut self, at: &Location) -> Result<(), ErrorCode> {
        if at.area == Area::Scratch {
            self.at_most(MAX_SCRATCH_FOLDERS, self.scratch_folders, "folders in /tmp")?;
            self.scratch_folders += 1;
        }
        Ok(())
    }

    fn admit_one_more_listing(&mut self, is_open: impl Fn(&u32) -> bool) -> Result<(), ErrorCode> {
        self.listings.retain(is_open);
        self.at_most(MAX_OPEN_LISTINGS, self.listings.len(), "open listings of folders")
    }

    fn at_most(&self, most: usize, held: usize, what: &'static str) -> Result<(), ErrorCode> {
        if held < most { Ok(()) } else { self.refuse(Denial::TooMany(most, what), ErrorCode::Quota) }
    }

    fn opened(&mut self, handle: u32, descriptor: &Descriptor, at: Location) {
        self.open.push(Arc::downgrade(match descriptor {
            Descriptor::File(file) => &file.file,
            Descriptor::Dir(folder) => &folder.dir,
        }));
        self.locations.insert(handle, at);
    }

    /// `None` for a file whose size is not ours to limit.
    fn allowance(&self, handle: u32) -> Option<Allowance> {
        self.locations.get(&handle).filter(|at| at.area == Area::Scratch).map(|_| self.allowance.clone())
    }

    /// What a change to this file or folder must wait for. Nobody else sees a scratch file.
    fn lease(&self, handle: u32) -> Option<Arc<dyn Lease>> {
        let is_in_a_volume = self.locations.get(&handle).is_some_and(|at| matches!(at.area, Area::Volume(_)));
        self.lease.clone().filter(|_| is_in_a_volume)
    }

    fn refuse(&self, denial: Denial, error: ErrorCode) -> Result<(), ErrorCode> {
        self.trail.deny(denial);
        Err(error)
    }
}
