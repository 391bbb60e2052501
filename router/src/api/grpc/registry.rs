use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use jiff::Timestamp;
use skillet_isolate::skills as isolated;
use skillet_proto::{
    pieces,
    v1::{self, registry_server::Registry},
};
use skillet_skill::{Code, FileRef, Problem, Retry, cases::CASES_FILE, limits, text::size};
use skillet_store::{Asker, Error};
use tokio::{sync::Semaphore, time::timeout};
use tonic::{Request, Response, Status, Streaming};

use super::{
    Answer,
    guard::open,
    releases, stats,
    status::{answer, from_problem},
    wire::{self, given},
};
use crate::{Router, Submission, access::SkillScope, registry::export, registry::release::Released};

/// Each is held in memory while it is checked.
const UPLOADS_AT_ONCE: usize = 4;
/// A worker can take minutes over one of these, and the others must not wait for that.
const LARGE_PACKAGES_AT_ONCE: usize = 4;
const SMALL_PACKAGES_AT_ONCE: usize = 32;
const SMALL_PACKAGE_BYTES: usize = 4 << 20;
const PIECE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a request that can do with the history as last seen waits for NATS.
const STALE_AFTER: Duration = Duration::from_secs(2);
const MOST_FILES: usize = 256;
const SKILLS_ON_A_PAGE: usize = 200;
const EVENTS_ON_A_PAGE: usize = 50;
/// Keeps a page under the 4 MiB that clients accept.
const PAGE_TEXT_BYTES: usize = 2 << 20;

pub(super) struct Service {
    router: Arc<Router>,
    uploads: Semaphore,
    large_packages: Semaphore,
    small_packages: Semaphore,
}

impl Service {
    pub fn new(router: Arc<Router>) -> Self {
        let [uploads, large_packages, small_packages] =
            [UPLOADS_AT_ONCE, LARGE_PACKAGES_AT_ONCE, SMALL_PACKAGES_AT_ONCE].map(Semaphore::new);
        Self { router, uploads, large_packages, small_packages }
    }

    /// Reads one blob at a time.
    fn blobs(&self, files: Vec<(String, FileRef)>) -> BoxStream<'static, Result<v1::Piece, Status>> {
        let blobs = self.router.store.blobs.clone();
        let read = move |(path, file)| {
            let blobs = blobs.clone();
            async move { blobs.get(file).await.map(|content| stream::iter(pieces::split(path, content).map(Ok))) }
        };
        stream::iter(files).then(read).map_err(|error| from_problem(error.into())).try_flatten().boxed()
    }
}

#[tonic::async_trait]
impl Registry for Service {
    type GetPackageStream = BoxStream<'static, Result<v1::GetPackageResponse, Status>>;
    type ExportStream = BoxStream<'static, Result<v1::ExportResponse, Status>>;

    async fn publish(&self, request: Request<Streaming<v1::PublishRequest>>) -> Answer<v1::PublishResponse> {
        let ((caller, upload), uploading) = (open(request)?, self.uploads.acquire().await);
        let (mut files, options) = receive(upload).await?;
        let is_small = files.values().map(Bytes::len).sum::<usize>() <= SMALL_PACKAGE_BYTES;
        answer(async {
            let busy = |_| {
                Problem::new(
                    Code::UNAVAILABLE,
                    "Too many packages are at the gates.",
                    "Publish again shortly.",
                    Retry::SameId,
                )
            };
            let _turn = if is_small { &self.small_packages } else { &self.large_packages }
                .try_acquire()
                .map_err(busy)?;
            drop(uploading);
            let (terms, commit) = releases::terms(caller, options)?;
            let cases = files.remove(CASES_FILE);
            let package = isolated::check_package(&terms.by.name, files, cases.as_ref()).await?;
            let published = self.router.publish(Submission { package, cases, commit }, &terms).await?;
            let history = self.router.catalogue.registry.history(&published.pin.name);
            Ok(v1::PublishResponse {
                name: published.pin.name.to_string(),
                version: Some(wire::version(&history, &published.pin)),
                created: published.created,
                displaced_canary: wire::displaced(&history, published.created),
                problem: published.refusal.map(wire::problem),
                gates: published
                    .checks
                    .into_iter()
                    .map(|check| releases::gate(check, &terms.waiver))
                    .collect(),
            })
        })
        .await
    }

