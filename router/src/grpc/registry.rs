use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use skillet_proto::v1::{self, registry_server::Registry};
use skillet_skill::{Code, Package, Problem, Retry, limits, text::size};
use skillet_store::Error;
use tokio::{sync::Semaphore, time::timeout};
use tonic::{Request, Response, Status, Streaming};

use super::{status::from_problem, wire};
use crate::{ANONYMOUS, Republish, Router, router::interrupted};

/// Each is held in memory while it is checked.
const UPLOADS_AT_ONCE: usize = 4;
const PIECE_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_FILES: usize = 256;
const DEFAULT_PAGE_SIZE: u32 = 200;
const MOST_PAGE_SIZE: u32 = 1000;
/// Keeps a page under the 4 MiB that clients accept.
const PAGE_TEXT_BYTES: usize = 2 << 20;

pub(super) struct Service {
    router: Arc<Router>,
    uploads: Semaphore,
}

impl Service {
    pub fn new(router: Arc<Router>) -> Self {
        Self { router, uploads: Semaphore::new(UPLOADS_AT_ONCE) }
    }
}

#[tonic::async_trait]
impl Registry for Service {
    async fn publish(
        &self,
        request: Request<Streaming<v1::PublishRequest>>,
    ) -> Result<Response<v1::PublishResponse>, Status> {
        let _turn = self.uploads.acquire().await;
        let files = receive(request.into_inner()).await?;
        let publish = async {
            let checked =
                tokio::task::spawn_blocking(|| Package::from_files(files)).await.map_err(interrupted)?;
            self.router
                .publish(ANONYMOUS, checked.map_err(|faults| faults.to_problem())?, Republish::Refuse)
                .await
        };
        let published = publish.await.map_err(from_problem)?;
        Ok(Response::new(v1::PublishResponse {
            name: published.pin.name.to_string(),
            version: Some(wire::version(&published.pin, published.at, published.live)),
            created: published.created,
        }))
    }

    async fn list_skills(
        &self,
        request: Request<v1::ListSkillsRequest>,
    ) -> Result<Response<v1::ListSkillsResponse>, Status> {
        let v1::ListSkillsRequest { domain, page_size, page_token: mut after } = request.into_inner();
        let page_size = if page_size == 0 { DEFAULT_PAGE_SIZE } else { page_size.min(MOST_PAGE_SIZE) };
        let catalogue = &self.router.catalogue;
        let (mut skills, mut text_bytes) = (Vec::new(), 0);
        while let Some(stored) = catalogue.live_after(&after) {
            if skills.len() == page_size as usize || text_bytes > PAGE_TEXT_BYTES {
                return Ok(Response::new(v1::ListSkillsResponse { skills, next_page_token: after }));
            }
            after = stored.pin.name.to_string();
            match catalogue.manifest(&stored).await {
                Ok(manifest) if domain.is_empty() || manifest.domain == domain => {
                    let skill = wire::skill_outline(&manifest);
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
}

async fn receive(mut pieces: Streaming<v1::PublishRequest>) -> Result<BTreeMap<String, Bytes>, Status> {
    let limit = limits::COMPONENT_BYTES + limits::MANIFEST_BYTES;
    let stalled = |_| {
        from_problem(Problem::new(Code::UNAVAILABLE, "The upload stalled.", "Publish again.", Retry::SameId))
    };
    let (mut files, mut received) = (BTreeMap::<String, BytesMut>::new(), 0);
    while let Some(piece) = timeout(PIECE_TIMEOUT, pieces.message()).await.map_err(stalled)?? {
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
    Ok(files.into_iter().map(|(path, content)| (path, content.freeze())).collect())
}
