//! The messages of one log in memory, with the limits and conditions that JetStream would apply.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, UNIX_EPOCH},
};

use async_nats::{
    header::{NATS_EXPECTED_LAST_SEQUENCE, NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, NATS_MESSAGE_TTL},
    jetstream::{
        message::{PublishMessage, StreamMessage},
        stream::Config,
    },
};
use jiff::Timestamp;
use tokio::time::Instant;

use super::bus::matches;
use crate::backend::LogState;

#[derive(Default)]
pub(super) struct Messages {
    pub config: Config,
    last_sequence: u64,
    by_sequence: BTreeMap<u64, Stored>,
    by_subject: BTreeSet<(String, u64)>,
    by_expiry: BTreeSet<(Instant, u64)>,
}

struct Stored {
    message: StreamMessage,
    expires: Option<Instant>,
}

impl Messages {
    /// Returns the new message's sequence number, or `None` if its compare-and-set condition did not hold.
    pub fn append(&mut self, subject: String, new: PublishMessage, now: Timestamp) -> Option<u64> {
        let Config { max_messages, max_messages_per_subject, max_age, .. } = self.config;
        let new = new.outbound_message(subject.clone());
        let headers = new.headers.unwrap_or_default();
        let number = |name| headers.get(name)?.as_str().parse::<u64>().ok();
        let previous = self.matching(&subject).max().unwrap_or(0);
        if number(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE).is_some_and(|expected| expected != previous)
            || number(NATS_EXPECTED_LAST_SEQUENCE).is_some_and(|expected| expected != self.last_sequence)
        {
            return None;
        }
        if max_messages_per_subject == 1 {
            self.remove(previous);
        }
        if max_messages > 0 && self.by_sequence.len() as i64 >= max_messages {
            self.remove(*self.state().extent.start());
        }

        self.last_sequence += 1;
        let sequence = self.last_sequence;
        let lifetime = number(NATS_MESSAGE_TTL).map_or(max_age, Duration::from_secs);
        let expires = Instant::now().checked_add(lifetime).filter(|_| !lifetime.is_zero());
        let time = (UNIX_EPOCH + now.as_duration().unsigned_abs()).into();
        let message = StreamMessage { subject: new.subject, sequence, headers, payload: new.payload, time };
        self.by_sequence.insert(sequence, Stored { message, expires });
        self.by_subject.insert((subject, sequence));
        self.by_expiry.extend(expires.map(|at| (at, sequence)));
        Some(sequence)
    }

    pub fn remove(&mut self, sequence: u64) {
        let Some(Stored { message, expires }) = self.by_sequence.remove(&sequence) else { return };
        self.by_subject.remove(&(message.subject.to_string(), sequence));
        if let Some(at) = expires {
            self.by_expiry.remove(&(at, sequence));
        }
    }

    pub fn remove_expired(&mut self) {
        while let Some(&(at, sequence)) = self.by_expiry.first()
            && at <= Instant::now()
        {
            self.remove(sequence);
        }
    }

    pub fn get(&self, sequence: u64) -> Option<&StreamMessage> {
        Some(&self.by_sequence.get(&sequence)?.message)
    }

    /// The sequence numbers of the messages whose subject matches, in no useful order.
    pub fn matching(&self, filter: &str) -> impl Iterator<Item = u64> {
        // Every matching subject starts with the part of the filter before its first wildcard.
        let prefix = filter.split(['*', '>']).next().unwrap_or_default();
        let candidates = self.by_subject.range((prefix.to_owned(), 0)..);
        candidates
            .take_while(move |(subject, _)| subject.starts_with(prefix))
            .filter_map(move |(subject, sequence)| matches(filter, subject).then_some(*sequence))
    }

    /// The messages after `position` whose subject matches, in order.
    pub fn after(&self, filter: &str, position: u64) -> impl Iterator<Item = &StreamMessage> {
        let later = self.by_sequence.range(position.saturating_add(1)..);
        later.map(|(_, stored)| &stored.message).filter(move |message| matches(filter, &message.subject))
    }

    pub fn state(&self) -> LogState {
        let first = self.by_sequence.keys().next().map_or(self.last_sequence + 1, |first| *first);
        let messages = self.by_sequence.len() as u64;
        LogState { extent: first..=self.last_sequence, messages, replicated_since: None }
    }
}
