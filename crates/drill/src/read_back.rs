//! Reads every call back after the last fault, and leaves nothing of the drill's waiting that need not.

use futures::{StreamExt, TryStreamExt, stream};
use skillet_proto::v1::{self, resolve_ticket_request::Resolution};
use skillet_skill::Code;
use tokio::time::{Instant, sleep};

use crate::{
    deployment::{RETRY_DELAY, ignoring},
    history::{CallHistory, Observation, OnceKey},
    load::Load,
};

const CONCURRENT_READS: usize = 32;

/// Reads every call back into the log, and closes the drill's tickets. Returns the tickets that it must leave to a person.
pub(crate) async fn read_back(Load { deployment, log, specs, .. }: &Load) -> anyhow::Result<Vec<String>> {
    let deadline = Instant::now() + deployment.timeout;
    let read = async |number: usize| {
        let CallHistory { request_id, skill, .. } = log.read(|calls| calls[number].clone());
        let is_under_way = |call: &v1::Invocation| !Observation::of(call).is_settled();
        let mut found = deployment.find_call(&request_id).await?;
        while found.as_ref().is_some_and(is_under_way) && Instant::now() < deadline {
            sleep(RETRY_DELAY).await;
            found = deployment.find_call(&request_id).await?;
        }
        log.update(number, |call| {
            call.read_back = found.as_ref().map(Observation::of);
            if let Some(found) = &found {
                call.once_keys = OnceKey::all_of(found);
            }
        });
        // Somebody could confirm the call long after the drill.
        if let Some(call) = found.as_ref().filter(|call| call.state() == v1::State::NeedsConfirmation) {
            deployment.cancel(call.invocation_id.clone()).await?;
        }
        let Some(waiting) = found.filter(|call| call.state() == v1::State::AwaitingHuman) else {
            return Ok(None);
        };
        if specs.iter().any(|spec| spec.skill == skill && spec.has_real_effects) {
            return Ok(Some(waiting.ticket_id));
        }
        let request = v1::ResolveTicketRequest {
            ticket_id: waiting.ticket_id,
            resolution: Some(Resolution::Fail("It was part of a drill.".into())),
            note: "closed by `skillet drill`".into(),
        };
        ignoring(Code::TICKET_CLOSED, deployment.failover(request, deployment.timeout).await).map(|_| None)
    };
    let reads = stream::iter(0..log.checkpoint().next).map(read).buffer_unordered(CONCURRENT_READS);
    reads.try_filter_map(async |ticket| anyhow::Ok(ticket)).try_collect().await
}
