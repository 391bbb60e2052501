//! The calls of `wasi:filesystem` that are looked at on their way to wasmtime-wasi.

use wasmtime::{
    Result, StoreContextMut,
    component::{Linker, LinkerInstance, Resource},
};
use wasmtime_wasi::{
    filesystem::{Descriptor, WasiFilesystemView},
    p2::{
        DynOutputStream, FsResult, ReaddirIterator,
        bindings::filesystem::types::{DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags},
    },
};

use super::{
    Area, Location,
    leased::Leased,
    replace::{self, Entry},
};
use crate::{denial::Denial, engine::WASI, guest::Guest};

type Handle = Resource<Descriptor>;
type Context<'a> = StoreContextMut<'a, Guest>;
type Answer<T> = Result<(Result<T, ErrorCode>,)>;

/// Links an async method of a descriptor. Its body may use `?` on an `ErrorCode`.
macro_rules! method {
    ($types:ident, $name:literal, |$guest:ident, $($argument:ident: $type:ty),*| $body:block) => {
        $types.func_wrap_async(concat!("[method]descriptor.", $name), |mut store: Context, ($($argument,)*): ($($type,)*)| {
            Box::new(async move {
                let $guest = store.data_mut();
                answer(async $body.await)
            })
        })?
    };
}

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    linker.instance(&format!("wasi:filesystem/preopens@{WASI}"))?.func_wrap(
        "get-directories",
        |mut store: Context, (): ()| {
            let Guest { files, table, .. } = store.data_mut();
            let mut roots = Vec::new();
            for (folder, at) in files.roots()? {
                let handle = table.push(Descriptor::Dir(folder))?;
                files.locations.insert(handle.rep(), at.clone());
                roots.push((handle, at.path));
            }
            Ok((roots,))
        },
    )?;
    let mut types = linker.instance(&format!("wasi:filesystem/types@{WASI}"))?;
    paths(&mut types)?;
    writes(&mut types)
}

fn paths(types: &mut LinkerInstance<Guest>) -> Result<()> {
    method!(types, "open-at", |guest,
                               folder: Handle,
                               follow: PathFlags,
                               path: String,
                               how: OpenFlags,
                               access: DescriptorFlags| {
        let creates = how.contains(OpenFlags::CREATE);
        let changes = creates || how.contains(OpenFlags::TRUNCATE) || access.contains(DescriptorFlags::WRITE);
        let at = admit(guest, &folder, &path, changes.then_some(creates.into()))?;
        guest.files.admit_one_more_file()?;
        if changes {
            confirm_lease(guest, &folder).await;
        }
        let opened = guest.filesystem().open_at(folder, follow, path, how, access).await;
        let opened = watch(guest, &at, opened)?;
        guest.files.opened(opened.rep(), guest.table.get(&opened)?, at);
        Ok(opened)
    });
    method!(types, "stat-at", |guest, folder: Handle, follow: PathFlags, path: String| {
        let at = admit(guest, &folder, &path, None)?;
        let about = guest.filesystem().stat_at(folder, follow, path).await;
        watch(guest, &at, about)
    });
    // A guest's C library asks for this first, as the file's inode number.
    method!(types, "metadata-hash-at", |guest, folder: Handle, follow: PathFlags, path: String| {
        let at = admit(guest, &folder, &path, None)?;
        let hash = guest.filesystem().metadata_hash_at(folder, follow, path).await;
        watch(guest, &at, hash)
    });
    method!(types, "create-directory-at", |guest, folder: Handle, path: String| {
        let at = admit(guest, &folder, &path, Some(1))?;
        guest.files.admit_one_more_folder(&at)?;
        confirm_lease(guest, &folder).await;
        guest.filesystem().create_directory_at(folder, path).await
    });
    method!(types, "read-directory", |guest, folder: Handle| {
        let Guest { files, table, .. } = &mut *guest;
        files.admit_one_more_listing(|listing| {
            table.get(&Resource::<ReaddirIterator>::new_borrow(*listing)).is_ok()
        })?;
        let listing = guest.filesystem().read_directory(folder).await?;
        guest.files.listings.insert(listing.rep());
        Ok(listing)
    });
    method!(types, "remove-directory-at", |guest, folder: Handle, path: String| {
        admit(guest, &folder, &path, Some(0))?;
        confirm_lease(guest, &folder).await;
        guest.filesystem().remove_directory_at(folder, path).await
    });
    method!(types, "unlink-file-at", |guest, folder: Handle, path: String| {
        admit(guest, &folder, &path, Some(0))?;
        confirm_lease(guest, &folder).await;
        guest.filesystem().unlink_file_at(folder, path).await
    });
    method!(types, "rename-at", |guest, from: Handle, old: String, to: Handle, new: String| {
        let source = admit(guest, &from, &old, Some(0))?;
        let target = admit(guest, &to, &new, Some(0))?;
        // Across folders, a guest could move data past the limit on its scratch folder, or into one that is then removed.
        if source.area != target.area {
            Err(ErrorCode::CrossDevice)?;
        }
        confirm_lease(guest, &from).await;
        let (old, new) = (Entry { folder: from.rep(), path: old }, Entry { folder: to.rep(), path: new });
        match replace::rename(guest, old, new).await {
            Err(error) if error.downcast_ref() == Some(&ErrorCode::NotPermitted) => {
                watch(guest, &target, Err(error))
            }
            renamed => renamed,
        }
    });
    // A link in a volume would be followed by programs that have no sandbox.
    method!(types, "symlink-at", |guest, _folder: Handle, _target: String, _path: String| {
        Ok(guest.files.refuse(Denial::Link, ErrorCode::NotPermitted)?)
    });
    method!(types, "link-at", |guest,
                               _from: Handle,
                               _follow: PathFlags,
                               _old: String,
                               _to: Handle,
                               _new: String| {
        Ok(guest.files.refuse(Denial::Link, ErrorCode::NotPermitted)?)
    });
    Ok(())
}

