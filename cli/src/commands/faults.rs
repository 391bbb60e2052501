//! `faults`, which lists, starts and ends injected faults.

use anyhow::anyhow;
use skillet_client::{Client, problem_in};
use skillet_proto::v1;

use crate::{args, report::Report, views};

pub async fn faults(client: Client, flags: args::Faults) -> anyhow::Result<Report> {
    let active = || client.send(v1::ListFaultsRequest {});
    let ending = match flags.end {
        Some(id) if id == "all" => active().await?.faults.into_iter().map(|fault| fault.fault_id).collect(),
        one => Vec::from_iter(one),
    };
    for fault_id in &ending {
        client.send(v1::EndFaultRequest { fault_id: fault_id.clone() }).await?;
    }
    let mut injected = None;
    if let Some(kind) = flags.inject {
        let rule = v1::FaultRule {
            r#type: kind.into(),
            skill: flags.skill.unwrap_or_default(),
            pool: flags.pool.unwrap_or_default(),
            caller: flags.caller.unwrap_or_default(),
            share: flags.share.unwrap_or(1.0),
            attempts: flags.attempts.unwrap_or(0),
            delay: flags.delay.and_then(|delay| delay.try_into().ok()),
            status: flags.status.unwrap_or(0),
            reads: flags.reads,
        };
        let duration = flags.duration.and_then(|duration| duration.try_into().ok());
        // This is never retried, because a retry could inject a second fault.
        let answer =
            client.faults().inject_fault(v1::InjectFaultRequest { rule: Some(rule), duration }).await;
        let fault = answer.map_err(|status| match problem_in(&status) {
            Some(problem) => problem.into(),
            None => anyhow!("{}; `skillet faults` shows whether the fault is active", status.message()),
        })?;
        injected = Some(fault.into_inner().fault_id);
    }
    Ok(views::fleet::faults(&active().await?.faults, &ending, injected.as_deref()))
}
