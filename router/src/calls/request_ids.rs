//! Finds a call by its `request_id`. The id alone is no key, since each caller has its own ids, so an operator may need
//! help to find another caller's call.

use futures::{StreamExt, TryStreamExt, stream};
use skillet_engine::{CallSummary, InvocationId};
use skillet_skill::{Code, Problem, Retry};
use skillet_store::Error;

use super::service::Calls;
use crate::access::{ANONYMOUS, Access, Caller, Role};

const MAX_CANDIDATES: usize = 10;
const CONCURRENT_READS: usize = 32;

impl Calls {
    /// A request id always names the caller's own call. An operator who has no such call is told which other callers
    /// in `access` have one.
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
        let fix = match self.calls_of_others(access, caller, request_id).await {
            Ok(others) if !others.is_empty() => {
                format!("Other callers have. Name one by its invocation id: {}.", list_candidates(&others))
            }
            _ => "Check the id. Name another caller's call by its invocation id, which `skillet invocations` lists."
                .into(),
        };
        Err(Problem::new(Code::INVOCATION_NOT_FOUND, message, fix, Retry::SameId))
    }

    /// Reads one key for each caller. A client may poll for a call that does not exist, so this must not scan the ledger.
    async fn calls_of_others(
        &self,
        access: &Access,
        caller: &Caller,
        request_id: &str,
    ) -> Result<Vec<CallSummary>, Error> {
        let others = access.names().into_iter().filter(|name| *name != caller.name);
        let ids: Vec<InvocationId> = others.map(|name| InvocationId::of(&name, request_id)).collect();
        let reads = stream::iter(ids).map(|id| async move { self.store.ledger.get(&id).await });
        let found: Vec<_> = reads.buffered(CONCURRENT_READS).try_collect().await?;
        let readable =
            found.iter().flatten().filter(|entry| self.check_reader(caller, &entry.record.call).is_ok());
        Ok(readable.map(|entry| entry.record.summary()).collect())
    }
}

/// Describes calls for a message that asks the reader to pick one.
pub(super) fn list_candidates(calls: &[CallSummary]) -> String {
    let describe = |call: &CallSummary| {
        format!("{} (`{}` by `{}`, {})", call.id, call.skill, call.caller, call.state.as_str())
    };
    let mut listed: Vec<String> = calls.iter().take(MAX_CANDIDATES).map(describe).collect();
    if calls.len() > MAX_CANDIDATES {
        listed.push(format!("and {} more", calls.len() - MAX_CANDIDATES));
    }
    listed.join(", ")
}
