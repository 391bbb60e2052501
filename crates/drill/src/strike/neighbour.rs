//! A second caller does something costly or mistaken, while the drill watches what becomes of its own calls.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use parking_lot::Mutex;
use skillet_proto::{
    Connection,
    v1::{self, invoke_request::Target, skills_client::SkillsClient},
};
use skillet_skill::{State, text::size};
use tokio::time::{sleep, timeout};

use super::Struck;
use crate::{
    Bystanders,
    cluster::{Cluster, Nuisance},
    fleet::{self, RETRY_PAUSE, code, told, until},
    history::{Call, Status},
    load::{Load, Order},
    scenario::Fault,
};

const USUAL_LENGTH: Duration = Duration::from_secs(2);
const AT_ONCE: usize = 4;
const CANCELS_AT_ONCE: usize = 32;
/// How far the peak memory of a router or worker may rise.
const MOST_GROWTH_BYTES: u64 = 512 << 20;

struct Neighbour<'a> {
    router: Connection,
    nuisance: &'a Nuisance,
    sent: Mutex<Sent>,
}

#[derive(Default)]
struct Sent {
    calls: usize,
    /// The request ids of the calls that may not have ended.
    open: BTreeSet<String>,
    /// Whether the load is at its full strength.
    is_felt: bool,
}

/// The neighbour goes on until every call that the drill sent meanwhile is over, so none is saved by its leaving.
pub(super) async fn strike(
    cluster: &mut Cluster,
    load: &Arc<Load>,
    fault: &Fault,
    nuisance: &Nuisance,
) -> anyhow::Result<Struck> {
    let router = load.fleet.stranger.clone().context("the drill has no second caller")?;
    let neighbour = Neighbour { router, nuisance, sent: Mutex::default() };
    let (peaks, at) = (cluster.peak_resident_bytes(), load.log.mark());
    let watched = tokio::select! {
        watched = watch(load, &neighbour, fault.lasts.unwrap_or(USUAL_LENGTH)) => watched,
        _ = join_all((0..AT_ONCE).map(|_| neighbour.keep_calling())) => at.next,
    };
    let mut bystanders = load.log.read(|calls| judge(&calls[at.next..watched]));
    neighbour.cancel_all(load).await?;
    let over = load.log.mark();
    cluster.until_whole().await?;
    for ((process, before), (_, after)) in peaks.into_iter().zip(cluster.peak_resident_bytes()) {
        if after > before + MOST_GROWTH_BYTES {
            bystanders.harm.push(format!("{process} grew from {} to {}", size(before), size(after)));
        }
    }
    let Sent { calls, is_felt, .. } = neighbour.sent.into_inner();
    Ok(Struck {
        target: nuisance.skill.clone(),
        at,
        over,
        hits: if is_felt { calls } else { 0 },
        calls: None,
        overload: None,
        bystanders: Some(bystanders),
    })
}

/// Returns the number of the first call that is not judged.
async fn watch(load: &Arc<Load>, neighbour: &Neighbour<'_>, lasts: Duration) -> usize {
    let (Nuisance { skill, harmless, .. }, patience) = (neighbour.nuisance, load.fleet.patience);
    until(patience, async || neighbour.sent.lock().is_felt.then_some(())).await;
    let order = harmless.as_ref().map(|arguments| Order {
        skill: skill.clone(),
        arguments: Some(arguments.to_string()),
        weight: 1,
        is_irreversible: false,
        has_real_effects: false,
    });
    let mut random = fastrand::Rng::with_seed(0);
    let harmless_calls = async {
        loop {
            if let Some(order) = &order {
                tokio::spawn(load.clone().call(order.clone(), random.fork()));
            }
            sleep(5 * RETRY_PAUSE).await;
        }
    };
    let _: Result<(), _> = timeout(lasts, harmless_calls).await;
    let end = load.log.mark().next;
    until(patience, async || (load.log.mark().oldest >= end).then_some(())).await;
    end
}

