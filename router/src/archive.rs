//! The whole registry as files: `registry.jsonl`, and then `files/DIGEST` for each blob that it names.
//!
//! The first line of `registry.jsonl` is a [`Heading`]. Each other is an event as it is stored, oldest first.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skillet_skill::{Code, FileRef, JsonText, Name, Problem, Retry, text::clip};
use skillet_store::{Change, Event, Example, History};

use crate::{Router, router::interrupted};

const FORMAT: u32 = 1;
pub const INDEX: &str = "registry.jsonl";

#[derive(Serialize, Deserialize)]
struct Heading {
    format: u32,
    events: usize,
    learned: BTreeMap<Name, Vec<Example>>,
}

/// An export whose index has been read, and whose files are still coming.
pub(crate) struct Import {
    events: Vec<Event>,
    learned: BTreeMap<Name, Vec<Example>>,
    awaited: HashMap<String, FileRef>,
}

pub(crate) struct Imported {
    pub skills: usize,
    pub events: usize,
    pub new_events: usize,
}

pub(crate) fn path(file: FileRef) -> String {
    format!("files/{}", file.digest)
}

impl Router {
    /// The index, and the blobs to follow it. An event that cannot be read fails it, so that none is left out.
    pub(crate) async fn export(&self) -> Result<(Bytes, Vec<FileRef>), Problem> {
        let stored = self.store.registry.events_after(0).await?;
        let events = stored.into_iter().map(|(_, event)| event).collect::<Result<Vec<_>, _>>()?;
        let heading = Heading { format: FORMAT, events: events.len(), learned: self.learning.all().await? };
        let lines = [JsonText::new(&heading)].into_iter().chain(events.iter().map(JsonText::new));
        let index = lines.fold(String::new(), |index, line| index + line.as_str() + "\n");
        let mut seen = HashSet::new();
        Ok((index.into(), events.iter().flat_map(Event::files).filter(|file| seen.insert(*file)).collect()))
    }

    pub(crate) async fn start_import(&self, index: &[u8]) -> Result<Import, Problem> {
        let mut lines = index.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        let first = lines.next().unwrap_or_default();
        let format = serde_json::from_slice::<serde_json::Value>(first)
            .ok()
            .and_then(|heading| heading["format"].as_u64());
        if format.is_some_and(|format| format > FORMAT.into()) {
            return Err(refused("The export was made by a newer Skillet.", "Upgrade the routers first."));
        }
        let heading: Heading = serde_json::from_slice(first).map_err(damaged)?;
        let events = lines.map(Event::from_json).collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        if events.len() != heading.events {
            return Err(damaged(format!("it has {} of its {} events", events.len(), heading.events)));
        }
        self.catalogue.catch_up().await?;
        for (skill, theirs) in by_skill(&events) {
            lacks(&self.catalogue.registry.history(skill), &theirs, skill)?;
        }
        let awaited = events.iter().flat_map(Event::files).map(|file| (path(file), file)).collect();
        Ok(Import { events, learned: heading.learned, awaited })
    }

    pub(crate) async fn import_file(
        &self,
        import: &mut Import,
        path: &str,
        content: &Bytes,
    ) -> Result<(), Problem> {
        let file = import
            .awaited
            .remove(path)
            .ok_or_else(|| damaged(format!("no event names {}", clip(path, 80))))?;
        let copy = content.clone();
        if tokio::task::spawn_blocking(move || FileRef::of(&copy)).await.map_err(interrupted)? != file {
            return Err(damaged(format!("{path} is not what its name says")));
        }
        Ok(self.store.blobs.put_file(file, content).await?)
    }

    /// Events go last, so that none names a missing file.
    pub(crate) async fn finish_import(&self, import: Import) -> Result<Imported, Problem> {
        if let Some(path) = import.awaited.keys().next() {
            return Err(damaged(format!("it lacks {path}")));
        }
        let (theirs, mut passed, mut new_events) = (by_skill(&import.events), HashMap::<_, usize>::new(), 0);
        for event in &import.events {
            let skill = event.change.skill();
            let count = passed.entry(skill).or_default();
            *count += 1;
            let so_far = &theirs[&skill][..*count];
            let append = |history: &History| Ok(lacks(history, so_far, skill)?.then(|| event.clone()));
            new_events += usize::from(self.catalogue.amend(skill, append).await?.is_some());
        }
        for (skill, examples) in import.learned {
            self.learning.restore(&skill, &examples).await?;
        }
        self.index.embed_changes().await;
        let published = import.events.iter().filter(|event| matches!(event.change, Change::Published(_)));
        let skills = published.map(|event| event.change.skill()).collect::<HashSet<_>>().len();
        Ok(Imported { skills, events: import.events.len(), new_events })
    }
}

fn by_skill(events: &[Event]) -> BTreeMap<Option<&Name>, Vec<&Event>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    events.iter().for_each(|event| grouped.entry(event.change.skill()).or_default().push(event));
    grouped
}

/// Whether `ours` stops short of `theirs`. An error if neither is the start of the other.
fn lacks(ours: &History, theirs: &[&Event], skill: Option<&Name>) -> Result<bool, Problem> {
    if ours.events.iter().zip(theirs).all(|((_, own), other)| **own == **other) {
        return Ok(ours.events.len() < theirs.len());
    }
    let what = skill.map_or("The golden set".into(), |name| format!("`{name}`"));
    Err(refused(
        &format!("{what} has another history here than in the export."),
        "Import into a fresh cluster.",
    ))
}

pub(crate) fn damaged(why: impl std::fmt::Display) -> Problem {
    refused(&format!("The export is damaged: {why}."), "Use a whole file from `skillet export`.")
}

fn refused(message: &str, fix: &str) -> Problem {
    Problem::new(Code::IMPORT_REFUSED, message, fix, Retry::Never)
}
