use std::sync::Arc;

use skillet_proto::v1::{self, discard_dead_letters_request::Which, fleet_server::Fleet};
use skillet_store::{Cause, DeadLetter};
use tonic::Request;

use super::{Answer, status::answer, wire};
use crate::{Router, router::invalid};

const LETTERS_ON_A_PAGE: usize = 100;
/// Keeps a page under the 4 MiB that clients accept.
const MOST_ON_A_PAGE: usize = 400;

pub(super) struct Service(pub Arc<Router>);

#[tonic::async_trait]
impl Fleet for Service {
    async fn list_pools(&self, _: Request<v1::ListPoolsRequest>) -> Answer<v1::ListPoolsResponse> {
        answer(async {
            let pools = self.0.pools().await?.into_iter().map(|pool| v1::Pool {
                name: pool.name.to_string(),
                workers: pool.workers as u32,
                jobs: pool.jobs,
                oldest_job_at: pool.oldest_job_at.map(wire::timestamp),
            });
            Ok(v1::ListPoolsResponse { pools: pools.collect() })
        })
        .await
    }

    async fn list_dead_letters(
        &self,
        request: Request<v1::ListDeadLettersRequest>,
    ) -> Answer<v1::ListDeadLettersResponse> {
        let v1::ListDeadLettersRequest { page_size, page_token } = request.into_inner();
        answer(async {
            let (mut page, mut position) =
                (v1::ListDeadLettersResponse::default(), wire::start(&page_token)?);
            while let Some((at, letter)) = self.0.store.dead_letters.next(position).await? {
                if page.dead_letters.len()
                    == wire::page_size(page_size, LETTERS_ON_A_PAGE).min(MOST_ON_A_PAGE)
                {
                    page.next_page_token = position.to_string();
                    break;
                }
                position = at;
                let letter =
                    letter.inspect_err(|error| tracing::error!("a dead letter cannot be listed: {error}"));
                page.dead_letters.extend(letter.map(dead_letter));
            }
            Ok(page)
        })
        .await
    }

    async fn discard_dead_letters(
        &self,
        request: Request<v1::DiscardDeadLettersRequest>,
    ) -> Answer<v1::DiscardDeadLettersResponse> {
        answer(async {
            let id = match &request.get_ref().which {
                Some(Which::DeadLetterId(id)) => Some(id.trim()),
                Some(Which::All(true)) => None,
                _ => return Err(invalid("No dead letter is named.", "Set `dead_letter_id` or `all`.")),
            };
            Ok(v1::DiscardDeadLettersResponse { discarded: self.0.store.dead_letters.discard(id).await? })
        })
        .await
    }
}

fn dead_letter(letter: DeadLetter) -> v1::DeadLetter {
    v1::DeadLetter {
        dead_letter_id: letter.id,
        at: Some(wire::timestamp(letter.at)),
        pool: letter.pool.to_string(),
        cause: match letter.cause {
            Cause::Corrupt => "corrupt",
            Cause::KillsWorkers => "kills_workers",
        }
        .into(),
        detail: letter.detail,
        invocation_id: letter.invocation.map(|id| id.to_string()).unwrap_or_default(),
        payload: letter.payload,
    }
}
