//! The files that calls take and give. Each is written and read as a stream, a few chunks at a time.
//!
//! A file's id is known only at its end, so each upload is a *blob* with a random name, and a pointer leads from the id
//! and the owner to the blob. No message has a lifetime, because a call may wait for a person without end. Instead,
//! each call that uses a blob has a *hold* on it, and `expiry.rs` removes the blobs that nothing holds.

mod expiry;
mod upload;

use std::{sync::Arc, time::Duration};

use async_nats::jetstream::message::PublishMessage;
use bytes::Bytes;
use futures::{StreamExt, stream, stream::BoxStream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_engine::InvocationId;
use skillet_skill::{Digest, FileId, StoredFile};
use tokio::time::Instant;
pub use upload::{Keep, NewFile};

use crate::{
    Error, Health, Ledger, Result,
    layout::Priority,
    ledger::{RACE_TIMEOUT, pause_for_race},
    stream::{Stream, document, encode},
};

const FORMAT: u32 = 1;
const CHUNK_BYTES: usize = 512 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;
/// A hold is stored before its call's record, and counts for this long without one.
const ACCEPTANCE_TIME: Duration = Duration::from_secs(10);
/// A smaller file counts as this much towards a quota, which so bounds the number of files too.
const MIN_CHARGE_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Files {
    pub(crate) stream: Stream,
    pub(crate) ledger: Ledger,
    pub(crate) clock: Arc<dyn Health>,
    /// Held while a caller's usage changes, so that this process's uploads do not race each other.
    pub(crate) counting: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub caller: &'a str,
    pub subject: Option<&'a str>,
}

/// A file that can be read.
#[derive(Clone)]
pub struct FileEntry {
    pub file: StoredFile,
    blob: String,
    expires_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
struct Blob {
    format: u32,
    caller: String,
    owner: Digest,
    /// `None` until all the chunks are stored.
    file: Option<StoredFile>,
    /// After this time, only a hold keeps the blob.
    expires_at: Timestamp,
    /// Set before anything is removed, so that no call takes a blob that is about to go.
    is_removed: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Usage {
    format: u32,
    bytes: u64,
}

impl Owner<'_> {
    fn key(self) -> Digest {
        Digest::of_fields([self.caller].into_iter().chain(self.subject))
    }
}

impl Files {
    /// Finds the latest file with this content that `owner` has, or with `None` that anyone has.
    pub async fn find(&self, owner: Option<Owner<'_>>, id: &FileId) -> Result<Option<FileEntry>> {
        let pointers = format!("ids.{id}.{}.*", owner.map_or("*".into(), |owner| owner.key().to_string()));
        while let Some(pointer) = self.stream.find(&pointers).await? {
            let blob = pointer.subject.rsplit('.').next().unwrap_or_default().to_owned();
            match self.blob(&blob).await? {
                Some((Blob { file: Some(file), expires_at, is_removed: false, .. }, _)) => {
                    return Ok(Some(FileEntry { file, blob, expires_at }));
                }
                // An earlier upload of the same content may still be held.
                _ => drop(self.stream.log.remove_matching(pointer.subject.to_string()).await?),
            }
        }
        Ok(None)
    }

    /// Finds one of the owner's files, and keeps it for as long as the call is stored.
    pub async fn take(
        &self,
        owner: Owner<'_>,
        id: &FileId,
        call: &InvocationId,
    ) -> Result<Option<FileEntry>> {
        while let Some(entry) = self.find(Some(owner), id).await? {
            self.hold(&entry.blob, call).await?;
            // The sweeper may have just found no hold. A write of the blob makes its removal lose the race.
            if entry.expires_at > self.after(ACCEPTANCE_TIME) || self.update(&entry.blob, |_| ()).await? {
                return Ok(Some(entry));
            }
            self.stream.purge(format!("holds.{}.{call}", entry.blob)).await?;
        }
        Ok(None)
    }

    /// Reads from `offset` to the end.
    pub fn read(&self, entry: &FileEntry, offset: u64) -> BoxStream<'static, Result<Bytes>> {
        let (stream, FileEntry { blob, file, .. }, size) =
            (self.stream.clone(), entry.clone(), CHUNK_BYTES as u64);
        let offset = offset.min(file.bytes);
        let chunks = stream::iter(offset / size..file.bytes.div_ceil(size)).map(move |index| {
            let (log, subject) = (stream.log.clone(), stream.subject(format!("chunks.{blob}.{index}")));
            let length = size.min(file.bytes - index * size) as usize;
            async move {
                let chunk = log.written_once(&subject).await?.filter(|chunk| chunk.payload.len() == length);
                let chunk = chunk.ok_or_else(|| Error::Damaged(format!("the file's part {subject}")))?;
                Ok(chunk.payload.slice(offset.saturating_sub(index * size) as usize..))
            }
        });
        chunks.buffered(CHUNKS_IN_FLIGHT).boxed()
    }

    /// How many bytes the caller's files take, with those of all its subjects.
    pub async fn usage(&self, caller: &str) -> Result<u64> {
        Ok(self.stream.get::<Usage>(usage_key(caller), FORMAT).await?.unwrap_or_default().bytes)
    }

    /// A blob is stored before it is counted, and uncounted before it is removed. So a crash in between can only make a
    /// caller's usage too low, and never locks the caller out.
    async fn count(&self, caller: &str, change: impl Fn(u64) -> u64) -> Result<()> {
        let _turn = self.counting.lock().await;
        let (key, deadline) = (usage_key(caller), Instant::now() + RACE_TIMEOUT);
        loop {
            let stored = self.stream.find(&key).await?;
            let before =
                stored.as_ref().map(|it| document::<Usage>(it, FORMAT)).transpose()?.unwrap_or_default();
            let next = encode(&Usage { format: FORMAT, bytes: change(before.bytes) });
            if self.write_if(&key, next, stored.map_or(0, |it| it.sequence)).await? {
                return Ok(());
            }
            pause_for_race(deadline).await?;
        }
    }

    async fn hold(&self, blob: &str, call: &InvocationId) -> Result<()> {
        self.stream.write(format!("holds.{blob}.{call}"), PublishMessage::build()).await.map(drop)
    }

    async fn blob(&self, name: &str) -> Result<Option<(Blob, u64)>> {
        let stored = self.stream.find(format!("blobs.{name}")).await?;
        stored.map(|message| Ok((document(&message, FORMAT)?, message.sequence))).transpose()
    }

    /// Changes a blob, and returns `false` if it is gone or going.
    async fn update(&self, name: &str, change: impl Fn(&mut Blob)) -> Result<bool> {
        let deadline = Instant::now() + RACE_TIMEOUT;
        while let Some((mut blob, revision)) = self.blob(name).await?.filter(|(blob, _)| !blob.is_removed) {
            change(&mut blob);
            if self.write_if(&format!("blobs.{name}"), encode(&blob), revision).await? {
                return Ok(true);
            }
            pause_for_race(deadline).await?;
        }
        Ok(false)
    }

    /// These small writes must succeed when storage is full, since only they lead to files being removed.
    async fn write_if(&self, key: &str, message: PublishMessage, revision: u64) -> Result<bool> {
        let message = message.expected_last_subject_sequence(revision);
        Ok(self.stream.log.append(Priority::Ending, self.stream.subject(key), message).await?.is_some())
    }

    fn after(&self, time: Duration) -> Timestamp {
        self.clock.now().checked_add(time).unwrap_or(Timestamp::MAX)
    }
}

fn usage_key(caller: &str) -> String {
    format!("usage.{}", Digest::of(caller.as_bytes()))
}

fn charge(file: &StoredFile) -> u64 {
    file.bytes.max(MIN_CHARGE_BYTES)
}

#[cfg(test)]
mod tests;
