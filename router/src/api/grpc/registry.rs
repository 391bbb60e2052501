//! The `Registry` service's methods, which only translate between `skillet.v1` and the router's services.

use std::pin::pin;

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use jiff::Timestamp;
use skillet_proto::{
    pieces,
    v1::{self, registry_server},
};
use skillet_skill::{Code, Problem, Retry};
use tonic::{Request, Response, Status, Streaming};

use super::{
    guard::open,
    stats,
    status::{Reply, from_problem, reply},
};
use crate::api::messages::{releases, times::moment, wire::given};
use crate::{
    Router,
    api::skills::list_skills,
    paging::PageRequest,
    registry::{Files, Import, PackageUpload, PublishOptions, unless_stalled},
};

type Messages<T> = BoxStream<'static, Result<T, Status>>;

#[tonic::async_trait]
impl registry_server::Registry for Router {
    type GetPackageStream = Messages<v1::GetPackageResponse>;
    type ExportStream = Messages<v1::ExportResponse>;

    async fn publish(&self, request: Request<Streaming<v1::PublishRequest>>) -> Reply<v1::PublishResponse> {
        let (caller, messages) = open(request)?;
        let (upload, options) = receive(self, messages).await?;
        reply(self.registry.publish(&caller, upload, options).await.map(releases::published))
    }

    async fn publish_together(
        &self,
        request: Request<Streaming<v1::PublishRequest>>,
    ) -> Reply<v1::PublishTogetherResponse> {
        let (caller, messages) = open(request)?;
        let (upload, options) = receive(self, messages).await?;
        let published =
            self.registry.publish_together(&caller, upload, options).await.map_err(from_problem)?;
        Ok(Response::new(v1::PublishTogetherResponse {
            skills: published.into_iter().map(releases::published).collect(),
        }))
    }

    async fn list_skills(&self, request: Request<v1::ListSkillsRequest>) -> Reply<v1::ListSkillsResponse> {
        let (caller, request) = open(request)?;
        reply(list_skills(self, &caller, request).await)
    }

    async fn release(&self, request: Request<v1::ReleaseRequest>) -> Reply<v1::ReleaseResponse> {
        let (caller, request) = open(request)?;
        reply(self.registry.release(&caller, releases::request(request)).await.map(releases::released))
    }

    async fn history(&self, request: Request<v1::HistoryRequest>) -> Reply<v1::HistoryResponse> {
        let (caller, v1::HistoryRequest { skill, allow_stale, page_size, page_token }) = open(request)?;
        let page = PageRequest { size: page_size, token: page_token };
        let page = self.registry.catalogue.events(&caller.scope, &skill, allow_stale, &page).await;
        reply(page.map(|page| v1::HistoryResponse {
            events: page.events.items.iter().map(releases::event).collect(),
            next_page_token: page.events.next_token,
            stale: page.is_stale,
        }))
    }

    async fn diff(&self, request: Request<v1::DiffRequest>) -> Reply<v1::DiffResponse> {
        let (caller, v1::DiffRequest { skill, from, to }) = open(request)?;
        let diff = self.registry.catalogue.diff(&caller.scope, &skill, given(from), given(to));
        reply(diff.await.map(releases::diff))
    }

    async fn stats(&self, request: Request<v1::StatsRequest>) -> Reply<v1::StatsResponse> {
        let (caller, request) = open(request)?;
        let since = moment("since", request.since).map_err(from_problem)?.unwrap_or(Timestamp::MIN);
        reply(self.reports.stats(&caller.scope, &request.skill, since).await.map(stats::response))
    }

    async fn get_package(&self, request: Request<v1::GetPackageRequest>) -> Reply<Self::GetPackageStream> {
        let (caller, request) = open(request)?;
        let files = self.registry.export_package(&caller.scope, &request.skill).await;
        in_pieces(files, |piece| v1::GetPackageResponse { piece })
    }

    async fn set_golden_set(
        &self,
        request: Request<v1::SetGoldenSetRequest>,
    ) -> Reply<v1::SetGoldenSetResponse> {
        let (caller, v1::SetGoldenSetRequest { lines, reason }) = open(request)?;
        let stored = self.registry.set_golden_set(&caller, &reason, lines).await;
        reply(stored.map(|requests| v1::SetGoldenSetResponse { requests }))
    }

    async fn get_golden_set(&self, _: Request<v1::GetGoldenSetRequest>) -> Reply<v1::GetGoldenSetResponse> {
        let set = self.registry.golden_set().await.map_err(from_problem)?;
        Ok(Response::new(v1::GetGoldenSetResponse { lines: set.lines, requests: set.requests }))
    }

    async fn export(&self, _: Request<v1::ExportRequest>) -> Reply<Self::ExportStream> {
        in_pieces(self.registry.export().await, |piece| v1::ExportResponse { piece })
    }

    async fn import(&self, request: Request<Streaming<v1::ImportRequest>>) -> Reply<v1::ImportResponse> {
        let (caller, messages) = open(request)?;
        let mut import = Import::start(&self.registry, &caller).await;
        let received = stream::try_unfold(messages, async |mut messages| {
            Ok(next_message(&mut messages).await?.map(|message| (message.piece, messages)))
        });
        let too_large = |message: String| {
            from_problem(Problem::new(Code::REQUEST_TOO_LARGE, message, "Send less.", Retry::Never))
        };
        let mut files = pin!(pieces::join(received, too_large));
        while let Some((path, content)) = files.try_next().await? {
            import.add_file(&path, content).await.map_err(from_problem)?;
        }
        let imported = import.finish().await.map_err(from_problem)?;
        Ok(Response::new(v1::ImportResponse {
            skills: imported.skills as u64,
            events: imported.events as u64,
            new_events: imported.new_events as u64,
            new_setting_changes: imported.new_setting_changes as u64,
        }))
    }
}

async fn next_message<T>(upload: &mut Streaming<T>) -> Result<Option<T>, Status> {
    unless_stalled(upload.message()).await.map_err(from_problem)?
}

/// Streams files in pieces, each in the message that `wrap` makes of it.
fn in_pieces<T: 'static>(
    files: Result<Files, Problem>,
    wrap: fn(Option<v1::Piece>) -> T,
) -> Reply<Messages<T>> {
    let split = |(path, content)| stream::iter(pieces::split(path, content).map(Some).map(Ok));
    reply(files.map(|files| files.map_ok(split).map_err(from_problem).try_flatten().map_ok(wrap).boxed()))
}

/// Reads the files and the options of a publish.
async fn receive(
    router: &Router,
    mut messages: Streaming<v1::PublishRequest>,
) -> Result<(PackageUpload<'_>, PublishOptions), Status> {
    let mut upload = router.registry.uploads.start_package().await;
    let mut options = None;
    while let Some(message) = next_message(&mut messages).await? {
        options = options.or(message.options);
        if !(message.path.is_empty() && message.data.is_empty()) {
            upload.append(message.path, &message.data).map_err(from_problem)?;
        }
    }
    Ok((upload, releases::publish_options(options.unwrap_or_default()).map_err(from_problem)?))
}
