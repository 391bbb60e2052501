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
    leased::LeasedStream,
    replace::{self, Entry},
    state::{Access, Area, Location},
};
use crate::{denial::Denial, engine::WASI_VERSION, guest::Guest};

type Handle = Resource<Descriptor>;
type Context<'a> = StoreContextMut<'a, Guest>;
type HostResult<T> = Result<(Result<T, ErrorCode>,)>;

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
    linker.instance(&format!("wasi:filesystem/preopens@{WASI_VERSION}"))?.func_wrap(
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
    let mut types = linker.instance(&format!("wasi:filesystem/types@{WASI_VERSION}"))?;
    link_path_calls(&mut types)?;
    link_write_calls(&mut types)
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
            confirm_lease(guest, &folder).await;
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
        let at = admit(guest, &folder, &path, Access::Create)?;
        guest.files.count_new_folder(&at)?;
        confirm_lease(guest, &folder).await;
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
        confirm_lease(guest, &folder).await;
        guest.filesystem().remove_directory_at(folder, path).await
    });
    method!(types, "unlink-file-at", |guest, folder: Handle, path: String| {
        admit(guest, &folder, &path, Access::Change)?;
        confirm_lease(guest, &folder).await;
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
        confirm_lease(guest, &from).await;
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
        spend(guest, &file, bytes_past_end(guest, &file, offset).saturating_add(bytes.len() as u64))?;
        confirm_lease(guest, &file).await;
        guest.filesystem().write(file, bytes, offset).await
    });
    method!(types, "set-size", |guest, file: Handle, size: u64| {
        spend(guest, &file, bytes_past_end(guest, &file, size))?;
        confirm_lease(guest, &file).await;
        guest.filesystem().set_size(file, size).await
    });
    method!(types, "write-via-stream", |guest, file: Handle, offset: u64| {
        spend(guest, &file, bytes_past_end(guest, &file, offset))?;
        let handle = file.rep();
        let stream = guest.filesystem().write_via_stream(file, offset)?;
        wrap_stream(guest, handle, stream)
    });
    method!(types, "append-via-stream", |guest, file: Handle| {
        let handle = file.rep();
        let stream = guest.filesystem().append_via_stream(file)?;
        wrap_stream(guest, handle, stream)
    });
    Ok(())
}

fn admit(guest: &mut Guest, folder: &Handle, path: &str, access: Access) -> Result<Location, ErrorCode> {
    let at = guest.files.locate(folder.rep(), path);
    guest.files.admit(&at, access).map(|()| at)
}

fn confirm_lease(guest: &Guest, target: &Handle) -> impl Future<Output = ()> + use<> {
    let lease = guest.files.lease(target.rep());
    async move {
        if let Some(lease) = lease {
            lease.confirm().await;
        }
    }
}

fn record_denial<T>(guest: &Guest, at: &Location, result: FsResult<T>) -> FsResult<T> {
    result.inspect_err(|error| {
        match error.downcast_ref() {
            // This is how wasmtime-wasi refuses a path that leads outside.
            Some(ErrorCode::NotPermitted) => guest.last_denial.set(Denial::Escape(at.path.clone())),
            // The guest has written nothing to its scratch folder, so it must have meant the host's own /tmp.
            Some(ErrorCode::NoEntry) if at.area == Area::Scratch && guest.files.quota.is_untouched() => {
                guest.last_denial.set(Denial::File(at.path.clone()));
            }
            _ => {}
        }
    })
}

/// Returns how far `offset` lies past the end of a scratch file. The gap counts towards the quota, because not every
/// file system has sparse files.
fn bytes_past_end(guest: &Guest, file: &Handle, offset: u64) -> u64 {
    match guest.table.get(file) {
        Ok(Descriptor::File(open)) if offset > 0 && guest.files.quota(file.rep()).is_some() => {
            offset.saturating_sub(open.file.metadata().map_or(0, |metadata| metadata.len()))
        }
        _ => 0,
    }
}

fn spend(guest: &Guest, file: &Handle, bytes: u64) -> Result<(), ErrorCode> {
    guest.files.quota(file.rep()).map_or(Ok(()), |quota| quota.spend(bytes))
}

fn wrap_stream(
    guest: &mut Guest,
    file: u32,
    stream: Resource<DynOutputStream>,
) -> FsResult<Resource<DynOutputStream>> {
    let wrapped = match (guest.files.quota(file), guest.files.lease(file)) {
        (Some(quota), _) => quota.meter(guest.table.delete(stream)?),
        (_, Some(lease)) => LeasedStream::wrap(guest.table.delete(stream)?, lease),
        (None, None) => return Ok(stream),
    };
    Ok(guest.table.push(wrapped)?)
}

fn to_host_result<T>(result: FsResult<T>) -> HostResult<T> {
    Ok((match result {
        Ok(value) => Ok(value),
        Err(error) => Err(error.downcast()?),
    },))
}
