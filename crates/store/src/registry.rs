//! Stores the registry as a log of events, with one subject for each skill. Every process folds the log for itself.

use async_nats::jetstream::message::StreamMessage;
use futures::{StreamExt, TryStreamExt, stream};
use skillet_registry::{Event, FORMAT};
use skillet_skill::Name;

use crate::{
    Error, Wakeups, layout,
    stream::{Stream, decode, encode},
};

const CONCURRENT_READS: usize = 32;

/// An event that this process cannot read.
pub(crate) struct UnreadableEvent {
    /// The last token of the event's subject, which is usually a skill's name.
    pub about: String,
    pub error: Error,
}

/// Identifies a stored event. The position alone does not: after a wipe or a restore, another event can have it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct EventId {
    pub position: u64,
    /// Unix time in nanoseconds.
    stored_at: i128,
}

impl EventId {
    fn of(message: &StreamMessage) -> Self {
        Self { position: message.sequence, stored_at: message.time.unix_timestamp_nanos() }
    }
}

#[derive(Clone)]
pub struct RegistryLog {
    stream: Stream,
}

impl RegistryLog {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream }
    }

    /// Appends an event if the skill's last event is still at `previous` (0 for none), and says whether it did.
    /// With `end`, the whole log must also still end at that position.
    pub async fn append(&self, event: &Event, previous: u64, end: Option<u64>) -> Result<bool, Error> {
        let subject =
            format!("{}.{}", layout::REGISTRY, event.change.skill().map_or(layout::GOLDEN, Name::as_str));
        let mut message = encode(event).expected_last_subject_sequence(previous);
        if let Some(end) = end {
            message = message.expected_last_sequence(end);
        }
        let written = self.stream.write(subject, message).await?;
        self.stream.wake(layout::REGISTRY_WAKE.into()).await;
        Ok(written.is_some())
    }

    /// Returns the position of the last event of any skill.
    pub async fn end(&self) -> Result<u64, Error> {
        Ok(*self.stream.state().await?.extent.end())
    }

    /// Returns every event, in order. It is an error if one cannot be read.
    pub async fn events(&self) -> Result<Vec<Event>, Error> {
        let events = self.events_between(0, self.latest().await?.position).await?;
        events.into_iter().map(|(_, event)| event.map_err(|unreadable| unreadable.error)).collect()
    }

    pub(crate) async fn latest(&self) -> Result<EventId, Error> {
        // For any narrower wildcard, NATS would walk through every skill's subject.
        Ok(self.stream.last(">").await?.as_ref().map(EventId::of).unwrap_or_default())
    }

    /// Says whether the log still has this very event.
    pub(crate) async fn contains(&self, event: EventId) -> Result<bool, Error> {
        Ok(event.position == 0
            || self.stream.at(event.position).await?.as_ref().map(EventId::of) == Some(event))
    }

    /// Says whether a read that lacks this event may have come from a deposed leader, and not from a new stream.
    pub(crate) async fn may_lag_behind(&self, event: EventId) -> Result<bool, Error> {
        Ok(self
            .stream
            .replicated_since()
            .await?
            .is_some_and(|created| created.as_nanosecond() <= event.stored_at))
    }

    pub(crate) async fn events_between(
        &self,
        position: u64,
        end: u64,
    ) -> Result<Vec<(u64, Result<Event, UnreadableEvent>)>, Error> {
        let messages = stream::iter(position + 1..=end)
            .map(|sequence| self.stream.at(sequence))
            .buffered(CONCURRENT_READS);
        let messages: Vec<_> = messages.try_collect().await?;
        Ok(messages
            .iter()
            .flatten()
            .map(|message| {
                let about = message.subject.trim_start_matches(layout::REGISTRY).trim_start_matches('.');
                let event = decode(&message.subject, &message.payload, FORMAT);
                (message.sequence, event.map_err(|error| UnreadableEvent { about: about.into(), error }))
            })
            .collect())
    }

    pub async fn listen(&self) -> Wakeups {
        self.stream.listen(layout::REGISTRY_WAKE.into()).await
    }
}

/// Reads one event of an export, which holds events as they are stored.
pub fn decode_event(json: &[u8]) -> Result<Event, Error> {
    decode("an event", json, FORMAT)
}

#[cfg(test)]
mod tests {
    use super::*;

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
