//! The `Registry` service's methods, which only translate between `skillet.v1` and the router's services.

use std::{pin::pin, sync::Arc};

use bytes::Bytes;
use futures::{
    Stream, StreamExt, TryStreamExt,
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
    releases, stats,
    status::{Reply, answer, from_problem},
    wire::{self, given},
};
use crate::{
    Router,
    paging::PageRequest,
    registry::{HistoryQuery, Import, ListedSkill, unless_stalled},
};

pub(super) struct Service(pub Arc<Router>);

#[tonic::async_trait]
impl registry_server::Registry for Service {
    type GetPackageStream = BoxStream<'static, Result<v1::GetPackageResponse, Status>>;
    type ExportStream = BoxStream<'static, Result<v1::ExportResponse, Status>>;

    async fn publish(&self, request: Request<Streaming<v1::PublishRequest>>) -> Reply<v1::PublishResponse> {
        let (caller, mut messages) = open(request)?;
        let mut upload = self.0.registry.start_upload().await;
        let mut options = None;
        while let Some(message) = next_message(&mut messages).await? {
            options = options.or(message.options);
            if !(message.path.is_empty() && message.data.is_empty()) {
                upload.append(message.path, &message.data).map_err(from_problem)?;
            }
        }
        let options = releases::publish_options(options.unwrap_or_default()).map_err(from_problem)?;
        answer(async { self.0.registry.publish(&caller, upload, options).await.map(releases::published) })
            .await
    }

    async fn list_skills(&self, request: Request<v1::ListSkillsRequest>) -> Reply<v1::ListSkillsResponse> {
        let (caller, v1::ListSkillsRequest { domain, page_size, page_token }) = open(request)?;
        let page = PageRequest { size: page_size, token: page_token };
        let page =
            self.0.registry.catalogue.list(&caller.scope, &domain, &page).await.map_err(from_problem)?;
        let skills = page.items.iter().map(listed_skill).collect();
        Ok(Response::new(v1::ListSkillsResponse { skills, next_page_token: page.next_token }))
    }

    async fn release(&self, request: Request<v1::ReleaseRequest>) -> Reply<v1::ReleaseResponse> {
        let (caller, request) = open(request)?;
        answer(async {
            let target = self.0.registry.catalogue.canonical(&request.skill, &caller.scope).await?;
            let (command, options) = releases::command(target, request)?;
            let released = self.0.registry.release(&caller, &command, &options).await?;
            Ok(v1::ReleaseResponse {
                name: command.target.name.to_string(),
                event: released.event.as_ref().map(releases::event),
                versions: releases::versions(&released.history),
                displaced_canary: releases::displaced_canary(&released.history, released.is_stored),
                advice: released.advice.unwrap_or_default(),
            })
        })
        .await
    }

    async fn history(&self, request: Request<v1::HistoryRequest>) -> Reply<v1::HistoryResponse> {
        let (caller, v1::HistoryRequest { skill, allow_stale, page_size, page_token }) = open(request)?;
        let query =
            HistoryQuery { skill, allow_stale, page: PageRequest { size: page_size, token: page_token } };
        let page = self.0.registry.catalogue.events(&caller.scope, &query).await.map_err(from_problem)?;
        Ok(Response::new(v1::HistoryResponse {
            events: page.events.items.iter().map(releases::event).collect(),
            next_page_token: page.events.next_token,
            stale: page.is_stale,
        }))
    }

    async fn diff(&self, request: Request<v1::DiffRequest>) -> Reply<v1::DiffResponse> {
        let (caller, v1::DiffRequest { skill, from, to }) = open(request)?;
        let diff = self.0.registry.catalogue.diff(&caller.scope, &skill, given(from), given(to));
        answer(async { diff.await.map(releases::diff) }).await
    }

    async fn stats(&self, request: Request<v1::StatsRequest>) -> Reply<v1::StatsResponse> {
        let (caller, request) = open(request)?;
        answer(async {
            let since = wire::moment("since", request.since, Timestamp::MIN)?;
            self.0.reports.stats(&caller.scope, &request.skill, since).await.map(stats::response)
        })
        .await
    }

    async fn get_package(&self, request: Request<v1::GetPackageRequest>) -> Reply<Self::GetPackageStream> {
        let (caller, request) = open(request)?;
        let files =
            self.0.registry.export_package(&caller.scope, &request.skill).await.map_err(from_problem)?;
        Ok(Response::new(
            in_pieces(files).map_ok(|piece| v1::GetPackageResponse { piece: Some(piece) }).boxed(),
        ))
    }

    async fn set_golden_set(
        &self,
        request: Request<v1::SetGoldenSetRequest>,
    ) -> Reply<v1::SetGoldenSetResponse> {
        let (caller, v1::SetGoldenSetRequest { lines, reason }) = open(request)?;
        let stored = self.0.registry.set_golden_set(&caller, &reason, lines);
        answer(async { Ok(v1::SetGoldenSetResponse { requests: stored.await? }) }).await
    }

    async fn get_golden_set(&self, _: Request<v1::GetGoldenSetRequest>) -> Reply<v1::GetGoldenSetResponse> {
        let set = self.0.registry.golden_set().await.map_err(from_problem)?;
        Ok(Response::new(v1::GetGoldenSetResponse { lines: set.lines, requests: set.requests }))
    }

    async fn export(&self, _: Request<v1::ExportRequest>) -> Reply<Self::ExportStream> {
        let files = self.0.registry.export().await.map_err(from_problem)?;
        Ok(Response::new(in_pieces(files).map_ok(|piece| v1::ExportResponse { piece: Some(piece) }).boxed()))
    }

    async fn import(&self, request: Request<Streaming<v1::ImportRequest>>) -> Reply<v1::ImportResponse> {
        let (caller, messages) = open(request)?;
        let mut import = Import::start(&self.0.registry, &caller).await;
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
        }))
    }
}

async fn next_message<T>(upload: &mut Streaming<T>) -> Result<Option<T>, Status> {
    unless_stalled(upload.message()).await.map_err(from_problem)?
}

fn in_pieces(
    files: impl Stream<Item = Result<(String, Bytes), Problem>>,
) -> impl Stream<Item = Result<v1::Piece, Status>> {
    let split = |(path, content)| stream::iter(pieces::split(path, content).map(Ok));
    files.map_ok(split).map_err(from_problem).try_flatten()
}

fn listed_skill(ListedSkill { manifest, history }: &ListedSkill) -> v1::Skill {
    v1::Skill {
        has_instructions: history.live().is_some_and(|live| live.pin.package.has_instructions()),
        disabled: history.is_disabled(&manifest.version),
        canary_version: history.canary.as_ref().map(|canary| canary.version.to_string()).unwrap_or_default(),
        ..wire::skill_summary(manifest)
    }
}
