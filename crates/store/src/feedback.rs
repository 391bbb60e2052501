//! Stores what routing learns from use: the requests that callers confirmed for each skill, and its last success.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::Name;

use crate::{
    Error, Wakeups, layout,
    stream::{Stream, decode, encode},
};

const FORMAT: u32 = 1;
/// How long a success counts as recent.
pub const SUCCESS_TTL: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone)]
pub struct Feedback {
    stream: Stream,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeedbackEntry {
    /// All of the skill's examples, the oldest first.
    Examples(Vec<LearnedExample>),
    Succeeded(Timestamp),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LearnedExample {
    pub id: String,
    pub caller: String,
    pub query: String,
    pub at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Document {
    format: u32,
    skill: Name,
    #[serde(rename = "lesson")]
    entry: FeedbackEntry,
}

impl Feedback {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream }
    }

    pub async fn record_success(&self, skill: Name) -> Result<(), Error> {
        let subject = format!("{}.succeeded.{skill}", layout::FEEDBACK);
        let document = Document { format: FORMAT, skill, entry: FeedbackEntry::Succeeded(Timestamp::now()) };
        self.stream.write(subject, encode(&document).ttl(SUCCESS_TTL)).await.map(drop)
    }

    /// Replaces a skill's examples if their document is still at the position `previous` (0 for none), and says whether it did.
    pub async fn set_examples(
        &self,
        skill: Name,
        examples: Vec<LearnedExample>,
        previous: u64,
    ) -> Result<bool, Error> {
        let subject = format!("{}.examples.{skill}", layout::FEEDBACK);
        let document = Document { format: FORMAT, skill, entry: FeedbackEntry::Examples(examples) };
        let written =
            self.stream.write(subject, encode(&document).expected_last_subject_sequence(previous)).await?;
        self.stream.wake(layout::FEEDBACK_WAKE.into()).await;
        Ok(written.is_some())
    }

    /// Returns the first entry after `position`, with its own position.
    pub async fn next(
        &self,
        position: u64,
    ) -> Result<Option<(u64, Result<(Name, FeedbackEntry), Error>)>, Error> {
        let message = self.stream.next(&format!("{}.>", layout::FEEDBACK), position).await?;
        Ok(message.map(|message| {
            let document = decode::<Document>(&message.subject, &message.payload, FORMAT);
            (message.sequence, document.map(|document| (document.skill, document.entry)))
        }))
    }

    pub async fn listen(&self) -> Wakeups {
        self.stream.listen(layout::FEEDBACK_WAKE.into()).await
    }
}
