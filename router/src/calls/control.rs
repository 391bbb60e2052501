//! What a caller can do with an accepted call: find it, get it, confirm it and cancel it.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use skillet_engine::{CallSummary, InvocationId, Phase, Record};
use skillet_skill::{Code, Confirm, Problem, Retry};
use tokio::time::Instant;

use super::{Calls, Wait, call_not_found};
use crate::access::{ANONYMOUS, Access, Caller, Role};

const MAX_CANDIDATES: usize = 10;
const CONCURRENT_READS: usize = 32;

impl Calls {
    /// Returns a call once it has finished or the wait is over. By default there is no wait.
    pub async fn get(&self, caller: &Caller, id: &InvocationId, wait: Wait) -> Result<Record, Problem> {
        let until = wait.end(Duration::ZERO);
        let entry = self.find(caller, id).await?;
        Ok(self.wait(entry.record, None, until).await)
    }

    /// Lets a call that needs confirmation run, and then waits as [`Self::get`] does. It is safe to repeat.
    pub async fn confirm(&self, caller: &Caller, id: &InvocationId, wait: Wait) -> Result<Record, Problem> {
        let until = wait.end(Duration::ZERO);
        let entry = self.find(caller, id).await?;
        match entry.record.call.pin.confirm {
            Confirm::Operator => caller.require_role(&[Role::Operator], "confirm this call")?,
            Confirm::Caller if entry.record.call.caller != caller.name => {
                return Err(caller.denied("confirm this call", "Only its own caller can."));
            }
            Confirm::Caller if entry.record.call.subject != caller.subject => {
                let problem =
                    caller.denied("confirm this call", "Only a request with the call's subject can.");
                return Err(Problem {
                    fix: "Have the end user agree, and confirm with their subject.".into(),
                    ..problem
                });
            }
            _ => {}
        }
        let now = self.store.now();
        let confirmed = self.store.ledger.update(entry, |record| record.confirm(&caller.name, now)).await?;
        let entry = confirmed.ok_or_else(call_not_found)?;
        if entry.record.confirmation.as_ref().is_some_and(|confirmation| confirmation.at == now) {
            self.dispatch(&entry).await;
        }
        Ok(self.wait(entry.record, None, until).await)
    }

    pub async fn cancel(&self, caller: &Caller, id: &InvocationId) -> Result<Record, Problem> {
        self.cancel_if(caller, id, |_| true).await
    }

    /// Refuses a confirmation. Unlike [`Self::cancel`], this does not stop a call that someone else has confirmed.
    pub async fn decline(&self, caller: &Caller, id: &InvocationId) -> Result<Record, Problem> {
        self.cancel_if(caller, id, |record| record.phase == Phase::NeedsConfirmation).await
    }

    /// Each caller has its own request ids, so one always names the caller's own call. An operator who has no such call
    /// is told which other callers in `access` have one.
    pub(crate) async fn own_call(
        &self,
        access: &Access,
        caller: &Caller,
        request_id: &str,
    ) -> Result<InvocationId, Problem> {
        let id = InvocationId::of(&caller.name, request_id);
        if !caller.has_role(Role::Operator) || caller.name == ANONYMOUS {
            return Ok(id);
        }
        match self.find(caller, &id).await {
            Err(missing) if missing.code == Code::INVOCATION_NOT_FOUND => {}
            found => return found.map(|_| id),
        }
        let message = format!("The caller `{}` has no stored call with this request id.", caller.name);
        // One key is read for each caller. A client may poll for a call that does not exist, so this must not scan the
        // ledger.
        let others = access.names().into_iter().filter(|name| *name != caller.name);
        let ids: Vec<InvocationId> = others.map(|name| InvocationId::of(&name, request_id)).collect();
        let reads = stream::iter(ids).map(|id| async move { self.store.ledger.get(&id).await });
        let found: Vec<_> = reads.buffered(CONCURRENT_READS).try_collect().await.unwrap_or_default();
        let readable = found.iter().flatten().filter(|it| self.check_reader(caller, &it.record).is_ok());
        let fix = match readable.map(|entry| entry.record.summary()).collect_vec().as_slice() {
            [] => "Check the id. Name another caller's call by its invocation id, which `skillet invocations` lists."
                .into(),
            calls => format!("Other callers have. Name one by its invocation id: {}.", list_candidates(calls)),
        };
        Err(Problem::new(Code::INVOCATION_NOT_FOUND, message, fix, Retry::SameId))
    }

    async fn cancel_if(
        &self,
        caller: &Caller,
        id: &InvocationId,
        applies: fn(&Record) -> bool,
    ) -> Result<Record, Problem> {
        let entry = self.find(caller, id).await?;
        let cancel =
            |record: &Record| record.cancel(&caller.name, self.store.now()).filter(|_| applies(record));
        let record = self.store.ledger.update(entry, cancel).await?.ok_or_else(call_not_found)?.record;
        if !record.needs_a_job() {
            self.store.queue.withdraw(&record).await;
        }
        // A cancellation can open a ticket, which a wait of no length settles if there is no server.
        Ok(self.wait(record, None, Instant::now()).await)
    }
}

/// Describes calls for a message that asks the reader to pick one.
pub(super) fn list_candidates(calls: &[CallSummary]) -> String {
    let describe = |call: &CallSummary| {
        format!("{} (`{}` by `{}`, {})", call.id, call.skill, call.caller, call.state.as_str())
    };
    let more = (calls.len() > MAX_CANDIDATES).then(|| format!("and {} more", calls.len() - MAX_CANDIDATES));
    calls.iter().take(MAX_CANDIDATES).map(describe).chain(more).join(", ")
}
