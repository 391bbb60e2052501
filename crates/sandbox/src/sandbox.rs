//! The state that every run in a process shares, and the loading of components.

use std::{io, path::PathBuf, sync::Arc, thread, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skillet_egress::{Egress, Grants};
use skillet_skill::Digest;
use tokio::task::spawn_blocking;
use wasmtime::{Engine, component::Linker};

use crate::{
    LoadError, Program,
    compile::{Compiler, invalid_component},
    disk_cache::DiskCache,
    engine,
    files::{Scratch, Workspace},
    guest::Guest,
    linker,
};

/// How long a guest runs before it yields to other tasks.
const TIME_SLICE: Duration = Duration::from_millis(5);

pub struct Sandbox {
    pub(crate) options: Options,
    pub(crate) engine: Engine,
    pub(crate) workspace: Arc<Workspace>,
    /// Steps that send requests share this with the guests.
    pub egress: Egress,
    linker: Linker<Guest>,
    compiler: Compiler,
    cache: Arc<DiskCache>,
}

#[derive(Clone)]
pub struct Options {
    /// The maximum number of concurrent runs.
    pub slots: u32,
    /// The folder for compiled code. That code is trusted, so only this user may write to the folder.
    pub cache_dir: PathBuf,
    /// A program that calls [`crate::compile_child`] when given [`crate::COMPILE_COMMAND`].
    pub compiler: PathBuf,
    pub compile_timeout: Duration,
    /// The operator's ceilings. A guest gets the lower of each ceiling and what its manifest asks for.
    pub max_fuel: u64,
    pub max_memory_bytes: u64,
    pub max_scratch_bytes: u64,
    /// The most that one run may write under `/out`.
    pub max_output_bytes: u64,
    pub grants: Grants,
}

impl Sandbox {
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let engine = engine::pooled(options.slots)?;
        let linker = linker::new(&engine)?;
        let folder = &options.cache_dir;
        let cache = DiskCache::open(folder, &engine).with_context(|| {
            format!("cannot use {} for compiled code; set --cache to another folder", folder.display())
        })?;

        let weak_engine = engine.weak();
        thread::Builder::new().name("time-slices".into()).spawn(move || {
            while weak_engine.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TIME_SLICE);
            }
        })?;
        // Every slot may hold files and connections open, and the usual soft limit is only 1024.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
        let egress = Egress::new(options.grants.clone()).map_err(anyhow::Error::msg)?;
        let workspace =
            Workspace::open(folder).context("cannot make a folder for scratch files; set --cache")?;
        let compiler = Compiler::new(options.compiler.clone(), options.compile_timeout);
        Ok(Self {
            options,
            engine,
            workspace: workspace.into(),
            egress,
            linker,
            compiler,
            cache: cache.into(),
        })
    }

    /// Makes a folder on the disk that holds the guests' files.
    pub fn scratch(&self) -> io::Result<Scratch> {
        self.workspace.scratch().map(|(folder, _)| folder)
    }

    pub fn max_output_bytes(&self) -> u64 {
        self.options.max_output_bytes
    }

    /// Loads the component with this digest, if it was compiled on this machine before.
    pub async fn load_cached(&self, digest: Digest) -> Option<Program> {
        let cache = self.cache.clone();
        let component = spawn_blocking(move || cache.read(digest)).await.ok()??;
        Program::link(&self.linker, &component).ok()
    }

    /// Compiles and loads a component, and caches the compiled code on disk.
    pub async fn compile(&self, source: Bytes) -> Result<Program, LoadError> {
        let code = self.compiler.compile(&source).await?;
        let cache = self.cache.clone();
        let loaded = spawn_blocking(move || cache.insert(Digest::of(&source), &code)).await;
        let component = loaded.map_err(io::Error::other)?.map_err(invalid_component)?;
        Ok(Program::link(&self.linker, &component)?)
    }
}
