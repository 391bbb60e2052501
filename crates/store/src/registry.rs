//! Stores the registry as a log of events, with one subject for each skill. Every process folds the log for itself.

use async_nats::jetstream::message::StreamMessage;
use futures::{StreamExt, TryStreamExt, stream};
use skillet_registry::{Event, FORMAT};
use skillet_skill::Name;

use crate::{
    Result, Wakeups, layout,
    stream::{Stream, decode, document, encode},
};

const CONCURRENT_READS: usize = 32;

#[derive(Clone)]
pub struct RegistryLog(pub(crate) Stream);

impl RegistryLog {
    /// Appends an event if the skill's last event is still at `previous` (0 for none), and says whether it did.
    /// With `end`, the whole log must also still end at that position.
    pub async fn append(&self, event: &Event, previous: u64, end: Option<u64>) -> Result<bool> {
        let key = event.change.skill().map_or(layout::GOLDEN, Name::as_str);
        let mut message = encode(event).expected_last_subject_sequence(previous);
        if let Some(end) = end {
            message = message.expected_last_sequence(end);
        }
        let is_stored = self.0.write(key, message).await?;
        self.0.wake(layout::REGISTRY_WAKE).await;
        Ok(is_stored)
    }

    /// Returns the position of the last event of any skill.
    pub async fn end(&self) -> Result<u64> {
        Ok(*self.0.log.state().await?.extent.end())
    }

    /// Returns every event, in order. It is an error if one cannot be read.
    pub async fn events(&self) -> Result<Vec<Event>> {
        let end = self.latest().await?.map_or(0, |latest| latest.sequence);
        self.between(0, end).await?.iter().map(|message| document(message, FORMAT)).collect()
    }

    pub(crate) async fn latest(&self) -> Result<Option<StreamMessage>> {
        // For any narrower wildcard, NATS would walk through every skill's subject.
        self.0.log.last(">").await
    }

    /// The stored events after `position`, up to and including `end`.
    pub(crate) async fn between(&self, position: u64, end: u64) -> Result<Vec<StreamMessage>> {
        let reads = stream::iter(position + 1..=end).map(|sequence| self.0.log.at(sequence));
        let messages: Vec<_> = reads.buffered(CONCURRENT_READS).try_collect().await?;
        Ok(messages.into_iter().flatten().collect())
    }

    pub async fn listen(&self) -> Wakeups {
        self.0.listen(layout::REGISTRY_WAKE).await
    }
}

/// Reads one event of an export, which holds events as they are stored.
pub fn decode_event(json: &[u8]) -> Result<Event> {
    decode("an event", json, FORMAT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    /// Each kind of event as format 1 stores it. Every later version must read these lines.
    const FORMAT_1: &str = include_str!("../formats/registry-events-1.jsonl");

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        for line in FORMAT_1.lines() {
            assert_eq!(serde_json::to_string(&decode_event(line.as_bytes()).unwrap()).unwrap(), line);
        }
    }

    #[test]
    fn a_newer_format_is_told_apart_from_damage() {
        assert!(matches!(
            decode::<Event>("s", br#"{"format":2,"shape":"new"}"#, FORMAT),
            Err(Error::NewerFormat(_))
        ));
        assert!(matches!(decode::<Event>("s", br#"{"format":1}"#, FORMAT), Err(Error::Damaged(_))));
    }
}
