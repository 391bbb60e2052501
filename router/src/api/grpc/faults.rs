use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use skillet_proto::v1::{self, FaultType, faults_server::Faults};
use skillet_skill::{Name, Problem};
use skillet_store::{FaultKind, Injection, Scope};
use tonic::Request;

use super::{
    Answer,
    guard::open,
    status::answer,
    timing::duration,
    wire::{self, given},
};
use crate::{Router, access::Caller, calls::accept::check_id, calls::faults::LONGEST_FAULT, router::invalid};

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
    async fn inject_fault(&self, request: Request<v1::InjectFaultRequest>) -> Answer<v1::Fault> {
        let (caller, request) = open(request)?;
        answer(async { self.0.inject(self.injection(&caller, request).await?).await.map(fault) }).await
    }

    async fn get_fault(&self, request: Request<v1::GetFaultRequest>) -> Answer<v1::Fault> {
        answer(async {
            let injection = self.0.fault(&request.get_ref().fault_id).await?;
            let hits = self.0.store.injections.hits(&injection).await?;
            Ok(v1::Fault {
                hit_invocation_ids: hits.iter().map(ToString::to_string).collect(),
                ..fault(injection)
            })
        })
        .await
    }

    async fn list_faults(&self, _: Request<v1::ListFaultsRequest>) -> Answer<v1::ListFaultsResponse> {
        answer(async {
            Ok(v1::ListFaultsResponse {
                faults: self.0.active_faults().await?.into_iter().map(fault).collect(),
            })
        })
        .await
    }

    async fn end_fault(&self, request: Request<v1::EndFaultRequest>) -> Answer<v1::Fault> {
        answer(async { self.0.end_fault(&request.get_ref().fault_id).await.map(fault) }).await
    }
}

impl Service {
    async fn injection(&self, by: &Caller, request: v1::InjectFaultRequest) -> Result<Injection, Problem> {
        let rule = request.rule.unwrap_or_default();
        let require =
            |holds: bool, message: &str, fix: &str| holds.then_some(()).ok_or_else(|| invalid(message, fix));
        let kind = TYPES.iter().find(|(wire, _)| *wire == rule.r#type()).map(|(_, kind)| *kind);
        let kind =
            kind.ok_or_else(|| invalid("The fault has no type that this router knows.", "Set `rule.type`."))?;
        let lasts = duration("duration", request.duration)?.unwrap_or_default();
        require(
            !lasts.is_zero() && lasts <= LONGEST_FAULT,
            "A fault must end by itself.",
            "Set `duration`, up to an hour.",
        )?;
        let delay = duration("delay", rule.delay)?.unwrap_or_default();
        let is_timed = matches!(kind, FaultKind::DelayJob | FaultKind::SlowSkill);
        require(
            is_timed != delay.is_zero() && delay <= LONGEST_FAULT,
            "`delay` does not fit the fault.",
            "Give delay_job and slow_skill a delay of up to an hour, and other faults none.",
        )?;
        require(
            rule.status == 0 || (kind == FaultKind::UpstreamError && (400..600).contains(&rule.status)),
            "`status` does not fit the fault.",
            "Give upstream_error one from 400 to 599, and other faults none.",
        )?;
        require((0.0..=1.0).contains(&rule.share), "`share` is out of range.", "Use above 0 and up to 1.")?;
        require(
            [&rule.skill, &rule.pool, &rule.caller].iter().any(|part| !part.is_empty()),
            "The fault has no scope.",
            "Name a `skill`, a `pool` or a `caller`.",
        )?;
        check_id("caller", &rule.caller)?;
        require(
            !rule.skill.contains('@'),
            "A fault is for every version of a skill.",
            "Leave the version out.",
        )?;
        let scope = Scope {
            skill: self.0.catalogue.known_if_given(&rule.skill, &by.reach).await?.map(|skill| skill.name),
            pool: given(rule.pool)
                .map(Name::try_from)
                .transpose()
                .map_err(|wrong| invalid(format!("{wrong}."), Name::RULE))?,
            caller: given(rule.caller),
            share: if rule.share == 0.0 { 1.0 } else { rule.share },
            attempts: (rule.attempts > 0).then_some(rule.attempts),
        };
        let status =
            if rule.status == 0 && kind == FaultKind::UpstreamError { 500 } else { rule.status as u16 };
        let until = Timestamp::now().checked_add(lasts).unwrap_or_default();
        Ok(Injection::new(kind, scope, delay, status, by.name.clone(), until))
    }
}

fn fault(injection: Injection) -> v1::Fault {
    let (delay, Injection { id, kind, scope, status, by, until, .. }) = (injection.delay(), injection);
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
