//! Scratch folders, and the quota on what a guest writes to its own.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use tempfile::TempDir;
use wasmtime_wasi::p2::{
    DynOutputStream, OutputStream, Pollable, StreamError, StreamResult,
    bindings::filesystem::types::ErrorCode,
};

use crate::denial::{Denial, LastDenial};

/// What an empty file or folder counts towards the quota.
pub(super) const ENTRY_BYTES: u64 = 4096;
/// The age at which an unlocked workspace is removed. A younger one may be about to be locked.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// The folder that holds this process's scratch folders. It is locked for as long as the process lives.
pub(crate) struct Workspace {
    folder: TempDir,
    /// A handle to a folder that has been deleted, so nothing can ever appear in it.
    empty_root: File,
    _lock: File,
}

/// One run's `/tmp`, which is removed on drop.
pub(super) struct Scratch(Option<TempDir>);

impl Workspace {
    /// Creates this process's workspace, and removes those that killed processes left behind.
    pub fn open(cache_dir: &Path) -> io::Result<Self> {
        let parent = cache_dir.join("scratch");
        DirBuilder::new().recursive(true).mode(0o700).create(&parent)?;
        for other in fs::read_dir(&parent)?.flatten() {
            let old = other
                .metadata()
                .and_then(|metadata| metadata.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER));
            if old && File::open(other.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(other.path());
            }
        }
        let folder = tempfile::tempdir_in(&parent)?;
        let lock = File::open(folder.path())?;
        // On a file system with no locks, no other process can lock the folder either, so none removes it.
        let _ = lock.try_lock();
        Ok(Self { empty_root: File::open(tempfile::tempdir_in(folder.path())?.path())?, folder, _lock: lock })
    }

    pub(super) fn empty_root(&self) -> io::Result<File> {
        self.empty_root.try_clone()
    }

    /// Creates a scratch folder, and opens it.
    pub(super) fn scratch(&self) -> io::Result<(Scratch, File)> {
        let folder = tempfile::tempdir_in(self.folder.path())?;
        let handle = File::open(folder.path())?;
        Ok((Scratch(Some(folder)), handle))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let (Some(folder), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn_blocking(|| drop(folder));
        }
    }
}

/// Counts the bytes written. Removing a file refunds nothing, so the quota also bounds the wear on the disk.
#[derive(Clone)]
pub(super) struct ScratchQuota {
    limit: u64,
    left: Arc<AtomicU64>,
    last_denial: LastDenial,
}

impl ScratchQuota {
    pub fn new(limit: u64, last_denial: LastDenial) -> Self {
        Self { limit, left: AtomicU64::new(limit).into(), last_denial }
    }

    pub fn spend(&self, bytes: u64) -> Result<(), ErrorCode> {
        self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).map(drop).map_err(|_| {
            self.last_denial.set(Denial::ScratchFull(self.limit));
            ErrorCode::InsufficientSpace
        })
    }

    /// Whether nothing has been spent, apart from the current attempt to create a file.
    pub fn is_untouched(&self) -> bool {
        self.limit - self.left.load(Relaxed) <= ENTRY_BYTES
    }

    pub fn meter(self, stream: DynOutputStream) -> DynOutputStream {
        Box::new(MeteredStream { stream, quota: self })
    }
}

struct MeteredStream {
    stream: DynOutputStream,
    quota: ScratchQuota,
}

#[async_trait::async_trait]
impl OutputStream for MeteredStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let full = |_| StreamError::LastOperationFailed(io::Error::from(rustix::io::Errno::NOSPC).into());
        self.quota.spend(bytes.len() as u64).map_err(full)?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.stream.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.stream.check_write()
    }

    async fn cancel(&mut self) {
        self.stream.cancel().await;
    }
}

#[async_trait::async_trait]
impl Pollable for MeteredStream {
    async fn ready(&mut self) {
        self.stream.ready().await;
    }
}
