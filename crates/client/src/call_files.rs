//! Uploads and downloads the files that calls take and give.

use std::{
    io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use futures::{
    FutureExt, StreamExt, TryStreamExt, stream,
    stream::{BoxStream, Stream},
};
use skillet_proto::v1;
use tokio_util::io::ReaderStream;
use tonic::Status;

use crate::{client::Client, rpc::Rpc};

const PIECE_BYTES: usize = 512 << 10;

/// The request of `Files.Upload`. Each attempt reads the content anew.
#[derive(Clone)]
pub struct FileUpload {
    pub name: String,
    pub media_type: String,
    pub content: FileSource,
}

#[derive(Clone)]
pub enum FileSource {
    Bytes(Bytes),
    /// A regular file.
    Path(PathBuf),
}

impl FileSource {
    /// Returns the size and the content.
    pub async fn open(&self) -> io::Result<(u64, BoxStream<'static, io::Result<Bytes>>)> {
        Ok(match self {
            Self::Bytes(bytes) => {
                let pieces =
                    Vec::from_iter(bytes.chunks(PIECE_BYTES).map(|piece| Ok(bytes.slice_ref(piece))));
                (bytes.len() as u64, stream::iter(pieces).boxed())
            }
            Self::Path(path) => {
                let file = tokio::fs::File::open(path).await?;
                (file.metadata().await?.len(), ReaderStream::with_capacity(file, PIECE_BYTES).boxed())
            }
        })
    }
}

impl FileUpload {
    pub fn of_path(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, media_type: String::new(), content: FileSource::Path(path.into()) }
    }
}

impl Rpc for FileUpload {
    type Response = v1::File;

    async fn send_with(self, client: &Client) -> Result<v1::File, Status> {
        let Self { name, media_type, content } = self;
        let unreadable = |error| Status::invalid_argument(format!("{name} cannot be read: {error}"));
        let (bytes, content) = content.open().await.map_err(unreadable)?;
        let first = v1::UploadRequest { name, media_type, bytes: Some(bytes), ..Default::default() };
        let mut files = client.files();
        let sent = files.upload(messages(client.add_subject(first), content)).boxed();
        Ok(sent.await?.into_inner())
    }
}

/// A read that fails ends the content short of its declared size, which the router refuses.
fn messages(
    first: v1::UploadRequest,
    content: BoxStream<'static, io::Result<Bytes>>,
) -> impl Stream<Item = v1::UploadRequest> + Send + 'static {
    let pieces = content
        .scan((), |(), data| std::future::ready(data.ok()))
        .map(|data| v1::UploadRequest { data, ..Default::default() });
    let last = v1::UploadRequest { last: true, ..Default::default() };
    stream::iter([first]).chain(pieces).chain(stream::iter([last]))
}

impl Rpc for v1::DownloadRequest {
    type Response = (v1::File, BoxStream<'static, Result<Bytes, Status>>);

    async fn send_with(self, client: &Client) -> Result<Self::Response, Status> {
        let mut messages = client.files().download(client.add_subject(self)).await?.into_inner();
        let v1::DownloadResponse { file, data } = messages.message().await?.unwrap_or_default();
        let content = stream::iter([Ok(data)]).chain(messages.map_ok(|message| message.data));
        Ok((file.unwrap_or_default(), content.boxed()))
    }
}
