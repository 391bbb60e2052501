//! Finds calls by skill, state, caller and time.

use std::collections::VecDeque;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use skillet_engine::CallSummary;
use skillet_skill::{SkillRef, State};
use skillet_store::{Error, Listed, Start};

use crate::{Router, access::Caller};

const MOST_READ_SINGLY: usize = 100;
/// Usually no more. Each takes a position, and only the last keeps it.
const WRITES_OF_A_CALL: usize = 4;
const MOST_BYTES_READ_SINGLY: usize = 2 << 20;
const READS_AT_ONCE: usize = 8;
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
    /// Up to `most` calls before the position `before`, the latest to change first. The ledger is read from its
    /// end, at first call by call and then in ever longer stretches, so recent calls cost little however long it is.
    pub(crate) async fn list_calls(
        &self,
        caller: &Caller,
        filter: &Filter,
        before: u64,
        most: usize,
    ) -> Result<Vec<Listed>, Error> {
        let _turn = self.surveys.acquire().await;
        let ledger = &self.store.ledger;
        let extent = ledger.extent().await?;
        let (oldest, mut last) = ((*extent.start()).max(1), before.saturating_sub(1).min(*extent.end()));
        let earliest = filter.since.checked_sub(CLOCK_SKEW).unwrap_or(Timestamp::MIN);
        let is_wanted =
            |call: &CallSummary| filter.admits(call) && self.may_read(caller, &call.caller, &call.skill);
        let (mut found, mut stretch, mut too_old) = (Vec::new(), FIRST_STRETCH, false);

        let mut bytes_read = 0;
        let positions = (oldest..=last).rev().take(most.min(MOST_READ_SINGLY) * WRITES_OF_A_CALL);
        let mut reads =
            stream::iter(positions).map(|position| ledger.summary_at(position)).buffered(READS_AT_ONCE);
        while found.len() < most
            && !too_old
            && bytes_read < MOST_BYTES_READ_SINGLY
            && let Some((call, bytes)) = reads.try_next().await?
        {
            (last, bytes_read) = (last - 1, bytes_read + bytes);
            too_old = call.as_ref().is_some_and(|call| call.changed_at < earliest);
            found.extend(call.filter(|call| is_wanted(&call.summary)));
        }
        drop(reads);

        while found.len() < most && last >= oldest && !too_old {
            let (first, mut latest) = (last.saturating_sub(stretch) + 1, VecDeque::new());
            let keep = |call: Listed| {
                too_old |= call.changed_at < earliest;
                if is_wanted(&call.summary) {
                    latest.push_front(call);
                    latest.truncate(most - found.len());
                }
            };
            ledger.summaries(Start::Position(first)).await?.until(last, keep).await?;
            found.extend(latest);
            (last, stretch) = (first - 1, stretch.saturating_mul(4));
        }
        Ok(found)
    }
}

impl Filter {
    fn admits(&self, call: &CallSummary) -> bool {
        let is_it = |skill: &SkillRef| {
            skill.name == call.skill && skill.version.as_ref().is_none_or(|version| *version == call.version)
        };
        self.skill.as_ref().is_none_or(is_it)
            && (self.states.is_empty() || self.states.contains(&call.state))
            && self.caller.as_ref().is_none_or(|caller| *caller == call.caller)
            && (self.since..self.until).contains(&call.accepted_at)
    }
}
