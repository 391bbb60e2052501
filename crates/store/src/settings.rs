//! Stores every change of every setting. A setting's value is that of its latest change.
//!
//! Nothing is cached. A call reads the settings that it needs, so every router sees a change as soon as it is stored.

use async_nats::jetstream::message::PublishMessage;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillet_skill::{SettingName, SettingValue};

use crate::{
    Result,
    stream::{Stream, document},
};

const FORMAT: u32 = 1;
const CONCURRENT_READS: usize = 32;

#[derive(Clone)]
pub struct SettingsLog(pub(crate) Stream);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingChange {
    format: u32,
    pub name: SettingName,
    /// A setting's first value has revision 1.
    pub revision: u64,
    pub old: Option<SettingValue>,
    pub new: SettingValue,
    pub by: String,
    pub at: Timestamp,
    pub reason: String,
}

/// A change, and its position among the changes of all settings.
pub struct StoredChange {
    pub change: SettingChange,
    pub position: u64,
}

impl SettingChange {
    pub fn after(
        previous: Option<&Self>,
        name: SettingName,
        new: SettingValue,
        by: &str,
        at: Timestamp,
        reason: String,
    ) -> Self {
        let revision = previous.map_or(1, |previous| previous.revision + 1);
        let old = previous.map(|previous| previous.new.clone());
        Self { format: FORMAT, name, revision, old, new, by: by.into(), at, reason }
    }
}

impl SettingsLog {
    pub async fn latest(&self, name: &SettingName) -> Result<Option<StoredChange>> {
        let Some(message) = self.0.find(format!("changes.{name}")).await? else { return Ok(None) };
        Ok(Some(StoredChange { change: document(&message, FORMAT)?, position: message.sequence }))
    }

    /// The latest change of each of these settings, in the same order.
    pub async fn latest_of(&self, names: Vec<SettingName>) -> Result<Vec<Option<SettingChange>>> {
        let reads = stream::iter(names).map(|name| async move { self.latest(&name).await });
        reads.buffered(CONCURRENT_READS).map_ok(|latest| latest.map(|it| it.change)).try_collect().await
    }

    /// Stores a change if its setting's latest change is still at `previous` (0 for none), and says whether it did.
    pub async fn append(&self, change: &SettingChange, previous: u64) -> Result<bool> {
        let name = &change.name;
        // The name is written first: a surplus name is skipped, but a missing one would hide a setting from the list.
        if previous == 0 {
            let once = PublishMessage::build().expected_last_subject_sequence(0);
            self.0.write(format!("names.{name}"), once).await?;
        }
        self.0.put_if(format!("changes.{name}"), change, previous).await
    }

    /// The names of all settings, in no order. Listing them reads no changes.
    pub async fn names(&self) -> Result<Vec<SettingName>> {
        let messages = self.0.scan("names.*", 0, usize::MAX).await?;
        Ok(messages.iter().filter_map(|message| message.subject.rsplit('.').next()?.parse().ok()).collect())
    }

    /// The first `max` changes after `position`: of one setting, or with `None` of all.
    pub async fn changes(
        &self,
        name: Option<&SettingName>,
        position: u64,
        max: usize,
    ) -> Result<Vec<StoredChange>> {
        let keys = format!("changes.{}", name.map_or("*", SettingName::as_str));
        let messages = self.0.scan(&keys, position, max).await?;
        let read = messages
            .iter()
            .map(|it| Ok(StoredChange { change: document(it, FORMAT)?, position: it.sequence }));
        read.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::{decode, to_json};

    const FORMAT_1: &str = include_str!("../formats/setting-change-1.json");

    #[test]
    fn format_1_is_read_and_written_unchanged() {
        let change: SettingChange = decode("s", FORMAT_1.as_bytes(), FORMAT).unwrap();
        assert_eq!(to_json(&change), FORMAT_1.trim());
    }
}
