//! The registry is a log of events, one subject per skill. Every process folds it for itself.

use async_nats::jetstream::message::StreamMessage;
use futures::{StreamExt, TryStreamExt, stream};
use skillet_registry::{Event, FORMAT};
use skillet_skill::Name;

use crate::{
    Error, Wakeups, layout,
    stream::{Stream, decode, encode},
};

const READS_IN_FLIGHT: usize = 32;

/// An event that this process cannot read.
pub struct Unreadable {
    /// The end of its subject, which is usually a skill's name.
    pub about: String,
    pub error: Error,
}

/// Tells one event from any other. After a wipe or a restore, another can have its position.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Mark {
    pub position: u64,
    /// In nanoseconds.
    stored_at: i128,
}

impl Mark {
    fn of(message: &StreamMessage) -> Self {
        Self { position: message.sequence, stored_at: message.time.unix_timestamp_nanos() }
    }
}

#[derive(Clone)]
pub struct Registry {
    stream: Stream,
}

impl Registry {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream }
    }

    /// Appends an event if the skill's last one is still at `previous` (0 for none), and says whether it did.
    /// With `end`, the whole registry must still end there too.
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

    /// The position of the last event of any skill.
    pub async fn end(&self) -> Result<u64, Error> {
        Ok(*self.stream.state().await?.extent.end())
    }

    /// Every event after `position`, in order, each with its own position.
    pub async fn events_after(&self, position: u64) -> Result<Vec<(u64, Result<Event, Unreadable>)>, Error> {
        self.events_between(position, self.latest().await?.position).await
    }

    pub(crate) async fn latest(&self) -> Result<Mark, Error> {
        // For any narrower wildcard, NATS would walk through every skill's subject.
        Ok(self.stream.last(">").await?.as_ref().map(Mark::of).unwrap_or_default())
    }

    /// Whether that very event is still there.
    pub(crate) async fn holds(&self, mark: Mark) -> Result<bool, Error> {
        Ok(mark.position == 0 || self.stream.at(mark.position).await?.as_ref().map(Mark::of) == Some(mark))
    }

    /// Whether an answer that lacks this event can have come from a deposed leader of the stream that had it.
    pub(crate) async fn may_lag_behind(&self, mark: Mark) -> Result<bool, Error> {
        Ok(self
            .stream
            .replicated_since()
            .await?
            .is_some_and(|created| created.as_nanosecond() <= mark.stored_at))
    }

    pub(crate) async fn events_between(
        &self,
        position: u64,
        end: u64,
    ) -> Result<Vec<(u64, Result<Event, Unreadable>)>, Error> {
        let messages = stream::iter(position + 1..=end)
            .map(|sequence| self.stream.at(sequence))
            .buffered(READS_IN_FLIGHT);
        let messages: Vec<_> = messages.try_collect().await?;
        Ok(messages
            .iter()
            .flatten()
            .map(|message| {
                let about = message.subject.trim_start_matches(layout::REGISTRY).trim_start_matches('.');
                let event = decode(&message.subject, &message.payload, FORMAT);
                (message.sequence, event.map_err(|error| Unreadable { about: about.into(), error }))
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
