//! Reads the catalogue for a caller: the list of skills, one skill's description and files, and the history of changes.

use std::{cmp::Reverse, ops::Bound, sync::Arc, time::Duration};

use bytes::Bytes;
use semver::Version;
use skillet_engine::Pin;
use skillet_registry::{Event, History, ReadError, Source, safeguards};
use skillet_skill::{
    JsonText, Manifest, Name, PackageRef, Problem,
    instructions::{self, INSTRUCTIONS_FILE},
};
use skillet_store::Blobs;
use tokio::time::timeout;

use super::{Catalogue, LinkedSkill, gates};
use crate::{
    access::{Caller, SkillScope},
    paging::{MAX_PAGE_BYTES, Page, PageRequest},
    problems::invalid,
};

const SKILL_PAGE_SIZE: usize = 200;
const EVENT_PAGE_SIZE: usize = 50;
const MAX_RESOURCE_PAGE_BYTES: u32 = 1 << 20;
/// How long a request that accepts a stale history waits for NATS.
const STALE_READ_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct ListedSkill {
    /// The manifest of the live version.
    pub manifest: Arc<Manifest>,
    /// The pin has the effects and the confirmation that a call to that version would have now.
    pub pin: Pin,
    pub history: Arc<History>,
}

pub(crate) struct Description {
    pub linked: LinkedSkill,
    pub is_internal: bool,
    pub history: Arc<History>,
}

/// Part of a skill's instructions, or of a file beside them.
pub struct ResourcePage {
    pub data: Bytes,
    pub next_offset: Option<u64>,
    pub total_bytes: u64,
    pub version: Version,
    /// The skill's other readable files. They are listed only with the instructions themselves.
    pub resources: Vec<String>,
}

impl ResourcePage {
    /// A `limit` of 0 asks for the largest page.
    pub async fn read(
        blobs: &Blobs,
        manifest: &Manifest,
        package: &PackageRef,
        path: &str,
        offset: u64,
        limit: u32,
    ) -> Result<Self, Problem> {
        let files = &package.files;
        let readable = instructions::readable(manifest, files);
        let path = instructions::find(&readable, path)?;
        let total_bytes = files[path].bytes;
        if offset > total_bytes {
            let fix = "Use 0, or the last page's next_offset.";
            return Err(invalid("The offset is past the end of the file.", fix));
        }
        let limit = if limit == 0 { MAX_RESOURCE_PAGE_BYTES } else { limit.min(MAX_RESOURCE_PAGE_BYTES) };
        let data = blobs.read_file(files[path], offset, limit.into()).await?;
        let others = readable.iter().filter(|other| path == INSTRUCTIONS_FILE && **other != path);
        Ok(Self {
            next_offset: Some(offset + data.len() as u64).filter(|next| *next < total_bytes),
            resources: others.map(ToString::to_string).collect(),
            version: manifest.version.clone(),
            data,
            total_bytes,
        })
    }
}

pub(crate) struct HistoryPage {
    pub events: Page<Event>,
    /// NATS did not answer, so later events may be missing.
    pub is_stale: bool,
}

impl Catalogue {
    /// Lists the skills in scope by name: those of `domain`, or all if that is empty.
    pub async fn list(
        &self,
        caller: &Caller,
        domain: &str,
        page: &PageRequest,
    ) -> Result<Page<ListedSkill>, Problem> {
        let mut after = page.token.clone();
        let mut items = Vec::new();
        let mut text_bytes = 0;
        while let Some((name, history)) = self.next_skill(&after, &caller.scope) {
            if items.len() == page.limit(SKILL_PAGE_SIZE) || text_bytes > MAX_PAGE_BYTES {
                return Ok(Page { items, next_token: after });
            }
            after = name.to_string();
            let Some(live) = history.live() else { continue };
            match self.manifest(live).await {
                Ok(manifest) if domain.is_empty() || manifest.domain == domain => {
                    let optional = manifest.negative_description.iter().chain(&manifest.author);
                    text_bytes += manifest.description.len() + optional.map(String::len).sum::<usize>();
                    let pin = self.current_pin(live, &caller.requester(None)).await;
                    items.push(ListedSkill { manifest, pin, history });
                }
                Err(ReadError::Outage(outage)) => return Err(outage),
                // An unreadable skill was logged when it could not be indexed, and must not hide the rest.
                Ok(_) | Err(ReadError::Unreadable(_)) => {}
            }
        }
        Ok(Page::last(items))
    }

