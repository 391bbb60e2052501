//! The journal and the write log of a call that has no record: a test case, or a call on the fast path.

use std::collections::HashMap;

use async_trait::async_trait;
use parking_lot::Mutex;
use skillet_engine::{Hold, Interrupted, Journal, LoggedWrites, OnceKey, Progress, ReadError};
use skillet_sandbox::WriteLog;
use skillet_skill::{FileRef, JsonText, Name, manifest::Once};

#[derive(Default)]
pub(crate) struct MemoryJournal {
    /// With `None`, an attempt that needs a blob is interrupted.
    pub blobs: Option<Mutex<HashMap<FileRef, JsonText>>>,
    pub writes: Mutex<LoggedWrites>,
}

#[async_trait]
impl Journal for MemoryJournal {
    /// Saves nothing, because the attempt's report holds the progress.
    async fn save(&self, _: &Progress) -> Result<(), Interrupted> {
        Ok(())
    }

    async fn put(&self, file: FileRef, output: &JsonText) -> Result<(), Interrupted> {
        self.blobs.as_ref().ok_or(Interrupted)?.lock().insert(file, output.clone());
        Ok(())
    }

    async fn get(&self, file: FileRef) -> Result<Vec<u8>, ReadError> {
        let blobs = self.blobs.as_ref().ok_or(ReadError::Interrupted)?.lock();
        blobs.get(&file).map(|output| output.as_str().into()).ok_or(ReadError::Interrupted)
    }

    fn has_logged_writes(&self, path: &str) -> bool {
        !self.entries(path).is_empty()
    }

    fn live_once(&self, _: &Name) -> Option<&Once> {
        None
    }

    /// Each test case starts with every key free. The router sends no call with a key along the fast path.
    async fn start_key(&self, _: &OnceKey) -> Result<Option<Hold>, Interrupted> {
        Ok(None)
    }
}

#[async_trait]
impl WriteLog for MemoryJournal {
    fn entries(&self, step: &str) -> Vec<String> {
        self.writes.lock().entries(step)
    }

    async fn add(&self, step: &str, entry: &str) -> bool {
        self.writes.lock().add(step, entry);
        true
    }

    async fn remove(&self, step: &str, entry: &str) {
        self.writes.lock().remove(step, entry);
    }
}
