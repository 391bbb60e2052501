//! The `Fleet` service's methods, which only translate between `skillet.v1` and the reports.

use skillet_proto::v1::{self, discard_dead_letters_request::Which, fleet_server::Fleet};
use skillet_store::DeadLetter;
use tonic::{Request, Response};

use super::status::{Reply, from_problem, reply};
use crate::api::messages::wire;
use crate::{Router, paging::PageRequest, problems::invalid};

#[tonic::async_trait]
impl Fleet for Router {
    async fn list_pools(&self, _: Request<v1::ListPoolsRequest>) -> Reply<v1::ListPoolsResponse> {
        let pools = self.reports.pools().await.map_err(from_problem)?.into_iter().map(|pool| v1::Pool {
            name: pool.name.to_string(),
            workers: pool.workers as u32,
            jobs: pool.jobs,
            oldest_job_at: pool.oldest_job_at.map(wire::timestamp),
        });
        Ok(Response::new(v1::ListPoolsResponse { pools: pools.collect() }))
    }

    async fn list_dead_letters(
        &self,
        request: Request<v1::ListDeadLettersRequest>,
    ) -> Reply<v1::ListDeadLettersResponse> {
        let v1::ListDeadLettersRequest { page_size: size, page_token: token } = request.into_inner();
        let page = self.reports.dead_letters(&PageRequest { size, token }).await.map_err(from_problem)?;
        let dead_letters = page.items.into_iter().map(dead_letter).collect();
        Ok(Response::new(v1::ListDeadLettersResponse { dead_letters, next_page_token: page.next_token }))
    }

    async fn discard_dead_letters(
        &self,
        request: Request<v1::DiscardDeadLettersRequest>,
    ) -> Reply<v1::DiscardDeadLettersResponse> {
        let id = match &request.get_ref().which {
            Some(Which::DeadLetterId(id)) => Some(id.as_str()),
            Some(Which::All(true)) => None,
            _ => return reply(Err(invalid("No dead letter is named.", "Set `dead_letter_id` or `all`."))),
        };
        let discarded = self.reports.discard_dead_letters(id).await.map_err(from_problem)?;
        Ok(Response::new(v1::DiscardDeadLettersResponse { discarded }))
    }
}

fn dead_letter(letter: DeadLetter) -> v1::DeadLetter {
    v1::DeadLetter {
        dead_letter_id: letter.id,
        at: Some(wire::timestamp(letter.at)),
        pool: letter.pool.to_string(),
        cause: letter.cause.to_string(),
        detail: letter.detail,
        invocation_id: wire::text(letter.invocation),
        payload: letter.payload,
    }
}
