//! Scratch folders: one for the process, and in it one for each run that uses files.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::Path,
    time::Duration,
};

use tempfile::TempDir;

/// The age at which an unlocked workspace is removed. A younger one may be about to be locked.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// The folder that holds this process's scratch folders. It is locked for as long as the process lives.
pub(crate) struct Workspace {
    folder: TempDir,
    /// A handle to a folder that has been deleted, so nothing can ever appear in it.
    pub(super) empty_root: File,
    _lock: File,
}

/// A folder such as one run's `/tmp`, which is removed on drop.
#[derive(Debug)]
pub struct Scratch(Option<TempDir>);

impl Workspace {
    /// Creates this process's workspace, and removes those that killed processes left behind.
    pub fn open(cache_dir: &Path) -> io::Result<Self> {
        let parent = cache_dir.join("scratch");
        DirBuilder::new().recursive(true).mode(0o700).create(&parent)?;
        for other in fs::read_dir(&parent)?.flatten() {
            let modified = other.metadata().and_then(|metadata| metadata.modified());
            let old = modified.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER));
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

    /// Creates a scratch folder, and opens it.
    pub(crate) fn scratch(&self) -> io::Result<(Scratch, File)> {
        let folder = tempfile::tempdir_in(self.folder.path())?;
        let handle = File::open(folder.path())?;
        Ok((Scratch(Some(folder)), handle))
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.0.as_ref().expect("the folder is taken only on drop").path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let (Some(folder), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn_blocking(|| drop(folder));
        }
    }
}
