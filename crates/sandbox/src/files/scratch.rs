//! Scratch folders, and the count of what a guest writes to its own.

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

use crate::{denial::Denial, guest::Trail};

/// What a file or folder costs before it holds anything.
pub(super) const ENTRY_BYTES: u64 = 4096;
/// A younger workspace may be about to be locked.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// Holds this process's scratch folders, and is locked while it lives.
pub(crate) struct Workspace {
    folder: TempDir,
    /// Removed once it was open, so nothing can ever appear in it.
    nowhere: File,
    _lock: File,
}

/// Removed when dropped.
pub(super) struct Scratch(Option<TempDir>);

impl Workspace {
    /// Also removes what processes that were killed have left.
    pub fn open(cache_dir: &Path) -> io::Result<Self> {
        let all = cache_dir.join("scratch");
        DirBuilder::new().recursive(true).mode(0o700).create(&all)?;
        for other in fs::read_dir(&all)?.flatten() {
            let old = other
                .metadata()
                .and_then(|about| about.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER));
            if old && File::open(other.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(other.path());
            }
        }
        let folder = tempfile::tempdir_in(&all)?;
        let lock = File::open(folder.path())?;
        // Where the file system has no locks, no other process gets one either.
        let _ = lock.try_lock();
        Ok(Self { nowhere: File::open(tempfile::tempdir_in(folder.path())?.path())?, folder, _lock: lock })
    }

    pub(super) fn nowhere(&self) -> io::Result<File> {
        self.nowhere.try_clone()
    }

    pub(super) fn scratch(&self) -> io::Result<Scratch> {
        Ok(Scratch(Some(tempfile::tempdir_in(self.folder.path())?)))
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.0.as_ref().map_or(Path::new(""), TempDir::path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let (Some(folder), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn_blocking(|| drop(folder));
        }
    }
}

/// Counts what is written. Removing a file gives nothing back, which also bounds the wear on the disk.
#[derive(Clone)]
pub(super) struct Allowance {
    limit: u64,
    left: Arc<AtomicU64>,
    trail: Trail,
}

impl Allowance {
    pub fn new(limit: u64, trail: Trail) -> Self {
        Self { limit, left: AtomicU64::new(limit).into(), trail }
    }

    pub fn spend(&self, bytes: u64) -> Result<(), ErrorCode> {
        self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).map(drop).map_err(|_| {
            self.trail.deny(Denial::ScratchFull(self.limit));
            ErrorCode::InsufficientSpace
        })
    }

    /// Whether it has spent no more than on the attempt at hand to make a file.
    pub fn is_untouched(&self) -> bool {
        self.limit - self.left.load(Relaxed) <= ENTRY_BYTES
    }

    pub fn meter(self, stream: DynOutputStream) -> DynOutputStream {
        Box::new(Metered { stream, allowance: self })
    }
}

struct Metered {
    stream: DynOutputStream,
    allowance: Allowance,
}

#[async_trait::async_trait]
impl OutputStream for Metered {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let full = |_| StreamError::LastOperationFailed(io::Error::from(rustix::io::Errno::NOSPC).into());
        self.allowance.spend(bytes.len() as u64).map_err(full)?;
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
impl Pollable for Metered {
    async fn ready(&mut self) {
        self.stream.ready().await;
    }
}
