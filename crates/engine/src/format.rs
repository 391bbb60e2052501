//! The format that a record is stored in.
//!
//! A process leaves alone any record of a newer format than it knows, and drops the fields that it does not know when
//! it rewrites one. So a record has the oldest format whose readers lose nothing of it.

use crate::{FORMAT, Record, is_default};

pub(crate) const FIRST_FORMAT: u32 = 1;

impl Record {
    /// Sets `format` by what the record holds. The ledger does this before every write, so a transition need not.
    pub fn with_format(self) -> Self {
        let is_unfinished = self.outcome().is_none();
        let needs_format_2 = [
            // A reader of format 1 would drop the tokens.
            !self.tokens.is_empty(),
            // It would forget a verification, the time that one adds, or a cancellation that waits for one.
            !self.progress.verifications.is_empty()
                || self.progress.verified_at.is_some()
                || self.pending_cancellation.is_some(),
            // It would forget that a frozen worker may still send the work.
            self.progress.lost_worker,
            // It would show the call to every end user of its caller.
            self.call.subject.is_some(),
            // It would neither take nor settle the call's business keys.
            !self.call.once.is_empty(),
            // It would drop the result's files.
            self.outcome().is_some_and(|outcome| !outcome.files.is_empty()),
            // It would drop the history, run without the settings, skip a step's confirmation, or end a wait early.
            is_unfinished && !self.history.is_empty(),
            is_unfinished && !self.call.settings.is_empty(),
            is_unfinished && !is_default(&self.call.conditions),
            self.open_confirmation().is_some_and(|request| request.demand.expires.is_some()),
        ];
        Self { format: if needs_format_2.contains(&true) { FORMAT } else { FIRST_FORMAT }, ..self }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_call_with_a_subject_keeps_format_2_after_it_ends_and_so_does_its_summary() {
        let stored = include_str!("../formats/record-2-subject.json");
        let record: Record = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_value(&record).unwrap(), serde_json::from_str::<Value>(stored).unwrap());
        let ended = record.cancel(crate::tests::signed("ann", Timestamp::UNIX_EPOCH)).unwrap();
        let summary = ended.summary();
        assert_eq!((ended.format, summary.format, summary.subject.as_deref()), (2, 2, Some("客户 7")));
    }
}
