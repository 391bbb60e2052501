//! The noisy neighbour: a second caller does something costly or mistaken, and the drill's own calls must not suffer.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use itertools::Itertools;
use parking_lot::Mutex;
use skillet_client::Client;
use skillet_proto::v1::{self, get_invocation_request::Id, invoke_request::Target};
use skillet_skill::{Code, State, text::size};
use tokio::time::{sleep, timeout};

use super::impact::Impact;
use crate::{
    cluster::{Abuse, Cluster},
    deployment::{Deployment, RETRY_DELAY, WAIT, attempt, get, ignoring, poll, refusal},
    history::{Acceptance, CallHistory, Observation},
    load::{CallSpec, Load},
    report::Bystanders,
    scenario::FaultSpec,
};

const DEFAULT_DURATION: Duration = Duration::from_secs(2);
const CONCURRENT_CALLS: usize = 4;
const CONCURRENT_CANCELS: usize = 32;
/// How far the peak memory of a router or worker may rise.
const MAX_GROWTH_BYTES: u64 = 512 << 20;

struct Neighbour<'a> {
    client: &'a Client,
    abuse: &'a Abuse,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    calls: usize,
    /// The request ids of the calls that may not have ended.
    open: BTreeSet<String>,
    is_at_full_load: bool,
}

/// The neighbour continues until every call that the drill sent meanwhile is over. Otherwise a starved call could
/// succeed just because the neighbour had stopped.
pub(super) async fn inject(
    cluster: &mut Cluster,
    load: &Arc<Load>,
    fault: &FaultSpec,
    abuse: &Abuse,
) -> anyhow::Result<Impact> {
    let client = load.deployment.other_caller.as_ref().context("the drill has no second caller")?;
    let neighbour = Neighbour { client, abuse, progress: Mutex::default() };
    let peaks = cluster.peak_resident_bytes();
    let start = load.log.checkpoint();
    let watched = tokio::select! {
        watched = watch(load, &neighbour, fault.duration.unwrap_or(DEFAULT_DURATION)) => watched,
        _ = join_all((0..CONCURRENT_CALLS).map(|_| neighbour.keep_calling())) => start.next,
    };
    let mut bystanders = load.log.read(|calls| assess(&calls[start.next..watched]));
    neighbour.cancel_all(load.deployment.timeout).await?;
    let end = load.log.checkpoint();
    cluster.wait_until_healthy().await?;
    for ((process, before), (_, after)) in peaks.into_iter().zip(cluster.peak_resident_bytes()) {
        if after > before + MAX_GROWTH_BYTES {
            bystanders.harm.push(format!("{process} grew from {} to {}", size(before), size(after)));
        }
    }
    let Progress { calls, is_at_full_load, .. } = neighbour.progress.into_inner();
    let hits = if is_at_full_load { calls } else { 0 };
    let target = abuse.skill.clone();
    Ok(Impact { target, start, end, hits, bystanders: Some(bystanders), ..Impact::default() })
}

/// Makes harmless calls of the abused skill for `duration`, and waits for every call sent until then.
/// Returns the number of the first later call.
async fn watch(load: &Arc<Load>, neighbour: &Neighbour<'_>, duration: Duration) -> usize {
    poll(load.deployment.timeout, async || neighbour.progress.lock().is_at_full_load.then_some(())).await;
    let spec = neighbour.abuse.harmless.as_ref().map(|arguments| CallSpec {
        skill: neighbour.abuse.skill.clone(),
        arguments: Some(arguments.to_string()),
        ..CallSpec::default()
    });
    let mut random = fastrand::Rng::with_seed(0);
    let harmless_calls = async {
        loop {
            if let Some(spec) = &spec {
                tokio::spawn(load.clone().call(spec.clone(), random.fork()));
            }
            sleep(5 * RETRY_DELAY).await;
        }
    };
    let _: Result<(), _> = timeout(duration, harmless_calls).await;
    let end = load.log.checkpoint().next;
    poll(load.deployment.timeout, async || (load.log.checkpoint().oldest_open >= end).then_some(())).await;
    end
}

