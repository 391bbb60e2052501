//! Imports an export. Each skill's history here must be a prefix of its history in the export, or the other way round,
//! so an import can be repeated and never rewrites anything.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Display,
    sync::Arc,
};

use bytes::Bytes;
use itertools::Itertools;
use skillet_proto::pieces::EXPORT_INDEX;
use skillet_registry::{Change, Event, History, Preview, Source};
use skillet_skill::{Code, FileRef, Name, Problem, Retry, text::clip};
use skillet_store::{LearnedExample, SettingChange, decode_event};
use tokio::sync::SemaphorePermit;

use super::{
    Catalogue, Registry,
    export::{FORMAT, Header, blob_path},
    service::{MAX_APPEND_ATTEMPTS, too_many_conflicts},
};
use crate::{access::Caller, problems::interrupted, settings::SettingsService};

const USE_A_FRESH_CLUSTER: &str = "Import into a fresh cluster.";

/// An import whose files are still arriving.
pub(crate) struct Import<'a> {
    registry: &'a Registry,
    by: &'a Caller,
    /// `None` until the first file has arrived.
    index: Option<Index>,
    _permit: Option<SemaphorePermit<'a>>,
}

pub(crate) struct Imported {
    pub skills: usize,
    pub events: usize,
    pub new_events: usize,
    pub new_setting_changes: usize,
}

struct Index {
    events: Vec<Event>,
    learned: BTreeMap<Name, Vec<LearnedExample>>,
    settings: Vec<SettingChange>,
    /// The blobs that have not arrived yet, by path.
    missing: HashMap<String, FileRef>,
}

/// The events of each skill, and under `None` those of the golden set.
type EventsBySkill<'a> = BTreeMap<Option<&'a Name>, Vec<&'a Event>>;

impl<'a> Import<'a> {
    /// Waits until another upload is allowed.
    pub async fn start(registry: &'a Registry, by: &'a Caller) -> Self {
        Self { registry, by, index: None, _permit: registry.uploads.acquire().await }
    }

    pub async fn add_file(&mut self, path: &str, content: Bytes) -> Result<(), Problem> {
        let Some(index) = &mut self.index else {
            let index = if path == EXPORT_INDEX { Index::parse(&content)? } else { return Err(no_index()) };
            self.authorise(&index).await?;
            SettingsService(&self.registry.store).not_yet_imported(&index.settings).await?;
            self.index = Some(index);
            return Ok(());
        };
        let unknown = || damaged(format!("no event names {}", clip(path, 80)));
        let file = index.missing.remove(path).ok_or_else(unknown)?;
        let copy = content.clone();
        if tokio::task::spawn_blocking(move || FileRef::of(&copy)).await.map_err(interrupted)? != file {
            return Err(damaged(format!("{path} is not what its name says")));
        }
        Ok(self.registry.store.blobs.put_file(file, &content).await?)
    }

    /// Stores the events. They go last, so that no event names a missing file.
    pub async fn finish(self) -> Result<Imported, Problem> {
        let Index { events, learned, settings, missing } = self.index.ok_or_else(no_index)?;
        if let Some(path) = missing.keys().next() {
            return Err(damaged(format!("it lacks {path}")));
        }
        // Settings go before skills, so that no skill is live without them.
        let new_setting_changes = SettingsService(&self.registry.store).import(&settings).await?;
        let new_events = append_new(self.registry, &events).await?;
        let routing = &self.registry.routing;
        for (skill, examples) in learned {
            routing.learning.import(&skill, &examples).await?;
        }
        routing.embed_changes().await;
        let published = events.iter().filter(|event| matches!(event.change, Change::Published(_)));
        let skills = published.map(|event| event.change.skill()).unique().count();
        Ok(Imported { skills, events: events.len(), new_events, new_setting_changes })
    }

    /// Requires the caller to be allowed to change each skill that the import would change.
    async fn authorise(&self, index: &Index) -> Result<(), Problem> {
        let catalogue = &self.registry.catalogue;
        catalogue.catch_up().await?;
        for (skill, exported) in by_skill(&index.events) {
            let here = catalogue.mirror.history(skill);
            if is_behind(&here, &exported, skill)?
                && let Some(skill) = skill
            {
                catalogue.authorise(self.by, skill, &here, None)?;
                fold(&exported).versions.values().try_for_each(|it| self.by.require_pool(&it.pin.pool))?;
            }
        }
        Ok(())
    }
}

