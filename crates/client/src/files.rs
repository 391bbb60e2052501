//! Uploads and downloads of packages and exports, which stream files in pieces.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use skillet_proto::{pieces, v1};
use tonic::Status;

use crate::{client::Client, rpc::Rpc};

/// The request of `Registry.Publish`: the files of one package, and what to do with them.
#[derive(Clone)]
pub struct PackageUpload(Vec<v1::PublishRequest>);

impl PackageUpload {
    pub fn new(files: impl IntoIterator<Item = (String, Bytes)>, options: v1::PublishOptions) -> Self {
        let mut options = Some(options);
        let pieces = files.into_iter().flat_map(|(path, content)| pieces::split(path, content));
        let message = |v1::Piece { path, data }| v1::PublishRequest { path, data, options: options.take() };
        Self(pieces.map(message).collect())
    }
}

impl Rpc for PackageUpload {
    type Response = v1::PublishResponse;

    async fn send_with(self, client: &Client) -> Result<Self::Response, Status> {
        Ok(client.registry().publish(stream::iter(self.0)).await?.into_inner())
    }
}

/// The request of `Registry.PublishTogether`, in which each package's files are in a folder of their own.
#[derive(Clone)]
pub struct JointUpload(pub PackageUpload);

impl Rpc for JointUpload {
    type Response = v1::PublishTogetherResponse;

    async fn send_with(self, client: &Client) -> Result<Self::Response, Status> {
        Ok(client.registry().publish_together(stream::iter(self.0.0)).await?.into_inner())
    }
}

impl Rpc for v1::GetPackageRequest {
    /// The package's files, by path.
    type Response = BTreeMap<String, Bytes>;

    async fn send_with(self, client: &Client) -> Result<Self::Response, Status> {
        let messages = client.registry().get_package(self).await?.into_inner();
        let files = pieces::join(messages.map_ok(|message| message.piece), Status::out_of_range);
        files.boxed().try_collect().await
    }
}

impl Rpc for v1::ExportRequest {
    /// Each file with its path. A failure in the middle of the stream is not retried.
    type Response = BoxStream<'static, Result<(String, Bytes), Status>>;

    async fn send_with(self, client: &Client) -> Result<Self::Response, Status> {
        let messages = client.registry().export(self).await?.into_inner();
        Ok(pieces::join(messages.map_ok(|message| message.piece), Status::out_of_range).boxed())
    }
}
