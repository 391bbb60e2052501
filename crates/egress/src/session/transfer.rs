//! A request that sends files, or saves its response as one. Neither is held in memory, and neither counts towards the
//! run's limit on bytes.

use std::{
    future::ready,
    io,
    path::{Path, PathBuf},
};

use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::{Request, header::CONTENT_LENGTH};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::{fs::File, io::AsyncWriteExt};
use tokio_util::io::ReaderStream;

use super::{Session, Timeouts};
use crate::{Error, denial::Denial, error::Reply};

const READ_BYTES: usize = 256 << 10;
/// This much of a saved response is also returned, so that a refusal can be quoted.
const START_BYTES: usize = 64 << 10;

/// A stretch of a request's body.
#[derive(Clone)]
pub enum Segment {
    Bytes(Bytes),
    File { path: PathBuf, bytes: u64 },
}

#[derive(Clone, Copy)]
pub struct SaveTo<'a> {
    pub path: &'a Path,
    pub max_bytes: u64,
}

impl Session {
    /// Sends the one request of a step. A write must bring its own idempotency key, since its content is not read.
    pub async fn transfer(&self, request: Request<Vec<Segment>>, save: Option<SaveTo<'_>>) -> Reply {
        let (head, segments) = request.into_parts();
        let mut admitted = self.admit(head, ready(Ok(Bytes::new()))).await?;
        let length: u64 = segments.iter().map(Segment::bytes).sum();
        if length > 0 {
            admitted.request.headers_mut().insert(CONTENT_LENGTH, length.into());
            *admitted.request.body_mut() = Some(match self.mocks {
                // A test case looks at what was sent.
                Some(_) => content(segments).try_collect::<Vec<_>>().await.map_err(on_disk)?.concat().into(),
                None => reqwest::Body::wrap(StreamBody::new(content(segments).map_ok(Frame::data))),
            });
        }
        let read = |body| async move {
            match save {
                Some(save) => save.write(body).await,
                None => self.read_body(body, |_| Error::ResponseIncomplete).await,
            }
        };
        self.exchange(admitted, Timeouts::default(), read).await
    }
}

impl Segment {
    fn bytes(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File { bytes, .. } => *bytes,
        }
    }
}

impl SaveTo<'_> {
    async fn write(self, body: reqwest::Body) -> Result<Bytes, Error> {
        let (mut file, mut body) = (File::create(self.path).await.map_err(on_disk)?, body.into_data_stream());
        let (mut start, mut received) = (BytesMut::new(), 0);
        while let Some(data) = body.try_next().await.map_err(|_| Error::ResponseIncomplete)? {
            received += data.len() as u64;
            if received > self.max_bytes {
                return Err(Error::Denied(Denial::FileLimit(self.max_bytes)));
            }
            start.extend_from_slice(&data[..data.len().min(START_BYTES - start.len())]);
            file.write_all(&data).await.map_err(on_disk)?;
        }
        file.flush().await.map_err(on_disk).map(|()| start.freeze())
    }
}

fn content(segments: Vec<Segment>) -> impl Stream<Item = io::Result<Bytes>> + Send + Sync {
    let open = |segment| match segment {
        Segment::Bytes(bytes) => Ok::<_, io::Error>(stream::iter([Ok(bytes)]).left_stream()),
        Segment::File { path, .. } => {
            Ok(ReaderStream::with_capacity(File::from_std(std::fs::File::open(path)?), READ_BYTES)
                .right_stream())
        }
    };
    stream::iter(segments).map(open).try_flatten()
}

fn on_disk(error: io::Error) -> Error {
    Error::Internal(format!("the worker's disk: {error}"))
}
