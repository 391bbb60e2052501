//! The cache of compiled code on local disk. Its files are loaded as native code, so they never come from another
//! machine.

use std::{
    fs::{self, DirBuilder},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use skillet_skill::Digest;
use wasmtime::{Engine, component::Component};

const MAX_BYTES: u64 = 4 << 30;
const BYTES_PER_EVICTION: u64 = MAX_BYTES / 64;
const CHECKSUM_BYTES: usize = 64;

pub(crate) struct DiskCache {
    folder: PathBuf,
    engine: Engine,
    /// A hash that differs between wasmtime versions, settings and CPUs.
    engine_hash: u64,
    written: AtomicU64,
}

impl DiskCache {
    pub fn open(cache_dir: &Path, engine: &Engine) -> io::Result<Self> {
        let engine_hash =
            BuildHasherDefault::<DefaultHasher>::new().hash_one(engine.precompile_compatibility_hash());
        let folder = cache_dir.join("compiled");
        let cache = Self { folder, engine: engine.clone(), engine_hash, written: AtomicU64::new(0) };
        cache.ensure_private_folder()?;
        Ok(cache)
    }

    /// Returns `None` if the file is absent or damaged, or does not load.
    pub fn read(&self, component: Digest) -> Option<Component> {
        let stored = fs::read(self.path(component)).ok()?;
        let (code, checksum) = stored.split_at_checked(stored.len().checked_sub(CHECKSUM_BYTES)?)?;
        (Digest::of(code).to_string().as_bytes() == checksum).then(|| self.load(code).ok())?
    }

    /// Loads code that came straight from the compiler's process, and caches it if the disk allows.
    pub fn insert(&self, component: Digest, code: &[u8]) -> wasmtime::Result<Component> {
        if let Err(error) = self.write(component, code).and_then(|()| self.evict(code.len())) {
            tracing::warn!("cannot keep compiled code in {}: {error}", self.folder.display());
        }
        self.load(code)
    }

    #[allow(unsafe_code)]
    fn load(&self, code: &[u8]) -> wasmtime::Result<Component> {
        // SAFETY: the bytes come from our compiler process, directly or by way of a folder that only
        // this user can write to, with a checksum against damage.
        unsafe { Component::deserialize(&self.engine, code) }
    }

    fn write(&self, component: Digest, code: &[u8]) -> io::Result<()> {
        self.ensure_private_folder()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(code)?;
        file.write_all(Digest::of(code).to_string().as_bytes())?;
        file.persist(self.path(component))?;
        Ok(())
    }

    /// Removes the oldest files beyond the cache's size. Eviction reads the whole folder, so only some writes
    /// trigger it.
    fn evict(&self, written: usize) -> io::Result<()> {
        let before = self.written.fetch_add(written as u64, Relaxed);
        if before > 0 && before / BYTES_PER_EVICTION == (before + written as u64) / BYTES_PER_EVICTION {
            return Ok(());
        }
        let entries = fs::read_dir(&self.folder)?.flatten();
        let mut files: Vec<_> =
            entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.mtime()));
        let mut total = 0;
        for (metadata, path) in files {
            total += metadata.len();
            if total > MAX_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn ensure_private_folder(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let metadata = fs::metadata(&self.folder)?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
            return Err(io::Error::other(format!("other users can write to {}", self.folder.display())));
        }
        Ok(())
    }

    fn path(&self, component: Digest) -> PathBuf {
        self.folder.join(format!("{component}-{:016x}", self.engine_hash))
    }
}