fn writes(types: &mut LinkerInstance<Guest>) -> Result<()> {
    method!(types, "write", |guest, file: Handle, bytes: Vec<u8>, offset: u64| {
        spend(guest, &file, gap(guest, &file, offset).saturating_add(bytes.len() as u64))?;
        confirm_lease(guest, &file).await;
        guest.filesystem().write(file, bytes, offset).await
    });
    method!(types, "set-size", |guest, file: Handle, size: u64| {
        spend(guest, &file, gap(guest, &file, size))?;
        confirm_lease(guest, &file).await;
        guest.filesystem().set_size(file, size).await
    });
    method!(types, "write-via-stream", |guest, file: Handle, offset: u64| {
        spend(guest, &file, gap(guest, &file, offset))?;
        let (handle, stream) = (file.rep(), guest.filesystem().write_via_stream(file, offset)?);
        meter(guest, handle, stream)
    });
    method!(types, "append-via-stream", |guest, file: Handle| {
        let (handle, stream) = (file.rep(), guest.filesystem().append_via_stream(file)?);
        meter(guest, handle, stream)
    });
    Ok(())
}

fn admit(
    guest: &mut Guest,
    folder: &Handle,
    path: &str,
    new_entries: Option<u64>,
) -> Result<Location, ErrorCode> {
    let at = guest.files.locate(folder.rep(), path);
    guest.files.admit(&at, new_entries).map(|()| at)
}

fn confirm_lease(guest: &Guest, target: &Handle) -> impl Future<Output = ()> + use<> {
    let lease = guest.files.lease(target.rep());
    async move {
        if let Some(lease) = lease {
            lease.confirm().await;
        }
    }
}

fn watch<T>(guest: &Guest, at: &Location, result: FsResult<T>) -> FsResult<T> {
    result.inspect_err(|error| {
        match error.downcast_ref() {
            // This is how wasmtime-wasi refuses a path that leads outside.
            Some(ErrorCode::NotPermitted) => guest.trail.deny(Denial::Escape(at.path.clone())),
            // It has put nothing there, so it must have meant the host's own /tmp.
            Some(ErrorCode::NoEntry) if at.area == Area::Scratch && guest.files.allowance.is_untouched() => {
                guest.trail.deny(Denial::File(at.path.clone()));
            }
            _ => {}
        }
    })
}

/// How far `offset` lies past the end of a scratch file. Not every file system can leave a hole.
fn gap(guest: &Guest, file: &Handle, offset: u64) -> u64 {
    match guest.table.get(file) {
        Ok(Descriptor::File(open)) if offset > 0 && guest.files.allowance(file.rep()).is_some() => {
            offset.saturating_sub(open.file.metadata().map_or(0, |about| about.len()))
        }
        _ => 0,
    }
}

fn spend(guest: &Guest, file: &Handle, bytes: u64) -> Result<(), ErrorCode> {
    guest.files.allowance(file.rep()).map_or(Ok(()), |allowance| allowance.spend(bytes))
}

fn meter(
    guest: &mut Guest,
    file: u32,
    stream: Resource<DynOutputStream>,
) -> FsResult<Resource<DynOutputStream>> {
    let watched = match (guest.files.allowance(file), guest.files.lease(file)) {
        (Some(allowance), _) => allowance.meter(guest.table.delete(stream)?),
        (_, Some(lease)) => Leased::wrap(guest.table.delete(stream)?, lease),
        (None, None) => return Ok(stream),
    };
    Ok(guest.table.push(watched)?)
}

fn answer<T>(result: FsResult<T>) -> Answer<T> {
    Ok((match result {
        Ok(value) => Ok(value),
        Err(error) => Err(error.downcast()?),
    },))
}
