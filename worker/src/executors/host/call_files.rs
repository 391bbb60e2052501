//! What an attempt knows of its files.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;
use skillet_egress::Segment;
use skillet_sandbox::Scratch;
use skillet_skill::{Code, FileId, Problem, Retry, StoredFile};
use skillet_store::Files;
use tokio::sync::{OnceCell, Semaphore};

const CONCURRENT_TRANSFERS: usize = 4;

pub(crate) struct CallFiles<'a> {
    /// `None` on the fast path, where a call has no record that could keep a file.
    store: Option<&'a Files>,
    /// Whether a step needed the store where there is none.
    pub were_needed: AtomicBool,
    pub(super) folder: OnceCell<Scratch>,
    pub(super) on_disk: Mutex<HashMap<FileId, LocalFile>>,
    /// Each file that was made, and whether the work that made it was the called skill's own component.
    pub(super) made: Mutex<Vec<(StoredFile, bool)>>,
    pub(super) transfers: Semaphore,
}

#[derive(Clone)]
pub(crate) struct LocalFile {
    pub file: StoredFile,
    pub path: PathBuf,
}

impl LocalFile {
    pub fn segment(&self) -> Segment {
        Segment::File { path: self.path.clone(), bytes: self.file.bytes }
    }
}

impl<'a> CallFiles<'a> {
    pub fn new(store: Option<&'a Files>) -> Self {
        Self {
            store,
            were_needed: false.into(),
            folder: OnceCell::new(),
            on_disk: Mutex::default(),
            made: Mutex::default(),
            transfers: Semaphore::new(CONCURRENT_TRANSFERS),
        }
    }

    pub(super) fn store(&self) -> Result<&'a Files, Problem> {
        self.store.ok_or_else(|| {
            self.were_needed.store(true, Relaxed);
            Problem::new(Code::CAPABILITY_DENIED, "Files need a stored call.", "", Retry::NewId)
        })
    }
}
