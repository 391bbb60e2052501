//! Faults that routers and workers apply themselves, when asked through the API.

use std::{collections::HashSet, time::Duration};

use skillet_proto::v1::{self, FaultType, faults_client::FaultsClient};
use tokio::time::sleep;

use super::{Striker, Struck, recovered};
use crate::{
    fleet::{told, until},
    scenario::Fault,
};

const USUAL_LENGTH: Duration = Duration::from_secs(5);
/// A fault's length counts from its first hit, which under a light load can take a while.
const FIRST_HIT_TIMEOUT: Duration = Duration::from_secs(10);

impl Striker {
    pub(super) async fn inject(&mut self, fault: &Fault, kind: FaultType) -> anyhow::Result<Struck> {
        let rule = v1::FaultRule {
            r#type: kind.into(),
            skill: fault.skill.clone().unwrap_or_default(),
            pool: fault.pool.clone().unwrap_or_default(),
            caller: Some(fault.caller.as_ref().unwrap_or(&self.caller))
                .filter(|caller| *caller != "*")
                .cloned()
                .unwrap_or_default(),
            share: fault.share.unwrap_or(1.0),
            attempts: fault.attempts.unwrap_or(0),
            delay: fault.delay.and_then(|delay| delay.try_into().ok()),
            status: fault.status.unwrap_or(0),
        };
        let target = [&rule.skill, &rule.pool].into_iter().find(|part| !part.is_empty());
        let target = target.cloned().unwrap_or_else(|| format!("{}'s calls", rule.caller));
        let (load, lasts) = (self.load.clone(), fault.lasts.unwrap_or(USUAL_LENGTH));
        let (fleet, at) = (&load.fleet, load.log.mark());
        let request = v1::InjectFaultRequest {
            rule: Some(rule),
            duration: (lasts + FIRST_HIT_TIMEOUT).try_into().ok(),
        };
        // Once only, since a repeat would make a second fault that nobody ends.
        let id = FaultsClient::new(fleet.router(0))
            .inject_fault(request)
            .await
            .map_err(told)?
            .into_inner()
            .fault_id;
        self.injected = Some(id.clone());
        let has_hit = async || fleet.hits(&id).await.ok().filter(|hits| !hits.is_empty());
        until(FIRST_HIT_TIMEOUT, has_hit).await;
        sleep(lasts).await;
        fleet.end_fault(&id).await?;
        self.injected = None;

        let over = load.log.mark();
        recovered(&load, over, fault).await;
        let calls: HashSet<String> = fleet.hits(&id).await?.into_iter().collect();
        Ok(Struck {
            target,
            at,
            over,
            hits: calls.len(),
            calls: Some(calls),
            overload: None,
            bystanders: None,
        })
    }
}
