//! What use has taught about each skill: the requests that callers confirmed, and its last success.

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
pub const RECENT: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone)]
pub struct Feedback {
    stream: Stream,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lesson {
    /// All of the skill's, oldest first.
    Examples(Vec<Example>),
    Succeeded(Timestamp),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    pub id: String,
    pub caller: String,
    pub query: String,
    pub at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Document {
    format: u32,
    skill: Name,
    lesson: Lesson,
}

impl Feedback {
    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream }
    }

    pub async fn note_success(&self, skill: Name) -> Result<(), Error> {
        let subject = format!("{}.succeeded.{skill}", layout::FEEDBACK);
        let document = Document { format: FORMAT, skill, lesson: Lesson::Succeeded(Timestamp::now()) };
        self.stream.write(subject, encode(&document).ttl(RECENT)).await.map(drop)
    }

    /// Replaces a skill's examples if they still stand at `previous` (0 for none), and says whether it did.
    pub async fn set_examples(
        &self,
        skill: Name,
        examples: Vec<Example>,
        previous: u64,
    ) -> Result<bool, Error> {
        let subject = format!("{}.examples.{skill}", layout::FEEDBACK);
        let document = Document { format: FORMAT, skill, lesson: Lesson::Examples(examples) };
        let written =
            self.stream.write(subject, encode(&document).expected_last_subject_sequence(previous)).await?;
        self.stream.wake(layout::FEEDBACK_WAKE.into()).await;
        Ok(written.is_some())
    }

    /// The first lesson after `position`, with its own position.
    pub async fn next(&self, position: u64) -> Result<Option<(u64, Result<(Name, Lesson), Error>)>, Error> {
        let message = self.stream.next(&format!("{}.>", layout::FEEDBACK), position).await?;
        Ok(message.map(|message| {
            let document = decode::<Document>(&message.subject, &message.payload, FORMAT);
            (message.sequence, document.map(|document| (document.skill, document.lesson)))
        }))
    }

    pub async fn listen(&self) -> Wakeups {
        self.stream.listen(layout::FEEDBACK_WAKE.into()).await
    }
}