impl Index {
    fn parse(content: &[u8]) -> Result<Self, Problem> {
        let mut lines = content.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
        let first = lines.next().unwrap_or_default();
        let format =
            serde_json::from_slice::<serde_json::Value>(first).ok().and_then(|it| it["format"].as_u64());
        if format.is_some_and(|format| format > FORMAT.into()) {
            return Err(refused("The export was made by a newer Skillet.", "Upgrade the routers first."));
        }
        let header: Header = serde_json::from_slice(first).map_err(damaged)?;
        let events = lines.map(decode_event).collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        if events.len() != header.events {
            return Err(damaged(format!("it has {} of its {} events", events.len(), header.events)));
        }
        let missing = events.iter().flat_map(Event::files).map(|file| (blob_path(file), file)).collect();
        Ok(Self { events, learned: header.learned, settings: header.settings, missing })
    }
}

/// Appends each event that the registry lacks, in order, and returns how many those were.
async fn append_new(registry: &Registry, events: &[Event]) -> Result<usize, Problem> {
    let exported = by_skill(events);
    let mut counts = HashMap::<_, usize>::new();
    let mut checked_until = None;
    let mut appended = 0;
    'events: for event in events {
        let skill = event.change.skill();
        let count = counts.entry(skill).or_default();
        *count += 1;
        let so_far = &exported[&skill][..*count];
        for _ in 0..MAX_APPEND_ATTEMPTS {
            let basis = registry.basis(skill).await?;
            if !is_behind(&basis.history, so_far, skill)? {
                continue 'events;
            }
            // The merge is checked at the start, and again whenever someone else has changed the registry.
            if checked_until != Some(basis.end) {
                check_for_new_cycles(&registry.catalogue, &exported).await?;
            }
            let _lock = registry.append_lock.lock().await;
            if registry.append(event, &basis, Some(basis.end)).await? {
                checked_until = Some(basis.end + 1);
                appended += 1;
                continue 'events;
            }
        }
        return Err(too_many_conflicts());
    }
    Ok(appended)
}

/// Refuses an export that would close a cycle of calls with skills that have changed here since it was made.
/// A cycle within the export itself is accepted, so that any registry can be restored.
async fn check_for_new_cycles(catalogue: &Catalogue, events: &EventsBySkill<'_>) -> Result<(), Problem> {
    let revision_here = |skill: &Name| catalogue.history(skill).revision();
    let exported: Vec<(Name, Arc<History>)> =
        events.iter().filter_map(|(skill, events)| Some(((*skill)?.clone(), fold(events).into()))).collect();
    if exported.iter().all(|(skill, history)| revision_here(skill) <= history.revision()) {
        return Ok(());
    }
    let mut ahead = exported.clone();
    ahead.retain(|(skill, history)| revision_here(skill) < history.revision());
    let incoming: Vec<_> = ahead.iter().flat_map(|(_, history)| history.serving()).cloned().collect();
    let export_alone = Preview::new(catalogue, exported, None);
    let merged = Preview::new(catalogue, ahead, None);
    for version in &incoming {
        if let Some(cycle) = merged.find_cycle(version, &|_| true).await?
            && export_alone.find_cycle(version, &|_| true).await?.is_none()
        {
            return Err(refused(&cycle.message, USE_A_FRESH_CLUSTER));
        }
    }
    Ok(())
}

fn fold(events: &[&Event]) -> History {
    let mut history = History::default();
    events.iter().zip(1..).for_each(|(event, position)| history.apply(position, Event::clone(event).into()));
    history
}

fn by_skill(events: &[Event]) -> EventsBySkill<'_> {
    let mut grouped = EventsBySkill::new();
    events.iter().for_each(|event| grouped.entry(event.change.skill()).or_default().push(event));
    grouped
}

/// Says whether the export has events that `here` lacks. It is an error if neither is a prefix of the other.
fn is_behind(here: &History, exported: &[&Event], skill: Option<&Name>) -> Result<bool, Problem> {
    if here.events.iter().zip(exported).all(|((_, own), other)| **own == **other) {
        return Ok(here.events.len() < exported.len());
    }
    let what = skill.map_or("The golden set".into(), |name| format!("`{name}`"));
    Err(refused(&format!("{what} has another history here than in the export."), USE_A_FRESH_CLUSTER))
}

fn no_index() -> Problem {
    damaged(format!("it does not start with {EXPORT_INDEX}"))
}

fn damaged(why: impl Display) -> Problem {
    refused(&format!("The export is damaged: {why}."), "Use a whole file from `skillet export`.")
}

fn refused(message: &str, fix: &str) -> Problem {
    Problem::new(Code::IMPORT_REFUSED, message, fix, Retry::Never)
}
