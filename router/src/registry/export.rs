//! Exports the whole registry, or one package, as a stream of files.
//!
//! An export is `registry.jsonl`, followed by `files/DIGEST` for each blob that it names. The first line of
//! `registry.jsonl` is a [`Header`]. Each further line is an event as it is stored, the oldest first.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skillet_proto::pieces::EXPORT_INDEX;
use skillet_registry::{Event, Requester};
use skillet_skill::{FileRef, JsonText, Name, Problem};
use skillet_store::{LearnedExample, SettingChange};

use super::Registry;
use crate::{access::SkillScope, settings::SettingsService};

/// The newest format. An export has it only if it holds settings or a subject, which a reader of format 1 would drop.
pub(super) const FORMAT: u32 = 2;

/// Each file's path and content. Only one file is in memory at a time.
pub(crate) type Files = BoxStream<'static, Result<(String, Bytes), Problem>>;

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    format: u32,
    /// The number of lines that follow, by which a truncated file is recognised.
    pub events: usize,
    pub learned: BTreeMap<Name, Vec<LearnedExample>>,
    /// Every change of a setting, the oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<SettingChange>,
}

impl Registry {
    /// Fails if any event cannot be read, so that an export never silently lacks one.
    pub(crate) async fn export(&self) -> Result<Files, Problem> {
        let events = self.store.registry.events().await?;
        let learned = self.routing.learning.export().await?;
        let settings = SettingsService(&self.store).export().await?;
        let has_subjects = learned.values().flatten().any(|example| example.subject.is_some());
        let format = if has_subjects || !settings.is_empty() { FORMAT } else { 1 };
        let header = JsonText::new(&Header { format, events: events.len(), learned, settings });
        let lines = [header].into_iter().chain(events.iter().map(JsonText::new));
        let index = lines.fold(String::new(), |index, line| index + line.as_str() + "\n");
        let blobs = events.iter().flat_map(Event::files).unique();
        let blobs = self.read_files(blobs.map(|file| (blob_path(file), file)).collect());
        Ok(stream::iter([Ok((EXPORT_INDEX.into(), index.into()))]).chain(blobs).boxed())
    }

    pub(crate) async fn export_package(&self, scope: &SkillScope, skill: &str) -> Result<Files, Problem> {
        self.catalogue.catch_up().await?;
        let version = self.catalogue.resolve(skill, &Requester::default(), scope).await?;
        Ok(self.read_files(version.pin.package.files.clone().into_iter().collect()))
    }

    fn read_files(&self, files: Vec<(String, FileRef)>) -> Files {
        let blobs = self.store.blobs.clone();
        let read = move |(path, file)| {
            let blobs = blobs.clone();
            async move { Ok((path, blobs.get(file).await?)) }
        };
        stream::iter(files).then(read).boxed()
    }
}

pub(super) fn blob_path(file: FileRef) -> String {
    format!("files/{}", file.digest)
}