    async fn list_skills(&self, request: Request<v1::ListSkillsRequest>) -> Answer<v1::ListSkillsResponse> {
        let (caller, v1::ListSkillsRequest { domain, page_size, page_token: mut after }) = open(request)?;
        let (catalogue, page_size) = (&self.router.catalogue, wire::page_size(page_size, SKILLS_ON_A_PAGE));
        let (mut skills, mut text_bytes) = (Vec::new(), 0);
        while let Some((name, history)) = catalogue.after(&after, &caller.reach) {
            if skills.len() == page_size || text_bytes > PAGE_TEXT_BYTES {
                return Ok(Response::new(v1::ListSkillsResponse { skills, next_page_token: after }));
            }
            after = name.to_string();
            let Some(live) = history.live() else { continue };
            match catalogue.manifest(live).await {
                Ok(manifest) if domain.is_empty() || manifest.domain == domain => {
                    let skill = v1::Skill {
                        has_instructions: live.pin.package.has_instructions(),
                        effects: live.pin.effects.as_str().into(),
                        confirm: live.pin.confirm.as_str().into(),
                        disabled: history.is_disabled(&manifest.version),
                        canary_version: history
                            .canary
                            .as_ref()
                            .map(|canary| canary.version.to_string())
                            .unwrap_or_default(),
                        ..wire::skill_outline(&manifest)
                    };
                    text_bytes +=
                        skill.description.len() + skill.negative_description.len() + skill.author.len();
                    skills.push(skill);
                }
                Err(outage @ Error::Unavailable(_)) => return Err(from_problem(outage.into())),
                // An unreadable one was logged when it could not be offered, and must not hide the rest.
                Ok(_) | Err(_) => {}
            }
        }
        Ok(Response::new(v1::ListSkillsResponse { skills, next_page_token: String::new() }))
    }

    async fn release(&self, request: Request<v1::ReleaseRequest>) -> Answer<v1::ReleaseResponse> {
        let (catalogue, (caller, request)) = (&self.router.catalogue, open(request)?);
        answer(async {
            let target = catalogue.known(&request.skill, &caller.reach).await?;
            let order = releases::order(caller, target, request)?;
            let released = self.router.release(&order).await?;
            let history = catalogue.registry.history(&order.target.name);
            let is_stored = matches!(released, Released::Changed(_)) && !order.dry_run;
            let (event, advice) = match released {
                Released::Changed(event) | Released::Replayed(event) => (Some(event), None),
                Released::Unchanged(advice) => (None, advice),
            };
            Ok(v1::ReleaseResponse {
                name: order.target.name.to_string(),
                event: event.map(|event| releases::event(&event, &order.by.reach)),
                versions: wire::versions(&history),
                displaced_canary: wire::displaced(&history, is_stored),
                advice: advice.unwrap_or_default(),
            })
        })
        .await
    }

    async fn history(&self, request: Request<v1::HistoryRequest>) -> Answer<v1::HistoryResponse> {
        let (catalogue, (caller, request)) = (&self.router.catalogue, open(request)?);
        answer(async {
            let stale = match request.allow_stale {
                true => !matches!(timeout(STALE_AFTER, catalogue.catch_up()).await, Ok(Ok(()))),
                false => catalogue.catch_up().await.map(|()| false)?,
            };
            let only = catalogue.known_if_given(&request.skill, &caller.reach).await?;
            let histories: Vec<_> = match &only {
                Some(skill) => vec![catalogue.registry.history(&skill.name)],
                None => {
                    let golden =
                        matches!(caller.reach, SkillScope::All).then(|| catalogue.registry.history(None));
                    let skills = &catalogue.registry.read().skills;
                    let allowed = skills.iter().filter(|(name, _)| catalogue.allows(&caller.reach, name));
                    allowed.map(|(_, history)| history.clone()).chain(golden).collect()
                }
            };
            let (before, version) = (
                wire::position(&request.page_token)?,
                only.and_then(|skill| Some(skill.version?.to_string())),
            );
            let mut all: Vec<_> =
                histories.iter().flat_map(|history| &history.events).filter(|(at, _)| *at < before).collect();
            all.sort_unstable_by_key(|(at, _)| std::cmp::Reverse(*at));
            let (mut page, mut bytes) = (v1::HistoryResponse { stale, ..Default::default() }, 0);
            for (position, event) in
                all.into_iter().map(|(at, event)| (at, releases::event(event, &caller.reach)))
            {
                if version.as_ref().is_some_and(|version| *version != event.version) {
                    continue;
                }
                if page.events.len() == wire::page_size(request.page_size, EVENTS_ON_A_PAGE)
                    || bytes > PAGE_TEXT_BYTES
                {
                    page.next_page_token = (position + 1).to_string();
                    break;
                }
                bytes += prost::Message::encoded_len(&event);
                page.events.push(event);
            }
            Ok(page)
        })
        .await
    }

    async fn diff(&self, request: Request<v1::DiffRequest>) -> Answer<v1::DiffResponse> {
        let (caller, v1::DiffRequest { skill, from, to }) = open(request)?;
        answer(async {
            self.router.catalogue.catch_up().await?;
            let skill = self.router.catalogue.known(&skill, &caller.reach).await?;
            let to = given(to).or(skill.version.map(|version| version.to_string()));
            self.router.diff(&skill.name, given(from).as_deref(), to.as_deref()).await.map(releases::diff)
        })
        .await
    }

