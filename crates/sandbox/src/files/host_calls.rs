//! Intercepts the `wasi:filesystem` calls that need a check before wasmtime-wasi handles them.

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
    guard::Guard,
    replace::{self, Entry},
    state::{Access, Area, Location},
};
use crate::{denial::Denial, engine::wasi, guest::Guest};

type Handle = Resource<Descriptor>;
type Context<'a> = StoreContextMut<'a, Guest>;
type Stream = Resource<DynOutputStream>;

/// Links an async method of a descriptor. Its body may use `?` on an `ErrorCode`.
macro_rules! method {
    ($types:ident, $name:literal, |$guest:ident, $($argument:ident: $type:ty),*| $body:block) => {
        $types.func_wrap_async(concat!("[method]descriptor.", $name), |mut store: Context, ($($argument,)*): ($($type,)*)| {
            Box::new(async move {
                let $guest = store.data_mut();
                to_host_result(async $body.await)
            })
        })?
    };
}

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    linker.instance(&wasi("filesystem/preopens"))?.func_wrap("get-directories", get_directories)?;
    let mut types = linker.instance(&wasi("filesystem/types"))?;
    link_path_calls(&mut types)?;
    link_write_calls(&mut types)
}

fn get_directories(mut store: Context, (): ()) -> Result<(Vec<(Handle, String)>,)> {
    let Guest { files, table, .. } = store.data_mut();
    let mut roots = Vec::new();
    for (folder, at) in files.roots()? {
        let handle = table.push(Descriptor::Dir(folder))?;
        files.locations.insert(handle.rep(), at.clone());
        roots.push((handle, at.path));
    }
    Ok((roots,))
}

