//! The file state of one run: its folders, its open handles, and the checks on each access.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use skillet_egress::{Grants, RunContext, Volume};
use skillet_skill::{Effects, Grant, Lease, Name, limits};
use wasmtime_wasi::{
    FsPerms, OpenMode,
    filesystem::{Descriptor, Dir},
    p2::bindings::filesystem::types::ErrorCode,
};

use super::{
    guard::{ENTRY_BYTES, Guard, ScratchQuota},
    scratch::{Scratch, Workspace},
};
use crate::denial::{Denial, LastDenial};

const MAX_OPEN_FILES: usize = 64;
/// The host holds each listing in memory.
const MAX_OPEN_LISTINGS: usize = 32;
/// Removing nested folders takes a stack frame for each level.
const MAX_SCRATCH_FOLDERS: usize = 1000;

pub(crate) struct Files {
    workspace: Arc<Workspace>,
    volumes: Vec<(Name, Volume)>,
    has_effects: bool,
    lease: Option<Arc<dyn Lease>>,
    /// The root folders. They are opened when the guest first uses a file, which most guests never do.
    roots: Vec<(Dir, Location)>,
    scratch: Option<Scratch>,
    pub(super) quota: ScratchQuota,
    inputs: Option<PathBuf>,
    outputs: Option<Scratch>,
    output_quota: ScratchQuota,
    /// How often a file under `/out` was opened with the right to create it.
    outputs_created: usize,
    /// The location of each handle, by the handle's number.
    pub(super) locations: HashMap<u32, Location>,
    /// The open files. The references are weak because a stream keeps a file open after its handle is gone.
    open: Vec<Weak<File>>,
    pub(super) listings: HashSet<u32>,
    scratch_folders: usize,
    pub changed_a_volume: bool,
    last_denial: LastDenial,
}

