//! A rename onto a file that exists, which is how programs save one.
//!
//! WASI has no permissions or owners, and guests cannot make links. A guest therefore cannot keep those
//! of the file that it replaces, and the host keeps them for it.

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

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// The most that Linux allows for a file's list of extended attributes, and for each value.
const XATTR_BYTES: usize = 64 << 10;

/// A path under one of the guest's open folders.
pub(super) struct Entry {
    pub folder: u32,
    pub path: String,
}

/// A file that is renamed onto a link replaces the link's target, and takes over the access that it had.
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

    /// `None` if nothing can be found there, in which case the rename itself has the last word.
    async fn kind(&self, guest: &mut Guest) -> Option<DescriptorType> {
        let about = guest.filesystem().stat_at(self.handle(), PathFlags::empty(), self.path.clone()).await;
        Some(about.ok()?.type_)
    }

    /// Each step goes through wasmtime-wasi, which refuses a link that leads out of the folder.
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
        let (follow, how) = (PathFlags::empty(), OpenFlags::empty());
        let opened = guest
            .filesystem()
            .open_at(self.handle(), follow, self.path.clone(), how, DescriptorFlags::READ)
            .await?;
        match guest.table.delete(opened)? {
            Descriptor::File(open) => Ok(open.file),
            Descriptor::Dir(_) => Err(ErrorCode::IsDirectory.into()),
        }
    }
}

fn copy_access(old: &File, new: &File) -> io::Result<()> {
    let about = old.metadata()?;
    // Only root can give a file away, but any member of a group can give a file to that group.
    let has_group =
        fchown(new, Some(about.uid()), Some(about.gid())).or_else(|_| fchown(new, None, Some(about.gid())));
    copy_xattrs(old, new);
    // The set-user-id and set-group-id bits are never passed on to what a guest wrote.
    let mode = about.mode() & 0o777;
    // Another group gets no more than everyone had.
    let mode = if has_group.is_ok() { mode } else { (mode & 0o707) | ((mode & 0o007) << 3) };
    if new.metadata()?.mode() & 0o7777 == mode {
        return Ok(());
    }
    new.set_permissions(Permissions::from_mode(mode))
}

/// Linux keeps access control lists among these. Not every file system has them, so errors are ignored.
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
