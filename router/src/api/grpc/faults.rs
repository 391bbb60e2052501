//! The `Faults` service.

use std::{sync::Arc, time::Duration};

use skillet_proto::v1::{self, FaultType, faults_server::Faults};
use skillet_skill::{Name, Problem};
use skillet_store::{FaultKind, Injection};
use tonic::Request;

use super::{
    guard::open,
    status::{Reply, answer},
    timing::duration,
    wire,
};
use crate::{Router, calls::FaultRequest, problems::invalid};

const TYPES: [(FaultType, FaultKind); 9] = [
    (FaultType::DelayJob, FaultKind::DelayJob),
    (FaultType::DuplicateJob, FaultKind::DuplicateJob),
    (FaultType::DropJob, FaultKind::DropJob),
    (FaultType::CorruptJob, FaultKind::CorruptJob),
    (FaultType::LoseAck, FaultKind::LoseAck),
    (FaultType::UpstreamError, FaultKind::UpstreamError),
    (FaultType::UpstreamTimeout, FaultKind::UpstreamTimeout),
    (FaultType::SlowSkill, FaultKind::SlowSkill),
    (FaultType::MissingGrant, FaultKind::MissingGrant),
];

pub(super) struct Service(pub Arc<Router>);

#[tonic::async_trait]
impl Faults for Service {
    async fn inject_fault(&self, request: Request<v1::InjectFaultRequest>) -> Reply<v1::Fault> {
        let (caller, request) = open(request)?;
        answer(async { self.0.faults.inject(&caller, fault_request(request)?).await.map(fault) }).await
    }

    async fn get_fault(&self, request: Request<v1::GetFaultRequest>) -> Reply<v1::Fault> {
        answer(async {
            let (injection, hits) = self.0.faults.get(&request.get_ref().fault_id).await?;
            Ok(v1::Fault {
                hit_invocation_ids: hits.iter().map(ToString::to_string).collect(),
                ..fault(injection)
            })
        })
        .await
    }

    async fn list_faults(&self, _: Request<v1::ListFaultsRequest>) -> Reply<v1::ListFaultsResponse> {
        answer(async {
            Ok(v1::ListFaultsResponse {
                faults: self.0.faults.active().await?.into_iter().map(fault).collect(),
            })
        })
        .await
    }

    async fn end_fault(&self, request: Request<v1::EndFaultRequest>) -> Reply<v1::Fault> {
        answer(async { self.0.faults.end(&request.get_ref().fault_id).await.map(fault) }).await
    }
}

fn fault_request(request: v1::InjectFaultRequest) -> Result<FaultRequest, Problem> {
    let rule = request.rule.unwrap_or_default();
    let kind = TYPES.iter().find(|(wire, _)| *wire == rule.r#type()).map(|(_, kind)| *kind);
    Ok(FaultRequest {
        kind: kind
            .ok_or_else(|| invalid("The fault has no type that this router knows.", "Set `rule.type`."))?,
        duration: duration("duration", request.duration)?.unwrap_or_default(),
        delay: duration("delay", rule.delay)?.unwrap_or_default(),
        status: rule.status,
        skill: rule.skill,
        pool: rule.pool,
        caller: rule.caller,
        share: rule.share,
        attempts: rule.attempts,
    })
}

fn fault(injection: Injection) -> v1::Fault {
    let delay = injection.delay();
    let Injection { id, kind, scope, status, by, until, .. } = injection;
    let name = |name: Option<Name>| name.map(|name| name.to_string()).unwrap_or_default();
    let rule = v1::FaultRule {
        r#type: TYPES
            .iter()
            .find(|(_, own)| *own == kind)
            .map_or(FaultType::Unspecified, |(wire, _)| *wire)
            .into(),
        skill: name(scope.skill),
        pool: name(scope.pool),
        caller: scope.caller.unwrap_or_default(),
        share: scope.share,
        attempts: scope.attempts.unwrap_or(0),
        delay: wire::duration(delay).filter(|_| delay > Duration::ZERO),
        status: status.into(),
    };
    v1::Fault {
        fault_id: id,
        rule: Some(rule),
        by,
        ends_at: Some(wire::timestamp(until)),
        hit_invocation_ids: Vec::new(),
    }
}