/// A path as the guest sees it.
#[derive(Clone)]
pub(super) struct Location {
    pub area: Area,
    pub path: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Area {
    /// Every other path, which lies in an empty root folder. Without that folder, the guest's C library would fail
    /// by itself, and the host would never learn which path it wanted.
    Unmapped,
    Scratch,
    Inputs,
    Outputs,
    Volume(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Change,
    /// A change that adds a file or a folder.
    Create,
}

impl Files {
    pub fn new(
        workspace: Arc<Workspace>,
        grants: &Grants,
        run: &RunContext,
        inputs: Option<&Path>,
        max_output_bytes: u64,
        last_denial: LastDenial,
    ) -> Self {
        let requested =
            grants.volumes.iter().filter(|(name, _)| run.needs.contains(&Grant::Volume((*name).clone())));
        Self {
            workspace,
            volumes: requested.map(|(name, volume)| (name.clone(), volume.clone())).collect(),
            has_effects: run.effects != Effects::None,
            lease: run.lease.clone(),
            roots: Vec::new(),
            scratch: None,
            quota: ScratchQuota::new(run.limits.scratch_bytes, last_denial.clone(), Denial::ScratchFull),
            inputs: inputs.map(Into::into),
            outputs: None,
            output_quota: ScratchQuota::new(max_output_bytes, last_denial.clone(), Denial::OutputsFull),
            outputs_created: 0,
            locations: HashMap::new(),
            open: Vec::new(),
            listings: HashSet::new(),
            scratch_folders: 0,
            changed_a_volume: false,
            last_denial,
        }
    }

    pub(super) fn roots(&mut self) -> io::Result<Vec<(Dir, Location)>> {
        if self.scratch.is_some() {
            return Ok(self.roots.clone());
        }
        let (scratch, scratch_folder) = self.workspace.scratch()?;
        self.roots = vec![
            root(self.workspace.empty_root.try_clone()?, false, Area::Unmapped, "/".into()),
            root(scratch_folder, true, Area::Scratch, "/tmp".into()),
        ];
        for (index, (name, volume)) in self.volumes.iter().enumerate() {
            let not_opened = |error| io::Error::other(format!("the volume {name} cannot be opened: {error}"));
            let folder = File::open(&volume.path).map_err(not_opened)?;
            let writable = volume.writable && self.has_effects;
            self.roots.push(root(folder, writable, Area::Volume(index), format!("/{name}")));
        }
        // A volume with one of these names keeps its place.
        let is_free = |name: &str| self.volumes.iter().all(|(volume, _)| volume.as_str() != name);
        if let Some(inputs) = self.inputs.as_ref().filter(|_| is_free("in")) {
            self.roots.push(root(File::open(inputs)?, false, Area::Inputs, "/in".into()));
        }
        if is_free("out") {
            let (outputs, folder) = self.workspace.scratch()?;
            self.roots.push(root(folder, true, Area::Outputs, "/out".into()));
            self.outputs = Some(outputs);
        }
        self.scratch = Some(scratch);
        Ok(self.roots.clone())
    }

    /// The folder of `/out`, if the guest has made any file there.
    pub fn take_outputs(&mut self) -> Option<Scratch> {
        self.outputs.take().filter(|_| self.outputs_created > 0)
    }

    pub(super) fn locate(&self, handle: u32, path: &str) -> Location {
        let parent = self.locations.get(&handle);
        let base = parent.map_or("", |parent| parent.path.trim_end_matches('/'));
        let mut path = format!("{base}/{path}");
        path.truncate(path.floor_char_boundary(1024));
        Location { area: parent.map_or(Area::Unmapped, |parent| parent.area), path }
    }

    pub(super) fn admit(&mut self, at: &Location, access: Access) -> Result<(), ErrorCode> {
        let path = || at.path.clone();
        match (at.area, access) {
            (Area::Unmapped, Access::Read) if at.path.starts_with("/in/") => {
                self.refuse(Denial::NoInput(path()), ErrorCode::NoEntry)
            }
            (Area::Unmapped, Access::Read) => self.refuse(Denial::File(path()), ErrorCode::NoEntry),
            (Area::Unmapped, _) => self.refuse(Denial::File(path()), ErrorCode::Access),
            (_, Access::Read) | (Area::Scratch | Area::Outputs, Access::Change) => Ok(()),
            (Area::Inputs, _) => self.refuse(Denial::InputChanged(path()), ErrorCode::ReadOnly),
            (Area::Outputs, Access::Create) => self.admit_output(at),
            (Area::Scratch, Access::Create) => self.quota.spend(ENTRY_BYTES),
            (Area::Volume(index), _) => match &self.volumes[index] {
                _ if !self.has_effects => self.refuse(Denial::NoEffects(path()), ErrorCode::ReadOnly),
                (_, volume) if volume.writable => {
                    self.changed_a_volume = true;
                    Ok(())
                }
                (name, _) => self.refuse(Denial::ReadOnly(path(), name.clone()), ErrorCode::ReadOnly),
            },
        }
    }

    fn admit_output(&mut self, at: &Location) -> Result<(), ErrorCode> {
        self.outputs_created += 1;
        // A file that is opened again is not a new one, so the folder is counted once the limit may have been reached.
        let Some(folder) = self.outputs.as_ref().filter(|_| self.outputs_created > limits::OUTPUT_FILES)
        else {
            return Ok(());
        };
        let is_another =
            |entry: &std::fs::DirEntry| Path::new(&at.path).file_name() != Some(&entry.file_name());
        let others = std::fs::read_dir(folder.path())
            .map_or(0, |entries| entries.flatten().filter(is_another).count());
        self.check_limit(limits::OUTPUT_FILES, others, "files in /out")
    }

    pub(super) fn check_file_limit(&mut self) -> Result<(), ErrorCode> {
        self.open.retain(|file| file.strong_count() > 0);
        self.check_limit(MAX_OPEN_FILES, self.open.len(), "open files")
    }

    pub(super) fn count_new_folder(&mut self, at: &Location) -> Result<(), ErrorCode> {
        if at.area == Area::Outputs {
            return self.refuse(Denial::FolderInOutputs, ErrorCode::NotPermitted);
        }
        if at.area == Area::Scratch {
            self.check_limit(MAX_SCRATCH_FOLDERS, self.scratch_folders, "folders in /tmp")?;
            self.scratch_folders += 1;
        }
        Ok(())
    }

    pub(super) fn check_listing_limit(&mut self, is_open: impl Fn(&u32) -> bool) -> Result<(), ErrorCode> {
        self.listings.retain(is_open);
        self.check_limit(MAX_OPEN_LISTINGS, self.listings.len(), "open listings of folders")
    }

    fn check_limit(&self, limit: usize, held: usize, what: &'static str) -> Result<(), ErrorCode> {
        if held < limit { Ok(()) } else { self.refuse(Denial::TooMany(limit, what), ErrorCode::Quota) }
    }

    pub(super) fn opened(&mut self, handle: u32, descriptor: &Descriptor, at: Location) {
        self.open.push(Arc::downgrade(match descriptor {
            Descriptor::File(file) => &file.file,
            Descriptor::Dir(folder) => &folder.dir,
        }));
        self.locations.insert(handle, at);
    }

    /// Files in volumes have no quota. Scratch files need no lease, since nobody else sees them.
    pub(super) fn guard(&self, handle: u32) -> Guard {
        match (self.locations.get(&handle).map(|at| at.area), &self.lease) {
            (Some(Area::Scratch), _) => Guard::Quota(self.quota.clone()),
            (Some(Area::Outputs), _) => Guard::Quota(self.output_quota.clone()),
            (Some(Area::Volume(_)), Some(lease)) => Guard::Lease(lease.clone()),
            _ => Guard::None,
        }
    }

    pub(super) fn refuse(&self, denial: Denial, error: ErrorCode) -> Result<(), ErrorCode> {
        self.last_denial.set(denial);
        Err(error)
    }
}

fn root(folder: File, writable: bool, area: Area, path: String) -> (Dir, Location) {
    let perms = if writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
    let mode = if writable { OpenMode::all() } else { OpenMode::READ };
    (Dir::new(folder, perms, mode, false), Location { area, path })
}