    /// Describes the version that the caller would get. Unlike a call, this also works for a disabled or internal skill.
    pub async fn describe(
        &self,
        wanted: &str,
        caller: &Caller,
        session_id: Option<String>,
    ) -> Result<Description, Problem> {
        let requester = &caller.requester(session_id);
        let version = self.resolve(wanted, requester, &caller.scope).await?;
        let linked = self.link(&version, requester).await?;
        let is_internal = safeguards::is_internal(self, &linked.plan.root).await?;
        Ok(Description { linked, is_internal, history: self.history(&version.pin.name) })
    }

    pub async fn read_resource(
        &self,
        wanted: &str,
        caller: &Caller,
        session_id: Option<String>,
        path: &str,
        offset: u64,
        limit: u32,
    ) -> Result<ResourcePage, Problem> {
        let version = self.resolve(wanted, &caller.requester(session_id), &caller.scope).await?;
        let manifest = safeguards::check_usable(self, &version, wanted.contains('@')).await?;
        ResourcePage::read(&self.store.blobs, &manifest, &version.pin.package, path, offset, limit).await
    }

    /// Lists events in scope, the newest first: of `name` or `name@version`, or of everything if `skill` is empty.
    pub async fn events(
        &self,
        scope: &SkillScope,
        skill: &str,
        allow_stale: bool,
        page: &PageRequest,
    ) -> Result<HistoryPage, Problem> {
        let is_stale = match allow_stale {
            true => !timeout(STALE_READ_TIMEOUT, self.catch_up()).await.is_ok_and(|read| read.is_ok()),
            false => self.catch_up().await.map(|()| false)?,
        };
        let only = self.canonical_filter(skill, scope).await?;
        let histories = match &only {
            Some(skill) => vec![self.history(&skill.name)],
            None => self.visible_histories(scope),
        };
        let before = page.before()?;
        let version = only.and_then(|skill| skill.version);
        let mut matching: Vec<_> = histories.iter().flat_map(|history| &history.events).collect();
        matching.retain(|(position, event)| {
            *position < before && version.as_ref().is_none_or(|it| event.change.version() == Some(it))
        });
        matching.sort_unstable_by_key(|(position, _)| Reverse(*position));

        let mut events = Page::last(Vec::new());
        let mut bytes = 0;
        for (position, event) in matching {
            if events.items.len() == page.limit(EVENT_PAGE_SIZE) || bytes > MAX_PAGE_BYTES {
                events.next_token = (position + 1).to_string();
                break;
            }
            bytes += JsonText::new(event).as_str().len();
            events.items.push(gates::redact(event, scope));
        }
        Ok(HistoryPage { events, is_stale })
    }

    /// Returns the first skill in scope whose name sorts after `name`.
    fn next_skill(&self, name: &str, scope: &SkillScope) -> Option<(Name, Arc<History>)> {
        let snapshot = self.mirror.read();
        let mut later = snapshot.skills.range::<str, _>((Bound::Excluded(name), Bound::Unbounded));
        let (name, history) = later.find(|(name, _)| self.allows(scope, name))?;
        Some((name.clone(), history.clone()))
    }

    /// The golden set can name any skill, so its history needs every skill in scope.
    fn visible_histories(&self, scope: &SkillScope) -> Vec<Arc<History>> {
        let snapshot = self.mirror.read();
        let skills = snapshot.skills.iter().filter(|(name, _)| self.allows(scope, name));
        let golden_set = scope.is_all().then(|| snapshot.history(None));
        skills.map(|(_, history)| history.clone()).chain(golden_set).collect()
    }
}