/// No other fault is active, so each of the drill's calls must succeed with no fallback.
fn assess(calls: &[CallHistory]) -> Bystanders {
    let harm = |call: &CallHistory| {
        let what = match (call.settled_answer(), &call.refusal) {
            (Some(answer), _) if !answer.fallbacks.is_empty() => {
                format!("took the fallback {}", answer.fallbacks.join(" and "))
            }
            (Some(answer), _) if answer.state == State::Succeeded => return None,
            (Some(Observation { state, problem, .. }), _) => {
                format!("was {} with {}", state.as_str(), problem.as_deref().unwrap_or("no problem"))
            }
            (None, _) if call.was_already_done() => return None,
            (None, Some(refusal)) => format!("was refused with {refusal}"),
            // Some callers abandon a slow call. Its latency still counts, and the checker reads the call back.
            (None, None) if call.status == Acceptance::Unknown => return None,
            (None, None) => "got no result".into(),
        };
        Some(format!("a call of {} {what}", call.skill))
    };
    let slowest_ms = calls.iter().filter_map(|call| Some(call.done_ms? - call.sent_ms)).max().unwrap_or(0);
    let harm = calls.iter().filter_map(harm).sorted().dedup().collect();
    Bystanders { calls: calls.len(), slowest_ms, harm }
}

impl Neighbour<'_> {
    async fn keep_calling(&self) {
        let Abuse { skill, arguments, piles_up, .. } = self.abuse;
        loop {
            let request_id = uuid::Uuid::new_v4().to_string();
            let number = {
                let mut progress = self.progress.lock();
                progress.open.insert(request_id.clone());
                progress.calls += 1;
                progress.calls
            };
            let request = v1::InvokeRequest {
                target: Some(Target::Skill(skill.clone())),
                request_id: request_id.clone(),
                arguments_json: arguments[number % arguments.len()].to_string(),
                wait: Some(if *piles_up { Default::default() } else { WAIT }),
                ..Default::default()
            };
            let mut answer = self.client.send_once(request).await;
            let is_refused = answer.as_ref().is_err_and(|status| refusal(status) == Some(Code::OVERLOADED));
            self.progress.lock().is_at_full_load |= is_refused || !piles_up;
            if *piles_up && answer.is_ok() {
                continue;
            }
            while answer.as_ref().is_ok_and(|call| call.state().is_in_progress()) {
                answer = attempt(self.client, get(Id::RequestId(request_id.clone()), Some(WAIT))).await;
            }
            if is_refused || answer.is_ok() {
                self.progress.lock().open.remove(&request_id);
            }
            sleep(RETRY_DELAY).await;
        }
    }

    async fn cancel_all(&self, timeout: Duration) -> anyhow::Result<()> {
        let as_neighbour = Deployment::new(vec![self.client.clone()], None, timeout);
        let cancel = async |request_id: String| {
            let request = v1::CancelRequest {
                id: Some(v1::cancel_request::Id::RequestId(request_id)),
                ..Default::default()
            };
            ignoring(Code::INVOCATION_NOT_FOUND, as_neighbour.failover(request, timeout).await).map(drop)
        };
        let open = std::mem::take(&mut self.progress.lock().open);
        stream::iter(open).map(cancel).buffer_unordered(CONCURRENT_CANCELS).try_collect().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::History;

    fn harm(change: impl FnOnce(&mut CallHistory)) -> String {
        let mut call =
            History::from_json(include_str!("../../formats/history-1.json")).unwrap().calls.remove(0);
        change(&mut call);
        assess(&[call]).harm.concat()
    }

    #[test]
    fn a_call_that_fails_falls_back_is_refused_or_gets_no_result_was_harmed() {
        assert_eq!(harm(|_| {}), "");
        assert!(harm(|call| call.answers[1].state = State::Failed).contains("was failed"));
        assert!(harm(|call| call.answers[1].fallbacks.push("degrade".into())).contains("fallback degrade"));
        assert!(harm(|call| call.answers.truncate(1)).contains("no result"));
        let refuse =
            |call: &mut CallHistory| (call.answers, call.refusal) = (Vec::new(), Some("OVERLOADED".into()));
        assert!(harm(refuse).contains("refused with OVERLOADED"));
    }
}
