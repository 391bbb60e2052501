//! The `Faults` service.

use skillet_proto::v1::{self, FaultType, faults_server::Faults};
use skillet_skill::Problem;
use skillet_store::{FaultKind, Injection};
use tonic::{Request, Response};

use super::{
    guard::open,
    status::{Reply, from_problem, reply},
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

#[tonic::async_trait]
impl Faults for Router {
    async fn inject_fault(&self, request: Request<v1::InjectFaultRequest>) -> Reply<v1::Fault> {
        let (caller, request) = open(request)?;
        let request = fault_request(request).map_err(from_problem)?;
        reply(self.faults.inject(&caller, request).await.map(fault))
    }

    async fn get_fault(&self, request: Request<v1::GetFaultRequest>) -> Reply<v1::Fault> {
        let (injection, hits) = self.faults.get(&request.get_ref().fault_id).await.map_err(from_problem)?;
        let hit_invocation_ids = hits.iter().map(ToString::to_string).collect();
        Ok(Response::new(v1::Fault { hit_invocation_ids, ..fault(injection) }))
    }

    async fn list_faults(&self, _: Request<v1::ListFaultsRequest>) -> Reply<v1::ListFaultsResponse> {
        let active = self.faults.active().await.map_err(from_problem)?;
        Ok(Response::new(v1::ListFaultsResponse { faults: active.into_iter().map(fault).collect() }))
    }

    async fn end_fault(&self, request: Request<v1::EndFaultRequest>) -> Reply<v1::Fault> {
        reply(self.faults.end(&request.get_ref().fault_id).await.map(fault))
    }
}

fn fault_request(request: v1::InjectFaultRequest) -> Result<FaultRequest, Problem> {
    let rule = request.rule.unwrap_or_default();
    let unknown = || invalid("The fault has no type that this router knows.", "Set `rule.type`.");
    let &(_, kind) = TYPES.iter().find(|(wire, _)| *wire == rule.r#type()).ok_or_else(unknown)?;
    let v1::FaultRule { status, skill, pool, caller, share, attempts, .. } = rule;
    let lasts = duration("duration", request.duration)?.unwrap_or_default();
    let delay = duration("delay", rule.delay)?.unwrap_or_default();
    Ok(FaultRequest { kind, duration: lasts, delay, status, skill, pool, caller, share, attempts })
}

fn fault(injection: Injection) -> v1::Fault {
    let delay = injection.delay();
    let Injection { id, kind, scope, status, by, until, .. } = injection;
    let wire_type = TYPES.iter().find(|(_, own)| *own == kind);
    let rule = v1::FaultRule {
        r#type: wire_type.map_or(FaultType::Unspecified, |(wire, _)| *wire).into(),
        skill: wire::text(scope.skill),
        pool: wire::text(scope.pool),
        caller: scope.caller.unwrap_or_default(),
        share: scope.share,
        attempts: scope.attempts.unwrap_or(0),
        delay: wire::duration(delay).filter(|_| !delay.is_zero()),
        status: status.into(),
    };
    let ends_at = Some(wire::timestamp(until));
    v1::Fault { fault_id: id, rule: Some(rule), by, ends_at, hit_invocation_ids: Vec::new() }
}