/// With no other fault, each of the drill's calls must succeed, and take no fallback.
fn judge(calls: &[Call]) -> Bystanders {
    let harm = |call: &Call| {
        let what = match (call.answers.iter().rfind(|seen| seen.is_settled()), &call.refusal) {
            (Some(seen), _) if seen.state == State::Succeeded && seen.fallbacks.is_empty() => return None,
            (Some(seen), _) if seen.fallbacks.is_empty() => {
                format!(
                    "was {} with {}",
                    seen.state.as_str(),
                    seen.problem.as_deref().unwrap_or("no problem")
                )
            }
            (Some(seen), _) => format!("took the fallback {}", seen.fallbacks.join(" and ")),
            (None, Some(refusal)) => format!("was refused with {refusal}"),
            // Some callers give up on a slow answer. Their wait counts, and the checker reads the call back.
            (None, None) if call.status == Status::Unknown => return None,
            (None, None) => "got no result".into(),
        };
        Some(format!("a call of {} {what}", call.skill))
    };
    let waits = calls.iter().filter_map(|call| Some(call.done_ms? - call.sent_ms));
    Bystanders {
        calls: calls.len(),
        slowest_ms: waits.max().unwrap_or(0),
        harm: calls.iter().filter_map(harm).collect::<BTreeSet<_>>().into_iter().collect(),
    }
}

impl Neighbour<'_> {
    async fn keep_calling(&self) {
        let Nuisance { skill, arguments, piles_up, .. } = self.nuisance;
        loop {
            let request_id = uuid::Uuid::new_v4().to_string();
            let number = {
                let mut sent = self.sent.lock();
                sent.open.insert(request_id.clone());
                sent.calls += 1;
                sent.calls
            };
            let request = v1::InvokeRequest {
                target: Some(Target::Skill(skill.clone())),
                request_id: request_id.clone(),
                arguments_json: arguments[number % arguments.len()].to_string(),
                wait: Some(if *piles_up { Default::default() } else { fleet::WAIT }),
                ..Default::default()
            };
            let mut answer = SkillsClient::new(self.router.clone()).invoke(request).await;
            let is_refused = answer.as_ref().is_err_and(|status| code(status) == "OVERLOADED");
            self.sent.lock().is_felt |= is_refused || !piles_up;
            if *piles_up && answer.is_ok() {
                continue;
            }
            let is_under_way =
                |call: &v1::Invocation| matches!(call.state(), v1::State::Queued | v1::State::Running);
            while answer.as_ref().is_ok_and(|call| is_under_way(call.get_ref())) {
                answer = fleet::wait(self.router.clone(), &request_id).await;
            }
            if is_refused || answer.is_ok() {
                self.sent.lock().open.remove(&request_id);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn cancel_all(&self, load: &Load) -> anyhow::Result<()> {
        let cancel = async |request_id: String| {
            let request = v1::CancelRequest { id: Some(v1::cancel_request::Id::RequestId(request_id)) };
            let ask = async |_| SkillsClient::new(self.router.clone()).cancel(request.clone()).await;
            match load.fleet.ask(ask).await {
                Err(status) if code(&status) != "INVOCATION_NOT_FOUND" => Err(told(status)),
                _ => Ok(()),
            }
        };
        let open = std::mem::take(&mut self.sent.lock().open);
        stream::iter(open).map(cancel).buffer_unordered(CANCELS_AT_ONCE).try_collect().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::History;

    fn harm(spoil: impl FnOnce(&mut Call)) -> String {
        let mut call =
            History::from_json(include_str!("../../formats/history-1.json")).unwrap().calls.remove(0);
        spoil(&mut call);
        judge(&[call]).harm.concat()
    }

    #[test]
    fn a_call_that_fails_falls_back_is_refused_or_gets_no_result_was_harmed() {
        assert_eq!(harm(|_| {}), "");
        assert!(harm(|call| call.answers[1].state = State::Failed).contains("was failed"));
        assert!(harm(|call| call.answers[1].fallbacks.push("degrade".into())).contains("fallback degrade"));
        assert!(harm(|call| call.answers.truncate(1)).contains("no result"));
        let refuse = |call: &mut Call| (call.answers, call.refusal) = (Vec::new(), Some("OVERLOADED".into()));
        assert!(harm(refuse).contains("refused with OVERLOADED"));
    }
}
