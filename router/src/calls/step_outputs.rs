//! Reads the outputs of a waiting call's finished steps, for its ticket.

use std::collections::BTreeMap;

use futures::future::join_all;
use skillet_engine::{Record, StepOutput, StepRecord, StepState};
use skillet_skill::limits;
use skillet_store::Blobs;

/// Returns the start of each output that is stored outside the record, by its step's path. An output that cannot be read
/// is left out, because the rest of the ticket is still of use.
pub(super) async fn starts_of_blobs<'a>(blobs: &Blobs, record: &'a Record) -> BTreeMap<String, String> {
    let read = |step: &'a StepRecord| async move {
        let StepState::Done { output: Some(StepOutput::Blob(file)), .. } = step.state else { return None };
        let start = blobs.read_step(&record.call.id, file, limits::SHOWN_OUTPUT_BYTES as u64).await.ok()?;
        Some((step.path.clone(), start.utf8_chunks().next()?.valid().to_owned()))
    };
    let reads: Vec<_> = record.progress.steps.iter().map(read).collect();
    join_all(reads).await.into_iter().flatten().collect()
}
