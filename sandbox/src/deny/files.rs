//! With no folder at all, a guest's C library fails on its own and the host learns nothing. So each
//! guest gets an empty root, and the paths it asks for there are noted.

use std::path::Path;

use wasmtime::{
    StoreContextMut,
    component::{Linker, Resource},
};
use wasmtime_wasi::{
    FsPerms, WasiCtx,
    filesystem::WasiFilesystemCtx,
    p2::bindings::filesystem::types::{
        Descriptor, DescriptorFlags, DescriptorStat, ErrorCode, OpenFlags, PathFlags,
    },
};

use super::{Denial, WASI};
use crate::guest::Guest;

type Folder = Resource<Descriptor>;

/// The folder is removed once it is open, so nothing can ever appear in it.
pub(crate) fn empty_root(scratch: &Path) -> anyhow::Result<WasiFilesystemCtx> {
    let folder = tempfile::tempdir_in(scratch)?;
    Ok(WasiCtx::builder().preopened_dir(folder.path(), "/", FsPerms::ReadOnly)?.build().filesystem().clone())
}

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut types = linker.instance(&format!("wasi:filesystem/types@{WASI}"))?;
    types.func_wrap(
        "[method]descriptor.open-at",
        |store, (_, _, path, _, _): (Folder, PathFlags, String, OpenFlags, DescriptorFlags)| {
            deny::<Folder>(store, path, ErrorCode::Access)
        },
    )?;
    types.func_wrap("[method]descriptor.stat-at", |store, (_, _, path): (Folder, PathFlags, String)| {
        deny::<DescriptorStat>(store, path, ErrorCode::NoEntry)
    })?;
    for change in ["create-directory-at", "remove-directory-at", "unlink-file-at"] {
        types.func_wrap(&format!("[method]descriptor.{change}"), |store, (_, path): (Folder, String)| {
            deny::<()>(store, path, ErrorCode::Access)
        })?;
    }
    Ok(())
}

fn deny<T>(
    mut store: StoreContextMut<Guest>,
    path: String,
    error: ErrorCode,
) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
    store.data_mut().denied = Some(Denial::File(path));
    Ok((Err(error),))
}
