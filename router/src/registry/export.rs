//! The whole registry as files: `registry.jsonl`, and then `files/DIGEST` for each blob that it names.
//!
//! The first line of `registry.jsonl` is a [`Heading`]. Each other is an event as it is stored, oldest first.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skillet_skill::{Code, FileRef, JsonText, Name, Problem, Retry, text::clip};
use skillet_store::{Change, Event, Example, History};

use crate::{
    Router,
    access::{Caller, SkillScope},
    registry::catalogue::{MOST_RACES, Scope, too_many_races},
    registry::composition::View,
    router::interrupted,
};

const FORMAT: u32 = 1;
pub const INDEX: &str = skillet_proto::pieces::EXPORT_INDEX;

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
        let events = stored
            .into_iter()
            .map(|(_, event)| event.map_err(|it| it.error))
            .collect::<Result<Vec<_>, _>>()?;
        let heading = Heading { format: FORMAT, events: events.len(), learned: self.learning.all().await? };
        let lines = [JsonText::new(&heading)].into_iter().chain(events.iter().map(JsonText::new));
        let index = lines.fold(String::new(), |index, line| index + line.as_str() + "\n");
        let mut seen = HashSet::new();
        Ok((index.into(), events.iter().flat_map(Event::files).filter(|file| seen.insert(*file)).collect()))
    }

    pub(crate) async fn start_import(&self, by: &Caller, index: &[u8]) -> Result<Import, Problem> {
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
            let ours = self.catalogue.registry.history(skill);
            if lacks(&ours, &theirs, skill)?
                && let Some(skill) = skill
            {
                self.authorise(by, skill, &ours, None)?;
                folded(&theirs).versions.values().try_for_each(|stored| by.need_pool(&stored.pin.pool))?;
            }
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
        let mut checked_until = None;
        'events: for event in &import.events {
            let skill = event.change.skill();
            let count = passed.entry(skill).or_default();
            *count += 1;
            let so_far = &theirs[&skill][..*count];
            for _ in 0..MOST_RACES {
                let basis = self.catalogue.basis(skill).await?;
                if !lacks(&basis.history, so_far, skill)? {
                    continue 'events;
                }
                // Checked at the start, and again whenever someone else has changed the registry.
                if checked_until != Some(basis.end) {
                    self.check_merge(&theirs).await?;
                }
                let _turn = self.catalogue.turns.lock().await;
                if self.catalogue.append(event, &basis, Scope::Registry).await? {
                    checked_until = Some(basis.end + 1);
                    new_events += 1;
                    continue 'events;
                }
            }
            return Err(too_many_races());
        }
        for (skill, examples) in import.learned {
            self.learning.restore(&skill, &examples).await?;
        }
        self.index.embed_changes().await;
        let published = import.events.iter().filter(|event| matches!(event.change, Change::Published(_)));
        let skills = published.map(|event| event.change.skill()).collect::<HashSet<_>>().len();
        Ok(Imported { skills, events: import.events.len(), new_events })
    }

    /// Refuses an export that would close a cycle with skills that have moved on here. One that the export has by
    /// itself is let in, so that any registry can be restored.
    async fn check_merge(&self, theirs: &BTreeMap<Option<&Name>, Vec<&Event>>) -> Result<(), Problem> {
        let here = |skill: &Name| self.catalogue.registry.history(skill).events.len();
        let exported: Vec<(Name, Arc<History>)> = theirs
            .iter()
            .filter_map(|(skill, events)| Some(((*skill)?.clone(), folded(events).into())))
            .collect();
        if exported.iter().all(|(skill, history)| here(skill) <= history.events.len()) {
            return Ok(());
        }
        let mut added = exported.clone();
        added.retain(|(skill, history)| here(skill) < history.events.len());
        let alone = View::new(&self.catalogue, exported, None);
        let merged = View::new(&self.catalogue, added.clone(), None);
        for (_, history) in &added {
            for stored in history.serving().collect::<Vec<_>>() {
                if let Err(cycle) = merged.check_for_a_cycle(stored, &SkillScope::All).await
                    && alone.cycle_through(stored).await?.is_none()
                {
                    let is_a_cycle = cycle.code == Code::RELEASE_REFUSED;
                    return Err(if is_a_cycle {
                        refused(&cycle.message, "Import into a fresh cluster.")
                    } else {
                        cycle
                    });
                }
            }
        }
        Ok(())
    }
}

fn folded(events: &[&Event]) -> History {
    let mut history = History::default();
    events.iter().zip(1..).for_each(|(event, position)| history.apply(position, Event::clone(event).into()));
    history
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