fn link_path_calls(types: &mut LinkerInstance<Guest>) -> Result<()> {
    method!(types, "open-at", |guest,
                               folder: Handle,
                               follow: PathFlags,
                               path: String,
                               how: OpenFlags,
                               flags: DescriptorFlags| {
        let access = if how.contains(OpenFlags::CREATE) {
            Access::Create
        } else if how.contains(OpenFlags::TRUNCATE) || flags.contains(DescriptorFlags::WRITE) {
            Access::Change
        } else {
            Access::Read
        };
        let at = admit(guest, &folder, &path, access)?;
        guest.files.check_file_limit()?;
        if access != Access::Read {
            guest.files.guard(folder.rep()).confirm_lease().await;
        }
        let opened = guest.filesystem().open_at(folder, follow, path, how, flags).await;
        let opened = record_denial(guest, &at, opened)?;
        guest.files.opened(opened.rep(), guest.table.get(&opened)?, at);
        Ok(opened)
    });
    method!(types, "stat-at", |guest, folder: Handle, follow: PathFlags, path: String| {
        let at = admit(guest, &folder, &path, Access::Read)?;
        let metadata = guest.filesystem().stat_at(folder, follow, path).await;
        record_denial(guest, &at, metadata)
    });
    // A guest's C library asks for this hash first, to use as the file's inode number.
    method!(types, "metadata-hash-at", |guest, folder: Handle, follow: PathFlags, path: String| {
        let at = admit(guest, &folder, &path, Access::Read)?;
        let hash = guest.filesystem().metadata_hash_at(folder, follow, path).await;
        record_denial(guest, &at, hash)
    });
    method!(types, "create-directory-at", |guest, folder: Handle, path: String| {
        // Programs often make sure that `/out` or `/tmp` exists.
        if matches!(path.as_str(), "" | "." | "./") {
            Err(ErrorCode::Exist)?;
        }
        let at = admit(guest, &folder, &path, Access::Create)?;
        guest.files.count_new_folder(&at)?;
        guest.files.guard(folder.rep()).confirm_lease().await;
        guest.filesystem().create_directory_at(folder, path).await
    });
    method!(types, "read-directory", |guest, folder: Handle| {
        let Guest { files, table, .. } = &mut *guest;
        files.check_listing_limit(|listing| {
            table.get(&Resource::<ReaddirIterator>::new_borrow(*listing)).is_ok()
        })?;
        let listing = guest.filesystem().read_directory(folder).await?;
        guest.files.listings.insert(listing.rep());
        Ok(listing)
    });
    method!(types, "remove-directory-at", |guest, folder: Handle, path: String| {
        admit(guest, &folder, &path, Access::Change)?;
        guest.files.guard(folder.rep()).confirm_lease().await;
        guest.filesystem().remove_directory_at(folder, path).await
    });
    method!(types, "unlink-file-at", |guest, folder: Handle, path: String| {
        admit(guest, &folder, &path, Access::Change)?;
        guest.files.guard(folder.rep()).confirm_lease().await;
        guest.filesystem().unlink_file_at(folder, path).await
    });
    method!(types, "rename-at", |guest, from: Handle, old: String, to: Handle, new: String| {
        let source = admit(guest, &from, &old, Access::Change)?;
        let target = admit(guest, &to, &new, Access::Change)?;
        // By renaming across areas, a guest could evade its scratch quota, or move a volume's data into a folder
        // that is then removed.
        if source.area != target.area {
            Err(ErrorCode::CrossDevice)?;
        }
        guest.files.guard(from.rep()).confirm_lease().await;
        let (old, new) = (Entry { folder: from.rep(), path: old }, Entry { folder: to.rep(), path: new });
        match replace::rename(guest, old, new).await {
            Err(error) if error.downcast_ref() == Some(&ErrorCode::NotPermitted) => {
                record_denial(guest, &target, Err(error))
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

fn link_write_calls(types: &mut LinkerInstance<Guest>) -> Result<()> {
    method!(types, "write", |guest, file: Handle, bytes: Vec<u8>, offset: u64| {
        charge(guest, &file, offset, bytes.len())?.confirm_lease().await;
        guest.filesystem().write(file, bytes, offset).await
    });
    method!(types, "set-size", |guest, file: Handle, size: u64| {
        charge(guest, &file, size, 0)?.confirm_lease().await;
        guest.filesystem().set_size(file, size).await
    });
    method!(types, "write-via-stream", |guest, file: Handle, offset: u64| {
        let guard = charge(guest, &file, offset, 0)?;
        let stream = guest.filesystem().write_via_stream(file, offset)?;
        guard_stream(guest, guard, stream)
    });
    method!(types, "append-via-stream", |guest, file: Handle| {
        let guard = guest.files.guard(file.rep());
        let stream = guest.filesystem().append_via_stream(file)?;
        guard_stream(guest, guard, stream)
    });
    Ok(())
}

fn admit(guest: &mut Guest, folder: &Handle, path: &str, access: Access) -> Result<Location, ErrorCode> {
    let at = guest.files.locate(folder.rep(), path);
    guest.files.admit(&at, access).map(|()| at)
}

fn record_denial<T>(guest: &Guest, at: &Location, result: FsResult<T>) -> FsResult<T> {
    match result.as_ref().err().and_then(|error| error.downcast_ref()) {
        // This is how wasmtime-wasi refuses a path that leads outside.
        Some(ErrorCode::NotPermitted) => guest.last_denial.set(Denial::Escape(at.path.clone())),
        Some(ErrorCode::NoEntry) if at.area == Area::Inputs => {
            guest.last_denial.set(Denial::NoInput(at.path.clone()))
        }
        // The guest has written nothing to its scratch folder, so it must have meant the host's own /tmp.
        Some(ErrorCode::NoEntry) if at.area == Area::Scratch && guest.files.quota.is_untouched() => {
            guest.last_denial.set(Denial::File(at.path.clone()));
        }
        _ => {}
    }
    result
}

/// Charges a write to the quota, if the file has one, and returns the file's guard. A gap between the end of the file
/// and `offset` counts too, because not every file system has sparse files.
fn charge(guest: &Guest, file: &Handle, offset: u64, bytes: usize) -> Result<Guard, ErrorCode> {
    let guard = guest.files.guard(file.rep());
    let gap = match (guest.table.get(file), &guard) {
        (Ok(Descriptor::File(open)), Guard::Quota(_)) if offset > 0 => {
            offset.saturating_sub(open.file.metadata().map_or(0, |metadata| metadata.len()))
        }
        _ => 0,
    };
    guard.spend(gap.saturating_add(bytes as u64)).map(|()| guard)
}

fn guard_stream(guest: &mut Guest, guard: Guard, stream: Stream) -> FsResult<Stream> {
    if matches!(guard, Guard::None) {
        return Ok(stream);
    }
    let guarded = guard.wrap(guest.table.delete(stream)?);
    Ok(guest.table.push(guarded)?)
}

fn to_host_result<T>(result: FsResult<T>) -> Result<(Result<T, ErrorCode>,)> {
    match result {
        Ok(value) => Ok((Ok(value),)),
        Err(error) => Ok((Err(error.downcast()?),)),
    }
}