    async fn stats(&self, request: Request<v1::StatsRequest>) -> Answer<v1::StatsResponse> {
        let (catalogue, (caller, request)) = (&self.router.catalogue, open(request)?);
        answer(async {
            let only = catalogue.known_if_given(&request.skill, &caller.reach).await?.map(|skill| skill.name);
            let counted = self
                .router
                .stats(&caller.reach, only.as_ref(), wire::moment("since", request.since, Timestamp::MIN)?)
                .await?;
            Ok(stats::response(counted, &catalogue.registry))
        })
        .await
    }

    async fn get_package(&self, request: Request<v1::GetPackageRequest>) -> Answer<Self::GetPackageStream> {
        let (caller, request) = open(request)?;
        answer(async {
            self.router.catalogue.catch_up().await?;
            let stored =
                self.router.catalogue.resolve(&request.skill, &Asker::default(), &caller.reach).await?;
            let pieces = self.blobs(stored.pin.package.files.clone().into_iter().collect());
            Ok(pieces.map_ok(|piece| v1::GetPackageResponse { piece: Some(piece) }).boxed())
        })
        .await
    }

    async fn set_golden_set(
        &self,
        request: Request<v1::SetGoldenSetRequest>,
    ) -> Answer<v1::SetGoldenSetResponse> {
        let (caller, v1::SetGoldenSetRequest { lines, reason }) = open(request)?;
        answer(async {
            Ok(v1::SetGoldenSetResponse {
                requests: self.router.set_golden(&caller.name, releases::reason(reason)?, lines).await?,
            })
        })
        .await
    }

    async fn get_golden_set(&self, _: Request<v1::GetGoldenSetRequest>) -> Answer<v1::GetGoldenSetResponse> {
        answer(async {
            self.router.catalogue.catch_up().await?;
            self.router.golden().await.map(|(lines, requests)| v1::GetGoldenSetResponse { lines, requests })
        })
        .await
    }

    async fn export(&self, _: Request<v1::ExportRequest>) -> Answer<Self::ExportStream> {
        answer(async {
            let (index, files) = self.router.export().await?;
            let blobs = self.blobs(files.into_iter().map(|file| (export::path(file), file)).collect());
            let pieces = stream::iter(pieces::split(export::INDEX.into(), index).map(Ok)).chain(blobs);
            Ok(pieces.map_ok(|piece| v1::ExportResponse { piece: Some(piece) }).boxed())
        })
        .await
    }

    async fn import(&self, request: Request<Streaming<v1::ImportRequest>>) -> Answer<v1::ImportResponse> {
        let (caller, upload) = open(request)?;
        let _turn = self.uploads.acquire().await;
        let received = stream::try_unfold(upload, async |mut messages| {
            Ok(next(&mut messages).await?.map(|message| (message.piece, messages)))
        });
        let too_large = |message: String| {
            from_problem(Problem::new(Code::REQUEST_TOO_LARGE, message, "Send less.", Retry::Never))
        };
        let mut files = pin!(pieces::join(received, too_large));
        let index = files.try_next().await?.filter(|(path, _)| path == export::INDEX);
        let (_, index) = index.ok_or_else(|| {
            from_problem(export::damaged(format!("it does not start with {}", export::INDEX)))
        })?;
        let mut import = self.router.start_import(&caller, &index).await.map_err(from_problem)?;
        while let Some((path, content)) = files.try_next().await? {
            self.router.import_file(&mut import, &path, &content).await.map_err(from_problem)?;
        }
        let done = self.router.finish_import(import).await.map_err(from_problem)?;
        Ok(Response::new(v1::ImportResponse {
            skills: done.skills as u64,
            events: done.events as u64,
            new_events: done.new_events as u64,
        }))
    }
}

async fn next<T>(upload: &mut Streaming<T>) -> Result<Option<T>, Status> {
    let stalled = |_| {
        from_problem(Problem::new(Code::UNAVAILABLE, "The upload stalled.", "Send it again.", Retry::SameId))
    };
    timeout(PIECE_TIMEOUT, upload.message()).await.map_err(stalled)?
}

async fn receive(
    mut pieces: Streaming<v1::PublishRequest>,
) -> Result<(BTreeMap<String, Bytes>, v1::PublishOptions), Status> {
    let limit = limits::COMPONENT_BYTES + 2 * limits::MANIFEST_BYTES;
    let (mut files, mut received, mut options) = (BTreeMap::<String, BytesMut>::new(), 0, None);
    while let Some(piece) = next(&mut pieces).await? {
        options = options.or(piece.options);
        if piece.path.is_empty() && piece.data.is_empty() {
            continue;
        }
        received += piece.data.len() + if files.contains_key(&piece.path) { 0 } else { piece.path.len() };
        files.entry(piece.path).or_default().extend_from_slice(&piece.data);
        if received > limit || files.len() > MOST_FILES {
            let message =
                format!("The package is over the limit of {} or of {MOST_FILES} files.", size(limit as u64));
            return Err(from_problem(Problem::new(
                Code::REQUEST_TOO_LARGE,
                message,
                "Make it smaller.",
                Retry::Never,
            )));
        }
    }
    Ok((
        files.into_iter().map(|(path, content)| (path, content.freeze())).collect(),
        options.unwrap_or_default(),
    ))
}
