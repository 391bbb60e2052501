//! Stores a stream as a file.

use std::{convert::Infallible, pin::pin, time::Duration};

use async_nats::jetstream::message::PublishMessage;
use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use skillet_engine::InvocationId;
use skillet_skill::{FileLabel, Hasher, Problem, StoredFile};
use tokio::{task::spawn_blocking, time::sleep};

use super::{Blob, CHUNK_BYTES, CHUNKS_IN_FLIGHT, FORMAT, Files, Owner, charge};
use crate::{Error, layout::Priority, stream::encode};

/// An unfinished blob expires after this long, unless its writer is alive to renew it.
pub(super) const UPLOAD_LEASE: Duration = Duration::from_secs(30);

pub struct NewFile<'a> {
    pub owner: Owner<'a>,
    pub label: FileLabel,
    pub keep: Keep<'a>,
}

#[derive(Clone, Copy)]
pub enum Keep<'a> {
    /// An upload, which no call uses yet.
    For(Duration),
    /// A file that this call has made.
    With(&'a InvocationId),
}

/// Makes a blob expire at once if its upload fails or is dropped.
struct Unfinished(Option<(Files, String)>);

impl Files {
    /// Stores all of `content`, or nothing if it ends in an error.
    pub async fn put(
        &self,
        NewFile { owner, label, keep }: NewFile<'_>,
        content: impl Stream<Item = Result<Bytes, Problem>>,
    ) -> Result<StoredFile, Problem> {
        let name = uuid::Uuid::new_v4().simple().to_string();
        let (priority, lifetime) = match keep {
            Keep::For(lifetime) => (Priority::New, lifetime),
            Keep::With(_) => (Priority::Progress, Duration::ZERO),
        };
        let blob = Blob {
            format: FORMAT,
            caller: owner.caller.into(),
            owner: owner.key(),
            file: None,
            expires_at: self.after(UPLOAD_LEASE),
            is_removed: false,
        };
        self.stream.log.append(priority, self.stream.subject(format!("blobs.{name}")), encode(&blob)).await?;
        let mut unfinished = Unfinished(Some((self.clone(), name.clone())));
        let (hasher, bytes) = tokio::select! {
            written = self.write_chunks(&name, priority, content) => written?,
            never = self.renew(&name) => match never {},
        };

        let file = label.of_content(hasher.finish(), bytes);
        if let Keep::With(call) = keep {
            self.hold(&name, call).await?;
        }
        let complete =
            |blob: &mut Blob| (blob.file, blob.expires_at) = (Some(file.clone()), self.after(lifetime));
        if !self.update(&name, complete).await? {
            return Err(Error::unavailable("the upload stalled, and was removed").into());
        }
        self.count(owner.caller, |used| used + charge(&file)).await?;
        self.stream.write(format!("ids.{}.{}.{name}", file.id, blob.owner), PublishMessage::build()).await?;
        unfinished.0 = None;
        Ok(file)
    }

    async fn write_chunks(
        &self,
        name: &str,
        priority: Priority,
        content: impl Stream<Item = Result<Bytes, Problem>>,
    ) -> Result<(Hasher, u64), Problem> {
        let writes = chunks(content).enumerate().map(|(index, chunk)| async move {
            let (chunk, subject) = (chunk?, self.stream.subject(format!("chunks.{name}.{index}")));
            self.stream.log.append(priority, subject, PublishMessage::build().payload(chunk.clone())).await?;
            Ok::<_, Problem>(chunk)
        });
        let mut written = pin!(writes.buffered(CHUNKS_IN_FLIGHT));
        let (mut hasher, mut bytes) = (Hasher::default(), 0);
        while let Some(chunk) = written.try_next().await? {
            bytes += chunk.len() as u64;
            hasher = spawn_blocking(move || hasher.with(&chunk)).await.map_err(Error::unavailable)?;
        }
        Ok((hasher, bytes))
    }

    async fn renew(&self, name: &str) -> Infallible {
        loop {
            sleep(UPLOAD_LEASE / 3).await;
            // If this keeps failing, the blob is removed, and the upload's last write finds that out.
            let _ = self.update(name, |blob| blob.expires_at = self.after(UPLOAD_LEASE)).await;
        }
    }
}

/// Cuts and joins the pieces of a stream, so that all but the last have the size of a chunk.
fn chunks(content: impl Stream<Item = Result<Bytes, Problem>>) -> impl Stream<Item = Result<Bytes, Problem>> {
    stream::try_unfold((Box::pin(content.fuse()), Bytes::new()), |(mut content, mut rest)| async move {
        let mut chunk = BytesMut::new();
        while chunk.len() < CHUNK_BYTES {
            if rest.is_empty() {
                let Some(piece) = content.try_next().await? else { break };
                rest = piece;
            }
            chunk.reserve(CHUNK_BYTES - chunk.len());
            chunk.extend_from_slice(&rest.split_to(rest.len().min(CHUNK_BYTES - chunk.len())));
        }
        Ok((!chunk.is_empty()).then(|| (chunk.freeze(), (content, rest))))
    })
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let (Some((files, name)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime
                .spawn(async move { files.update(&name, |blob| blob.expires_at = files.clock.now()).await });
        }
    }
}
