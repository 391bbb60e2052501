//! Renames onto an existing file, which is how programs save a file atomically.
//!
//! WASI has no permissions or owners, and guests cannot make links. A guest therefore cannot preserve the
//! permissions, owner and links of a file that it replaces, so the host does.

use std::{
    fs::{File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::Path,
    sync::Arc,
};

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};
use wasmtime::component::Resource;
use wasmtime_wasi::{
    filesystem::{Descriptor, WasiFilesystemView},
    p2::{
        FsResult,
        bindings::filesystem::types::{
            DescriptorFlags, DescriptorType, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
        },
    },
};

use crate::guest::Guest;

/// The number of symbolic links that Linux follows in one path.
const MAX_LINKS: usize = 40;
/// The most that Linux allows for a file's list of extended attributes, and for each value.
const XATTR_BYTES: usize = 64 << 10;

/// A path under one of the guest's open folders.
pub(super) struct Entry {
    pub folder: u32,
    pub path: String,
}

/// A file that is renamed onto a link replaces the link's target, and inherits the target's permissions and owner.
pub(super) async fn rename(guest: &mut Guest, source: Entry, mut target: Entry) -> FsResult<()> {
    if source.kind(guest).await == Some(DescriptorType::RegularFile) {
        target = target.follow(guest).await?;
        if target.kind(guest).await == Some(DescriptorType::RegularFile) {
            let old = target.open(guest).await?;
            let new = source.open(guest).await?;
            let copied = tokio::task::spawn_blocking(move || copy_access(&old, &new)).await;
            copied.map_err(|_| ErrorCode::Io)??;
        }
    }
    guest.filesystem().rename_at(source.handle(), source.path.clone(), target.handle(), target.path).await
}

impl Entry {
    fn handle(&self) -> Resource<Descriptor> {
        Resource::new_borrow(self.folder)
    }

    /// Returns `None` if the path cannot be examined. The rename itself then reports any error.
    async fn kind(&self, guest: &mut Guest) -> Option<DescriptorType> {
        let metadata = guest.filesystem().stat_at(self.handle(), PathFlags::empty(), self.path.clone()).await;
        Some(metadata.ok()?.type_)
    }

    /// Follows symbolic links. Each step goes through wasmtime-wasi, which refuses a link that leads out of the
    /// folder.
    async fn follow(mut self, guest: &mut Guest) -> FsResult<Self> {
        for _ in 0..MAX_LINKS {
            if self.kind(guest).await != Some(DescriptorType::SymbolicLink) {
                return Ok(self);
            }
            let link = guest.filesystem().readlink_at(self.handle(), self.path.clone()).await?;
            self.path = Path::new(&self.path).with_file_name(link).to_string_lossy().into();
        }
        Err(ErrorCode::Loop.into())
    }

    async fn open(&self, guest: &mut Guest) -> FsResult<Arc<File>> {
        let (follow, how, flags) = (PathFlags::empty(), OpenFlags::empty(), DescriptorFlags::READ);
        let opened = guest.filesystem().open_at(self.handle(), follow, self.path.clone(), how, flags).await?;
        match guest.table.delete(opened)? {
            Descriptor::File(open) => Ok(open.file),
            Descriptor::Dir(_) => Err(ErrorCode::IsDirectory.into()),
        }
    }
}

fn copy_access(old: &File, new: &File) -> io::Result<()> {
    let metadata = old.metadata()?;
    // Only root can give a file away, but any member of a group can give a file to that group.
    let has_group = fchown(new, Some(metadata.uid()), Some(metadata.gid()))
        .or_else(|_| fchown(new, None, Some(metadata.gid())));
    copy_xattrs(old, new);
    // The set-user-id and set-group-id bits are never passed on to what a guest wrote.
    let mode = metadata.mode() & 0o777;
    // If the group could not be kept, the new group gets only the permissions that everyone had.
    let mode = if has_group.is_ok() { mode } else { (mode & 0o707) | ((mode & 0o007) << 3) };
    if new.metadata()?.mode() & 0o7777 == mode {
        return Ok(());
    }
    new.set_permissions(Permissions::from_mode(mode))
}

/// Copies extended attributes, which include access control lists. Errors are ignored, because not every file system
/// has them.
fn copy_xattrs(old: &File, new: &File) {
    let (mut names, mut value) = (vec![0; XATTR_BYTES], vec![0; XATTR_BYTES]);
    let listed = flistxattr(old, &mut names[..]).unwrap_or(0);
    let names = names[..listed].split(|byte| *byte == 0);
    for name in names.filter(|name| !name.is_empty() && !name.starts_with(b"security.")) {
        if let Ok(length) = fgetxattr(old, name, &mut value[..]) {
            let _ = fsetxattr(new, name, &value[..length], XattrFlags::empty());
        }
    }
}
