//! What can be done with a call once it is accepted.

use jiff::Timestamp;
use skillet_engine::{Call, InvocationId, Phase, Record};
use skillet_skill::{Code, Confirm, Name, Problem, Retry};
use skillet_store::{Entry, Error, ResultWaiter};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    Router,
    access::{Caller, Role},
    calls::fast_path,
};

/// Part of an output's text.
pub(crate) struct Page {
    pub text: String,
    pub next_offset: Option<u64>,
    pub total_bytes: u64,
}

impl Router {
    pub(crate) async fn find(&self, caller: &Caller, id: &InvocationId) -> Result<Entry, Problem> {
        // A call that is being offered is not stored yet.
        let _ = timeout(2 * fast_path::TIMEOUT, self.arrivals.wait_for(id)).await;
        let entry = self.store.ledger.get(id).await?.ok_or_else(not_found)?;
        self.check_reader(caller, &entry.record.call).map(|()| entry)
    }

    pub(crate) fn may_read(&self, caller: &Caller, owner: &str, skill: &Name) -> bool {
        (owner == caller.name || caller.is(Role::Operator)) && self.catalogue.allows(&caller.reach, skill)
    }

    /// Its owner is told that the call exists, or it might take it for lost and make another.
    pub(crate) fn check_reader(&self, caller: &Caller, call: &Call) -> Result<(), Problem> {
        match self.may_read(caller, &call.caller, &call.pin.name) {
            true => Ok(()),
            false if call.caller == caller.name => {
                Err(caller.denied("read this call", "It was accepted, but its skill is no longer allowed."))
            }
            false => Err(not_found()),
        }
    }

    /// The finished call or, when time runs out or the router stops, the call as it stands.
    pub(crate) async fn wait(
        &self,
        mut record: Record,
        expectation: Option<ResultWaiter>,
        until: Instant,
    ) -> Record {
        if Instant::now() < until {
            let follow =
                self.store.ledger.follow(&mut record, expectation, |record| record.outcome().is_some());
            let _ = timeout_at(until, self.stop.run_until_cancelled(follow)).await;
        }
        record
    }

    pub(crate) async fn confirm(&self, caller: &Caller, id: &InvocationId) -> Result<Record, Problem> {
        let entry = self.find(caller, id).await?;
        match entry.record.call.pin.confirm {
            Confirm::Operator => caller.need(&[Role::Operator], "confirm this call")?,
            Confirm::Caller if entry.record.call.caller != caller.name => {
                return Err(caller.denied("confirm this call", "Only its own caller can."));
            }
            _ => {}
        }
        let now = Timestamp::now();
        let entry = self
            .store
            .ledger
            .update(entry, |record| record.confirm(&caller.name, now))
            .await?
            .ok_or_else(not_found)?;
        if entry.record.confirmation.as_ref().is_some_and(|confirmation| confirmation.at == now) {
            self.dispatch(&entry).await;
        }
        Ok(entry.record)
    }

    pub(crate) async fn cancel(&self, caller: &Caller, id: &InvocationId) -> Result<Record, Problem> {
        self.cancel_if(caller, id, |_| true).await
    }

    /// The answer to a request for confirmation, which must not stop a call that someone else has confirmed.
    pub(crate) async fn decline(&self, caller: &Caller, id: &InvocationId) -> Result<Record, Problem> {
        self.cancel_if(caller, id, |record| record.phase == Phase::NeedsConfirmation).await
    }

    async fn cancel_if(
        &self,
        caller: &Caller,
        id: &InvocationId,
        applies: fn(&Record) -> bool,
    ) -> Result<Record, Problem> {
        let entry = self.find(caller, id).await?;
        let cancel =
            |record: &Record| record.cancel(&caller.name, Timestamp::now()).filter(|_| applies(record));
        let record = self.store.ledger.update(entry, cancel).await?.ok_or_else(not_found)?.record;
        if !record.needs_a_job() {
            self.store.queue.withdraw(&record).await;
        }
        Ok(record)
    }

    /// A page ends before a character that would not fit, so `limit` must be at least 4.
    pub(crate) async fn read_output(
        &self,
        caller: &Caller,
        id: &InvocationId,
        offset: u64,
        limit: u64,
    ) -> Result<Page, Problem> {
        let record = self.find(caller, id).await?.record;
        let Some(output) = record.outcome().and_then(|outcome| outcome.ending.output()) else {
            let fix = "Get the invocation: wait if it is still going, and read its problem if it has ended.";
            return Err(Problem::new(
                Code::NO_OUTPUT,
                "The call has not succeeded, so it has no output.",
                fix,
                Retry::SameId,
            ));
        };
        let inline = output.json.as_str().as_bytes();
        let total_bytes =
            output.shortened.as_ref().map_or(inline.len() as u64, |shortened| shortened.whole.bytes);
        let bad_offset = || {
            let message = format!(
                "The offset {offset} is not at a character of this output, which has {total_bytes} bytes."
            );
            Problem::new(
                Code::REQUEST_INVALID,
                message,
                "Use 0, or the next_offset of the page before.",
                Retry::SameId,
            )
        };
        if offset > total_bytes {
            return Err(bad_offset());
        }
        let bytes = match &output.shortened {
            Some(shortened) => {
                self.store.blobs.read_output(&record.call, shortened.whole, offset, limit).await?.to_vec()
            }
            None => inline[offset as usize..total_bytes.min(offset + limit) as usize].to_vec(),
        };
        let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()).to_owned();
        match bytes.first() {
            Some(0x80..0xC0) => return Err(bad_offset()),
            Some(_) if text.is_empty() => return Err(Error::Damaged(format!("the output of {id}")).into()),
            _ => {}
        }
        let end = offset + text.len() as u64;
        Ok(Page { text, next_offset: (end < total_bytes).then_some(end), total_bytes })
    }
}

pub(crate) fn not_found() -> Problem {
    let message = "This caller has no stored call with this id. It is another caller's, its retention has run out, or it was never accepted.";
    Problem::new(
        Code::INVOCATION_NOT_FOUND,
        message,
        "Check the id and the token. Repeat only a request of your own that has just gone unanswered, with the same request_id.",
        Retry::SameId,
    )
}
