//! The `Fleet` service's methods, which only translate between `skillet.v1` and the reports.

use std::sync::Arc;

use skillet_proto::v1::{self, discard_dead_letters_request::Which, fleet_server::Fleet};
use skillet_store::{Cause, DeadLetter};
use tonic::Request;

use super::{
    status::{Reply, answer},
    wire,
};
use crate::{Router, paging::PageRequest, problems::invalid};

pub(super) struct Service(pub Arc<Router>);

#[tonic::async_trait]
impl Fleet for Service {
    async fn list_pools(&self, _: Request<v1::ListPoolsRequest>) -> Reply<v1::ListPoolsResponse> {
        answer(async {
            let pools = self.0.reports.pools().await?.into_iter().map(|pool| v1::Pool {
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
    ) -> Reply<v1::ListDeadLettersResponse> {
        let v1::ListDeadLettersRequest { page_size, page_token } = request.into_inner();
        answer(async {
            let page =
                self.0.reports.dead_letters(&PageRequest { size: page_size, token: page_token }).await?;
            let dead_letters = page.items.into_iter().map(dead_letter).collect();
            Ok(v1::ListDeadLettersResponse { dead_letters, next_page_token: page.next_token })
        })
        .await
    }

    async fn discard_dead_letters(
        &self,
        request: Request<v1::DiscardDeadLettersRequest>,
    ) -> Reply<v1::DiscardDeadLettersResponse> {
        answer(async {
            let id = match &request.get_ref().which {
                Some(Which::DeadLetterId(id)) => Some(id.as_str()),
                Some(Which::All(true)) => None,
                _ => return Err(invalid("No dead letter is named.", "Set `dead_letter_id` or `all`.")),
            };
            Ok(v1::DiscardDeadLettersResponse { discarded: self.0.reports.discard_dead_letters(id).await? })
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
