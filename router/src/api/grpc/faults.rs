//! The `Faults` service.

use skillet_proto::v1::{self, FaultType, faults_server::Faults};
use skillet_skill::Problem;
use skillet_store::Injection;
use tonic::{Request, Response};

use super::{
    guard::open,
    status::{Reply, from_problem, reply},
};
use crate::api::messages::{times::duration, wire};
use crate::{Router, calls::FaultRequest, problems::invalid};

/// The name of a type of fault in `skillet.v1` is this, and then its stored name in capitals.
const TYPE_PREFIX: &str = "FAULT_TYPE_";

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
    let unknown = |_| invalid("The fault has no type that this router knows.", "Set `rule.type`.");
    let name = rule.r#type().as_str_name().trim_start_matches(TYPE_PREFIX);
    let kind = name.to_lowercase().parse().map_err(unknown)?;
    let v1::FaultRule { status, skill, pool, caller, share, attempts, reads, .. } = rule;
    let lasts = duration("duration", request.duration)?.unwrap_or_default();
    let delay = duration("delay", rule.delay)?.unwrap_or_default();
    Ok(FaultRequest { kind, duration: lasts, delay, status, skill, pool, caller, share, attempts, reads })
}

fn fault(injection: Injection) -> v1::Fault {
    let delay = injection.delay();
    let Injection { id, kind, scope, status, by, until, .. } = injection;
    let wire_type = FaultType::from_str_name(&format!("{TYPE_PREFIX}{kind}").to_uppercase());
    let rule = v1::FaultRule {
        r#type: wire_type.unwrap_or_default().into(),
        skill: wire::text(scope.skill),
        pool: wire::text(scope.pool),
        caller: scope.caller.unwrap_or_default(),
        share: scope.share,
        attempts: scope.attempts.unwrap_or(0),
        delay: wire::duration(delay).filter(|_| !delay.is_zero()),
        status: status.into(),
        reads: scope.reads,
    };
    let ends_at = Some(wire::timestamp(until));
    v1::Fault { fault_id: id, rule: Some(rule), by, ends_at, hit_invocation_ids: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_of_fault_but_the_unspecified_has_a_stored_kind_of_the_same_name() {
        for wire_type in (0..100).filter_map(|number| FaultType::try_from(number).ok()) {
            let rule = v1::FaultRule { r#type: wire_type.into(), ..Default::default() };
            let request = fault_request(v1::InjectFaultRequest { rule: Some(rule), duration: None });
            assert_eq!(request.is_ok(), wire_type != FaultType::Unspecified, "{wire_type:?}");
        }
    }
}
