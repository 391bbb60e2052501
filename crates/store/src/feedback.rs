//! Stores what routing learns from use: the requests that callers confirmed for each skill, and its last success.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::Name;

use crate::{
    Result, Wakeups, layout,
    stream::{Stream, document},
};

/// The newest format. Only examples of which one has a subject need it, since a reader of format 1 would drop that.
const FORMAT: u32 = 2;
const FIRST_FORMAT: u32 = 1;
/// How long a success counts as recent.
pub const SUCCESS_TTL: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone)]
pub struct Feedback(pub(crate) Stream);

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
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
    pub async fn record_success(&self, skill: Name) -> Result<()> {
        let key = format!("succeeded.{skill}");
        let entry = FeedbackEntry::Succeeded(Timestamp::now());
        self.0.put(key, &Document { format: FIRST_FORMAT, skill, entry }, SUCCESS_TTL).await
    }

    /// Replaces a skill's examples if their document is still at the position `previous` (0 for none), and says whether it did.
    pub async fn set_examples(&self, skill: Name, new: Vec<LearnedExample>, previous: u64) -> Result<bool> {
        let key = format!("examples.{skill}");
        let format = if new.iter().any(|example| example.subject.is_some()) { FORMAT } else { FIRST_FORMAT };
        let document = Document { format, skill, entry: FeedbackEntry::Examples(new) };
        let is_stored = self.0.put_if(key, &document, previous).await?;
        self.0.wake(layout::FEEDBACK_WAKE).await;
        Ok(is_stored)
    }

    /// Returns the first entry after `position`, with its own position.
    pub async fn next(&self, position: u64) -> Result<Option<(u64, Result<(Name, FeedbackEntry)>)>> {
        let Some(message) = self.0.log.next(&self.0.subject(">"), position).await? else { return Ok(None) };
        let entry = document(&message, FORMAT).map(|Document { skill, entry, .. }| (skill, entry));
        Ok(Some((message.sequence, entry)))
    }

    pub async fn listen(&self) -> Wakeups {
        self.0.listen(layout::FEEDBACK_WAKE).await
    }
}
