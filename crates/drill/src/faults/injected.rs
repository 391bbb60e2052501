//! Faults that routers and workers apply themselves, when asked through the `Faults` API.

use std::{collections::HashSet, time::Duration};

use skillet_proto::v1::{self, FaultType};
use tokio::time::sleep;

use super::impact::Impact;
use crate::{
    deployment::{poll, to_error},
    load::Load,
    scenario::FaultSpec,
};

const DEFAULT_DURATION: Duration = Duration::from_secs(5);
/// A fault's duration counts from its first hit, which under a light load can take this long.
const FIRST_HIT_TIMEOUT: Duration = Duration::from_secs(10);

/// `active_fault` holds the fault's id for as long as the routers apply it.
pub(super) async fn inject(
    load: &Load,
    fault: &FaultSpec,
    kind: FaultType,
    own_caller: &str,
    active_fault: &mut Option<String>,
) -> anyhow::Result<Impact> {
    let caller = fault.caller.as_deref().unwrap_or(own_caller);
    let rule = v1::FaultRule {
        r#type: kind.into(),
        skill: fault.skill.clone().unwrap_or_default(),
        pool: fault.pool.clone().unwrap_or_default(),
        caller: if caller == "*" { String::new() } else { caller.into() },
        share: fault.share.unwrap_or(1.0),
        attempts: fault.attempts.unwrap_or(0),
        delay: fault.delay.and_then(|delay| delay.try_into().ok()),
        status: fault.status.unwrap_or(0),
    };
    let target = [&rule.skill, &rule.pool].into_iter().find(|part| !part.is_empty());
    let target = target.cloned().unwrap_or_else(|| format!("{}'s calls", rule.caller));
    let duration = fault.duration.unwrap_or(DEFAULT_DURATION);
    let deployment = &load.deployment;
    let start = load.log.checkpoint();
    let request =
        v1::InjectFaultRequest { rule: Some(rule), duration: (duration + FIRST_HIT_TIMEOUT).try_into().ok() };
    // This is never retried, because a retry could inject a second fault that nobody ends.
    let injected = deployment.router(0).faults().inject_fault(request).await.map_err(to_error)?;
    let fault_id = injected.into_inner().fault_id;
    *active_fault = Some(fault_id.clone());
    let get_fault = || deployment.send(v1::GetFaultRequest { fault_id: fault_id.clone() });
    let first_hit = async || get_fault().await.ok()?.hit_invocation_ids.pop();
    poll(FIRST_HIT_TIMEOUT, first_hit).await;
    sleep(duration).await;
    deployment.send(v1::EndFaultRequest { fault_id: fault_id.clone() }).await?;
    *active_fault = None;

    let end = load.log.checkpoint();
    load.wait_for_recovery(end, fault.skill.as_deref()).await;
    let hit: HashSet<String> = get_fault().await?.hit_invocation_ids.into_iter().collect();
    Ok(Impact { target, start, end, hits: hit.len(), invocations: Some(hit), ..Impact::default() })
}
