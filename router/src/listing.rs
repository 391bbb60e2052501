//! Finds calls by skill, state, caller and time.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use skillet_engine::Outline;
use skillet_skill::{SkillRef, State};
use skillet_store::{Error, Listed, Start};

use crate::{Router, access::Caller};

const FIRST_STRETCH: u64 = 2000;
/// Between a router's clock, which dates a call, and that of NATS, which dates its record.
pub(crate) const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

pub(crate) struct Filter {
    pub skill: Option<SkillRef>,
    pub states: Vec<State>,
    pub caller: Option<String>,
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Router {
    /// Up to `most` calls before the position `before`, the latest to change first. The ledger is read from
    /// its end in ever longer stretches, so recent calls cost little however long it is.
    pub(crate) async fn list_calls(
        &self,
        caller: &Caller,
        filter: &Filter,
        before: u64,
        most: usize,
    ) -> Result<Vec<Listed>, Error> {
        let _turn = self.surveys.acquire().await;
        let extent = self.store.ledger.extent().await?;
        let earliest = filter.since.checked_sub(CLOCK_SKEW).unwrap_or(Timestamp::MIN);
        let (mut found, mut last, mut stretch, mut too_old) =
            (Vec::new(), before.saturating_sub(1).min(*extent.end()), FIRST_STRETCH, false);
        while found.len() < most && last >= (*extent.start()).max(1) && !too_old {
            let (first, mut latest) = (last.saturating_sub(stretch) + 1, VecDeque::new());
            let keep = |call: Listed| {
                too_old |= call.changed_at < earliest;
                if filter.admits(&call.outline)
                    && self.may_read(caller, &call.outline.caller, &call.outline.skill)
                {
                    latest.push_front(call);
                    latest.truncate(most - found.len());
                }
            };
            self.store.ledger.outlines(Start::Position(first)).await?.until(last, keep).await?;
            found.extend(latest);
            (last, stretch) = (first - 1, stretch.saturating_mul(4));
        }
        Ok(found)
    }
}

impl Filter {
    fn admits(&self, call: &Outline) -> bool {
        let is_it = |skill: &SkillRef| {
            skill.name == call.skill && skill.version.as_ref().is_none_or(|version| *version == call.version)
        };
        self.skill.as_ref().is_none_or(is_it)
            && (self.states.is_empty() || self.states.contains(&call.state))
            && self.caller.as_ref().is_none_or(|caller| *caller == call.caller)
            && (self.since..self.until).contains(&call.accepted_at)
    }
}
