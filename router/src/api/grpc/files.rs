//! The `Files` service.

use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use skillet_proto::v1::{self, files_server::Files};
use tonic::{Request, Response, Status, Streaming};

use super::{
    guard::{open, open_for_subject},
    status::{Reply, from_problem, reply},
};
use crate::{Router, api::messages::wire, calls::Upload, problems::invalid};

#[tonic::async_trait]
impl Files for Router {
    type DownloadStream = BoxStream<'static, Result<v1::DownloadResponse, Status>>;

    async fn upload(&self, request: Request<Streaming<v1::UploadRequest>>) -> Reply<v1::File> {
        let (caller, mut messages) = open(request)?;
        let v1::UploadRequest { data, last, name, media_type, bytes, subject } =
            messages.message().await?.unwrap_or_default();
        let caller = caller.acting_for(subject).map_err(from_problem)?;
        // To a server, a stream that its client has cancelled can look as if it had ended.
        let rest = stream::try_unfold((messages, last), |(mut messages, has_ended)| async move {
            if has_ended {
                return Ok(None);
            }
            let cut_short =
                || invalid("The upload broke off.", "Send it again, with `last` set in its last message.");
            let next = messages.message().await.ok().flatten().ok_or_else(cut_short)?;
            Ok(Some((next.data, (messages, next.last))))
        });
        let content = stream::iter([Ok(data)]).chain(rest).boxed();
        let upload = Upload { name: &name, media_type: &media_type, bytes };
        reply(self.calls.upload(&caller, upload, content).await.map(wire::file))
    }

    async fn download(&self, request: Request<v1::DownloadRequest>) -> Reply<Self::DownloadStream> {
        let (caller, v1::DownloadRequest { id, offset, .. }) = open_for_subject(request)?;
        let (file, content) = self.calls.download(&caller, &id, offset).await.map_err(from_problem)?;
        let first = v1::DownloadResponse { file: Some(wire::file(file)), ..Default::default() };
        let rest = content.map_ok(|data| v1::DownloadResponse { file: None, data }).map_err(from_problem);
        Ok(Response::new(stream::iter([Ok(first)]).chain(rest).boxed()))
    }
}
