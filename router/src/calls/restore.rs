//! After a restore from backup, the ledger shows calls as unfinished that may have been done since.

use skillet_engine::Record;
use skillet_store::{Error, Start, Store};

/// Opens a ticket for each unfinished call with irreversible work, and returns those calls. It is safe to repeat.
///
/// This must run before a router starts: the sweeper would fail the calls that are past their deadline,
/// and tell their callers to call again.
pub async fn mark_restored(store: &Store) -> Result<Vec<Record>, Error> {
    let ledger = &store.ledger;
    let mut unfinished = Vec::new();
    // With no last position, a call that changes meanwhile is still found at its new position.
    ledger
        .summaries(Start::Position(1))
        .await?
        .until(u64::MAX, |call| {
            unfinished.extend(call.summary.finished_at.is_none().then_some(call.summary.id))
        })
        .await?;
    let mut waiting = Vec::new();
    for id in unfinished {
        let Some(entry) = ledger.get(&id).await? else { continue };
        let stored = ledger.update(entry, |record| record.restored(store.now())).await?;
        if let Some(entry) = stored.filter(|entry| entry.record.waits_after_a_restore()) {
            store.queue.withdraw(&entry.record).await;
            waiting.push(entry.record);
        }
    }
    Ok(waiting)
}
