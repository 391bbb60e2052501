//! Fetches the files that an attempt's steps read, and stores those that they make.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use backon::{ConstantBuilder, Retryable};
use futures::TryStreamExt;
use itertools::Itertools;
use serde_json::Value;
use skillet_skill::{
    Code, Failure, FileId, FileLabel, Problem, Retry, StoredFile, call_files::file_not_found, limits,
};
use skillet_store::{Keep, NewFile, Owner};
use tokio::{fs::File, io::AsyncWriteExt};
use tokio_util::io::ReaderStream;

use super::{call_files::LocalFile, context::AttemptContext};

/// Five minutes in all. Finished work is worth waiting for, and the attempt is dropped if its call is lost meanwhile.
const OUTAGE_BACKOFF: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(500)).with_max_times(600);
const READ_BYTES: usize = 512 << 10;

impl AttemptContext<'_> {
    /// Copies a file of the call's owner to this machine's disk, where it stays until the attempt ends.
    pub async fn fetch_file(&self, id: &FileId) -> Result<LocalFile, Failure> {
        let _turn = self.files.transfers.acquire().await;
        if let Some(local) = self.files.on_disk.lock().get(id) {
            return Ok(local.clone());
        }
        let path = self.new_path().await?;
        let download = async || {
            let store = self.files.store()?;
            let entry = store.take(self.file_owner(), id, self.id).await?;
            let entry =
                entry.ok_or_else(|| Problem { retry: Retry::NewId, ..file_not_found(&id.to_string()) })?;
            let (mut content, mut copy) =
                (store.read(&entry, 0), File::create(&path).await.map_err(on_disk)?);
            while let Some(chunk) = content.try_next().await? {
                copy.write_all(&chunk).await.map_err(on_disk)?;
            }
            copy.flush().await.map_err(on_disk).map(|()| entry.file)
        };
        let local = LocalFile { file: through_outages(download).await.map_err(to_failure)?, path };
        self.files.on_disk.lock().insert(id.clone(), local.clone());
        Ok(local)
    }

    /// Stores a file that a step has made. `is_result` returns it to the caller even if the output does not name it.
    pub async fn save_file(
        &self,
        label: FileLabel,
        path: &Path,
        is_result: bool,
    ) -> Result<StoredFile, Failure> {
        let _turn = self.files.transfers.acquire().await;
        let upload = async || {
            let content = ReaderStream::with_capacity(File::open(path).await.map_err(on_disk)?, READ_BYTES);
            let new = NewFile { owner: self.file_owner(), label: label.clone(), keep: Keep::With(self.id) };
            self.files.store()?.put(new, content.map_err(on_disk)).await
        };
        let file = through_outages(upload).await.map_err(to_failure)?;
        self.files.made.lock().push((file.clone(), is_result));
        Ok(file)
    }

    /// A path at which nothing exists yet, and which is removed when the attempt ends.
    pub async fn new_path(&self) -> Result<PathBuf, Failure> {
        let folder = self.files.folder.get_or_try_init(async || self.capabilities.sandbox.scratch()).await;
        Ok(folder.map_err(disk_failure)?.path().join(uuid::Uuid::new_v4().to_string()))
    }

    /// The files that come back with an output: those that it names, and all that the skill's own component wrote. A
    /// composite's other files stay hidden, as its steps' outputs do.
    pub(super) async fn result_files(&self, output: &str) -> Result<Vec<StoredFile>, Problem> {
        let made = self.files.made.lock().clone();
        let mut files =
            made.iter().filter(|(_, is_result)| *is_result).map(|(file, _)| file.clone()).collect_vec();
        for id in FileId::all_in(output).unique().take(limits::INPUT_FILES).collect_vec() {
            if files.iter().any(|file| file.id == id) {
                continue;
            }
            let take = async || Ok(self.files.store()?.take(self.file_owner(), &id, self.id).await?);
            match made.iter().rfind(|(file, _)| file.id == id) {
                Some((file, _)) => files.push(file.clone()),
                None => files.extend(through_outages(take).await?.map(|entry| entry.file)),
            }
        }
        files.truncate(limits::OUTPUT_FILES);
        Ok(files)
    }

    fn file_owner(&self) -> Owner<'_> {
        Owner { caller: self.caller, subject: self.globals.subject() }
    }
}

/// Labels a file by the value of a step's `save_as`. A server's media type that cannot be kept is left out.
pub(crate) fn label_of(name: &Value, media_type: &str) -> Result<FileLabel, Failure> {
    let name = name.as_str().map_or_else(|| name.to_string(), Into::into);
    let label = FileLabel::new(&name, media_type).or_else(|_| FileLabel::new(&name, ""));
    label.map_err(|problem| Failure::of_template(format!("`save_as`: {}", problem.message)))
}

async fn through_outages<T, F: Future<Output = Result<T, Problem>>>(
    work: impl FnMut() -> F,
) -> Result<T, Problem> {
    work.retry(OUTAGE_BACKOFF).when(|problem| problem.code == Code::UNAVAILABLE).await
}

fn on_disk(error: io::Error) -> Problem {
    let message = format!("The worker cannot keep a file on its disk: {error}.");
    Problem::new(
        Code::SKILL_UNAVAILABLE,
        message,
        "Have an operator give the worker's --cache more room.",
        Retry::NewId,
    )
}

pub(crate) fn disk_failure(error: io::Error) -> Failure {
    to_failure(on_disk(error))
}

fn to_failure(problem: Problem) -> Failure {
    match [Code::UNAVAILABLE, Code::SKILL_UNAVAILABLE].contains(&problem.code) {
        true => Failure::transient(Code::SKILL_UNAVAILABLE, format!("{} {}", problem.message, problem.fix)),
        false => Failure::permanent(problem),
    }
}
