//! Finds other callers' calls by `request_id`, for an operator. The id alone is no key: each caller has its own.

use futures::{StreamExt, TryStreamExt, stream};
use skillet_engine::{CallSummary, InvocationId};
use skillet_skill::{Code, Problem, Retry, text::clip};
use skillet_store::{Error, Start};

use crate::{
    Router,
    access::{ANONYMOUS, Access, Caller, Role},
    calls::tickets::no_ticket,
};

const MOST_CANDIDATES: usize = 10;
const READS_AT_ONCE: usize = 32;

impl Router {
    /// A request id always names the caller's own call. An operator who has none is told of the others.
    pub(crate) async fn own_call(
        &self,
        access: &Access,
        caller: &Caller,
        request_id: &str,
    ) -> Result<InvocationId, Problem> {
        let id = InvocationId::of(&caller.name, request_id);
        if !caller.is(Role::Operator) || caller.name == ANONYMOUS {
            return Ok(id);
        }
        match self.find(caller, &id).await {
            Err(missing) if missing.code == Code::INVOCATION_NOT_FOUND => {}
            found => return found.map(|_| id),
        }
        let message = format!("The caller `{}` has no stored call with this request id.", caller.name);
        let fix = match self.calls_of_others(access, caller, request_id).await {
            Ok(others) if !others.is_empty() => {
                format!("Other callers have. Name one by its invocation id: {}.", candidates(&others))
            }
            _ => "Check the id. Name another caller's call by its invocation id, which `skillet invocations` lists."
                .into(),
        };
        Err(Problem::new(Code::INVOCATION_NOT_FOUND, message, fix, Retry::SameId))
    }

    /// The one call, of any caller, whose ticket a request id can mean. Open tickets come first.
    pub(crate) async fn call_with_a_ticket(
        &self,
        caller: &Caller,
        request_id: &str,
    ) -> Result<InvocationId, Problem> {
        let (mut calls, mut position) = (Vec::new(), 0);
        while let Some((at, record)) = self.store.ledger.next_waiting(position).await? {
            position = at;
            let is_it = record.call.request_id == request_id && record.open_ticket().is_some();
            if is_it && self.check_reader(caller, &record.call).is_ok() {
                calls.push(record.summary());
            }
        }
        if calls.is_empty() {
            let own = InvocationId::of(&caller.name, request_id);
            if self.store.ledger.get(&own).await?.is_some_and(|entry| entry.record.ticket.is_some()) {
                return Ok(own);
            }
            calls = self.calls_named(caller, request_id).await?;
        }
        match calls.as_slice() {
            [] => Err(no_ticket().saying("No stored call that this caller may read has this id.")),
            [only] => Ok(only.id.clone()),
            several => Err(Problem::new(
                Code::REQUEST_INVALID,
                format!(
                    "{} callers have a call with the request id {:?}.",
                    several.len(),
                    clip(request_id, 80)
                ),
                format!("Name one by its invocation id: {}.", candidates(several)),
                Retry::SameId,
            )),
        }
    }

    /// Reads one key for each caller. A client may poll for a call that does not exist, so this must not scan the ledger.
    async fn calls_of_others(
        &self,
        access: &Access,
        caller: &Caller,
        request_id: &str,
    ) -> Result<Vec<CallSummary>, Error> {
        let ids: Vec<InvocationId> = access
            .names()
            .iter()
            .filter(|name| **name != caller.name)
            .map(|name| InvocationId::of(name, request_id))
            .collect();
        let reads = stream::iter(ids)
            .map(|id| async move { self.store.ledger.get(&id).await })
            .buffered(READS_AT_ONCE);
        let found: Vec<_> = reads.try_collect().await?;
        let readable =
            found.iter().flatten().filter(|entry| self.check_reader(caller, &entry.record.call).is_ok());
        Ok(readable.map(|entry| entry.record.summary()).collect())
    }

    /// Reads the outline of every stored call.
    async fn calls_named(&self, caller: &Caller, request_id: &str) -> Result<Vec<CallSummary>, Error> {
        let _turn = self.surveys.acquire().await;
        let (ledger, mut calls) = (&self.store.ledger, Vec::new());
        let last = *ledger.extent().await?.end();
        let outlines = ledger.summaries(Start::Position(1)).await?;
        outlines
            .until(last, |listed| {
                let call = listed.summary;
                if call.request_id == request_id && self.may_read(caller, &call.caller, &call.skill) {
                    calls.push(call);
                }
            })
            .await?;
        Ok(calls)
    }
}

fn candidates(calls: &[CallSummary]) -> String {
    let describe = |call: &CallSummary| {
        format!("{} (`{}` by `{}`, {})", call.id, call.skill, call.caller, call.state.as_str())
    };
    let mut listed: Vec<String> = calls.iter().take(MOST_CANDIDATES).map(describe).collect();
    if calls.len() > MOST_CANDIDATES {
        listed.push(format!("and {} more", calls.len() - MOST_CANDIDATES));
    }
    listed.join(", ")
}
