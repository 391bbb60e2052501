//! Fault injection: checks, starts and ends the faults of a drill.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use skillet_engine::InvocationId;
use skillet_skill::{Code, Name, Problem, Retry};
use skillet_store::{FaultKind, Injection, Injections, Scope};

use crate::{
    access::Caller,
    problems::{check_id, invalid},
    registry::Catalogue,
};

const MAX_DURATION: Duration = Duration::from_secs(3600);
const MAX_ACTIVE: usize = 100;

pub(crate) struct Faults {
    pub injections: Injections,
    pub catalogue: Arc<Catalogue>,
    pub is_allowed: bool,
}

/// A fault as an operator describes it. A zero or an empty text stands for a value that was left out.
pub(crate) struct FaultRequest {
    pub kind: FaultKind,
    pub duration: Duration,
    pub delay: Duration,
    pub status: u32,
    pub skill: String,
    pub pool: String,
    pub caller: String,
    pub share: f64,
    pub attempts: u32,
    pub reads: bool,
}

impl Faults {
    pub async fn inject(&self, by: &Caller, request: FaultRequest) -> Result<Injection, Problem> {
        request.check()?;
        let FaultRequest { kind, duration, delay, status, skill, pool, caller, share, attempts, reads } =
            request;
        let pool = (!pool.is_empty()).then(|| Name::try_from(pool));
        let scope = Scope {
            skill: self.catalogue.canonical_filter(&skill, &by.scope).await?.map(|skill| skill.name),
            pool: pool.transpose().map_err(|wrong| invalid(format!("{wrong}."), Name::RULE))?,
            caller: (!caller.is_empty()).then_some(caller),
            share: if share == 0.0 { 1.0 } else { share },
            attempts: (attempts > 0).then_some(attempts),
            reads,
        };
        if !self.is_allowed {
            let message = "This router allows no injected faults.";
            let fix = "Start the routers and workers with --allow-faults.";
            return Err(Problem::new(Code::FAULTS_OFF, message, fix, Retry::Never));
        }
        if self.active().await?.len() >= MAX_ACTIVE {
            let message = format!("{MAX_ACTIVE} faults are active, which is the limit.");
            return Err(invalid(message, "End some first."));
        }
        let status = if status == 0 && kind == FaultKind::UpstreamError { 500 } else { status as u16 };
        let until = Timestamp::now().checked_add(duration).unwrap_or_default();
        let injection = Injection::new(kind, scope, delay, status, by.name.clone(), until);
        self.injections.put(&injection).await?;
        Ok(injection)
    }

    pub async fn active(&self) -> Result<Vec<Injection>, Problem> {
        let (all, _) = self.injections.after(0).await?;
        Ok(all.into_iter().filter(Injection::is_active).collect())
    }

    /// Returns a fault, with a sample of the calls that it hit.
    pub async fn get(&self, id: &str) -> Result<(Injection, Vec<InvocationId>), Problem> {
        let injection = self.find(id).await?;
        let hits = self.injections.hits(&injection).await?;
        Ok((injection, hits))
    }

    pub async fn end(&self, id: &str) -> Result<Injection, Problem> {
        let mut injection = self.find(id).await?;
        if injection.is_active() {
            injection.until = Timestamp::now();
            self.injections.put(&injection).await?;
        }
        Ok(injection)
    }

    async fn find(&self, id: &str) -> Result<Injection, Problem> {
        self.injections.get(id.trim()).await?.ok_or_else(|| {
            let message = "There is no fault with this id, or it ended over an hour ago.";
            Problem::new(Code::FAULT_NOT_FOUND, message, "List the faults to see their ids.", Retry::Never)
        })
    }
}

impl FaultRequest {
    fn check(&self) -> Result<(), Problem> {
        if self.duration.is_zero() || self.duration > MAX_DURATION {
            return Err(invalid("A fault must end by itself.", "Set `duration`, up to an hour."));
        }
        let needs_a_delay = matches!(self.kind, FaultKind::DelayJob | FaultKind::SlowSkill);
        if needs_a_delay == self.delay.is_zero() || self.delay > MAX_DURATION {
            let fix = "Give delay_job and slow_skill a delay of up to an hour, and other faults none.";
            return Err(invalid("`delay` does not fit the fault.", fix));
        }
        if self.status != 0 && !(self.kind == FaultKind::UpstreamError && (400..600).contains(&self.status)) {
            let fix = "Give upstream_error one from 400 to 599, and other faults none.";
            return Err(invalid("`status` does not fit the fault.", fix));
        }
        if self.reads && self.kind != FaultKind::DropReply {
            return Err(invalid("`reads` does not fit the fault.", "Set it only for drop_reply."));
        }
        if !(0.0..=1.0).contains(&self.share) {
            return Err(invalid("`share` is out of range.", "Use above 0 and up to 1."));
        }
        if self.skill.is_empty() && self.pool.is_empty() && self.caller.is_empty() {
            return Err(invalid("The fault has no scope.", "Name a `skill`, a `pool` or a `caller`."));
        }
        check_id("caller", &self.caller)?;
        if self.skill.contains('@') {
            return Err(invalid("A fault is for every version of a skill.", "Leave the version out."));
        }
        Ok(())
    }
}
