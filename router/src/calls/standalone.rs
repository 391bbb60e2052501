//! What differs when the call service runs in a command with no server: there are no tickets, and memory is bounded.

use std::collections::VecDeque;

use parking_lot::Mutex;
use skillet_engine::{Call, Ending, FallbackKind, InvocationId, Outcome, Phase, Record};
use skillet_skill::Effects;
use skillet_store::{Error, Store};

/// Calls with effects are all kept, since to forget one is to risk running it again.
pub(super) const KEPT_WITHOUT_EFFECTS: usize = 256;

pub(super) struct Standalone {
    store: Store,
    /// The stored calls without effects, oldest first.
    forgettable: Mutex<VecDeque<InvocationId>>,
}

impl Standalone {
    pub fn new(store: Store) -> Self {
        Self { store, forgettable: Mutex::default() }
    }

    /// Whether no worker will change the call. No other process can confirm it, or resolve its ticket.
    pub fn has_nothing_to_wait_for(record: &Record) -> bool {
        !record.needs_a_job()
    }

    /// Ends a call that has an open ticket as failed, with the ticket's cause. Returns any other call unchanged.
    pub async fn fail_open_ticket(&self, record: Record) -> Record {
        let fail = async {
            record.open_ticket()?;
            let ledger = &self.store.ledger;
            let entry = ledger.get(&record.call.id).await.ok()??;
            let failed = ledger.update(entry, |record| self.failed(record)).await.ok()??;
            ledger.drop_pointer(&record.call.id).await.ok()?;
            Some(failed.record)
        };
        fail.await.unwrap_or(record)
    }

    /// Notes a new call, and forgets the oldest calls without effects beyond the limit.
    pub async fn note_accepted(&self, call: &Call) -> Result<(), Error> {
        if call.pin.effects != Effects::None {
            return Ok(());
        }
        let surplus: Vec<InvocationId> = {
            let mut forgettable = self.forgettable.lock();
            forgettable.push_back(call.id.clone());
            let surplus = forgettable.len().saturating_sub(KEPT_WITHOUT_EFFECTS);
            forgettable.drain(..surplus).collect()
        };
        for id in surplus {
            if self.store.ledger.get(&id).await?.is_some_and(|entry| entry.record.needs_a_job()) {
                // An accepted call must finish, so it is looked at again with the next call.
                self.forgettable.lock().push_front(id);
            } else {
                self.store.blobs.drop_outputs(&id).await?;
                self.store.ledger.remove(&id).await?;
            }
        }
        Ok(())
    }

    fn failed(&self, record: &Record) -> Option<Record> {
        let ticket = record.open_ticket()?;
        let cause =
            ticket.cause.saying(format!("{} With a server, this would open a ticket.", ticket.cause.message));
        let outcome = Outcome::without_a_run(Ending::Failed(cause), self.store.now());
        let phase = Phase::Finished(Outcome { logs: ticket.logs.clone(), ..outcome }.into());
        let mut progress = record.progress.clone().closed();
        progress.fallbacks.retain(|fallback| !matches!(fallback.kind, FallbackKind::Human));
        Some(Record { phase, progress, ticket: None, ..record.clone() }.with_tokens(Default::default()))
    }
}
