//! Finds calls by skill, state, caller, subject and time.

use std::collections::VecDeque;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use skillet_engine::CallSummary;
use skillet_skill::{Problem, SkillRef, State};
use skillet_store::{Error, Listed, Start};

use super::{CLOCK_SKEW, Reports};
use crate::{
    access::Caller,
    paging::{Page, PageRequest},
};

const PAGE_SIZE: usize = 50;
/// The most calls, and the most bytes, that are read record by record before a listing changes to range scans.
const MAX_SINGLE_READS: usize = 100;
const MAX_SINGLE_READ_BYTES: usize = 2 << 20;
const CONCURRENT_READS: usize = 8;
/// The usual most positions that one call takes in the ledger. Each write takes one, and only the last keeps its own.
const POSITIONS_PER_CALL: usize = 4;
/// The length of the first range scan, in positions. Each further range is four times as long.
const FIRST_RANGE: u64 = 2000;

pub(crate) struct CallFilter {
    /// `name` or `name@version`, or empty for every skill.
    pub skill: String,
    /// Empty for every state.
    pub states: Vec<State>,
    pub caller: Option<String>,
    pub subject: Option<String>,
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Reports {
    /// Lists the calls that match `filter` and that `caller` may read, the most recently changed first.
    pub async fn list_calls(
        &self,
        caller: &Caller,
        filter: &CallFilter,
        page: &PageRequest,
    ) -> Result<Page<CallSummary>, Problem> {
        let catalogue = &self.routing.catalogue;
        let skill = catalogue.canonical_filter(&filter.skill, &caller.scope).await?;
        let is_wanted = |call: &CallSummary| {
            filter.matches(skill.as_ref(), call)
                && caller.may_read_calls_of(&call.caller, call.subject.as_deref())
                && catalogue.allows(&caller.scope, &call.skill)
        };
        let limit = page.limit(PAGE_SIZE);
        // One call more than the page holds shows whether another page follows.
        let mut calls = self.scan_backwards(page.before()?, filter.since, limit + 1, is_wanted).await?;
        let next_token =
            if calls.len() > limit { calls[limit - 1].position.to_string() } else { String::new() };
        calls.truncate(limit);
        Ok(Page { items: calls.into_iter().map(|call| call.summary).collect(), next_token })
    }

    /// Finds up to `limit` calls before the position `before`. The ledger is read from its end, first record by record
    /// and then in growing ranges, so that recent calls are cheap to list however long the ledger is.
    async fn scan_backwards(
        &self,
        before: u64,
        since: Timestamp,
        limit: usize,
        is_wanted: impl Fn(&CallSummary) -> bool,
    ) -> Result<Vec<Listed>, Error> {
        let _permit = self.scans.acquire().await;
        let ledger = &self.store.ledger;
        let extent = ledger.extent().await?;
        let oldest = (*extent.start()).max(1);
        let earliest = since.checked_sub(CLOCK_SKEW).unwrap_or(Timestamp::MIN);
        let mut last = before.saturating_sub(1).min(*extent.end());
        let mut found = Vec::new();
        let mut is_past_since = false;

        let mut bytes_read = 0;
        let positions = (oldest..=last).rev().take(limit.min(MAX_SINGLE_READS) * POSITIONS_PER_CALL);
        let mut reads =
            stream::iter(positions).map(|position| ledger.summary_at(position)).buffered(CONCURRENT_READS);
        while found.len() < limit
            && !is_past_since
            && bytes_read < MAX_SINGLE_READ_BYTES
            && let Some((call, bytes)) = reads.try_next().await?
        {
            last -= 1;
            bytes_read += bytes;
            is_past_since = call.as_ref().is_some_and(|call| call.changed_at < earliest);
            found.extend(call.filter(|call| is_wanted(&call.summary)));
        }
        drop(reads);

        let mut range = FIRST_RANGE;
        while found.len() < limit && last >= oldest && !is_past_since {
            let first = last.saturating_sub(range) + 1;
            let mut latest = VecDeque::new();
            let keep = |call: Listed| {
                is_past_since |= call.changed_at < earliest;
                if is_wanted(&call.summary) {
                    latest.push_front(call);
                    latest.truncate(limit - found.len());
                }
            };
            ledger.summaries(Start::Position(first)).await?.until(last, keep).await?;
            found.extend(latest);
            last = first - 1;
            range = range.saturating_mul(4);
        }
        Ok(found)
    }
}

impl CallFilter {
    /// `skill` is the filter's own skill, as the catalogue resolved it.
    fn matches(&self, skill: Option<&SkillRef>, call: &CallSummary) -> bool {
        let is_called = |skill: &SkillRef| {
            skill.name == call.skill && skill.version.as_ref().is_none_or(|version| *version == call.version)
        };
        skill.is_none_or(is_called)
            && (self.states.is_empty() || self.states.contains(&call.state))
            && self.caller.as_ref().is_none_or(|caller| *caller == call.caller)
            && (self.subject.is_none() || self.subject == call.subject)
            && (self.since..self.until).contains(&call.accepted_at)
    }
}
