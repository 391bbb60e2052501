//! This router's view of the registry.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Bound,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use semver::Version;
use skillet_engine::Pin;
use skillet_routing::Recall;
use skillet_skill::{
    Code, Manifest, Name, Plan, Problem, Retry, SkillRef,
    text::{clip, nearest},
};
use skillet_store::{Asker, Error, Event, History, Mirror, Store, Stored};
use tokio::{sync::Mutex, time::sleep};

use crate::access::SkillScope;

const MANIFESTS_IN_FLIGHT: usize = 32;
pub(crate) const MOST_RACES: usize = 200;
const RACE_PAUSE: Duration = Duration::from_millis(10);
/// Stands in a message for the name of a skill that does not exist for its reader.
pub(crate) const HIDDEN_SKILL: &str = "a skill that this caller may not see";

pub(crate) struct Catalogue {
    store: Store,
    recall: Arc<Recall>,
    ack_wait: Duration,
    pub registry: Mirror,
    /// Held to store a change whose scope is the whole registry.
    pub turns: Mutex<()>,
    follower: Mutex<Follower>,
    /// Of each live version.
    domains: parking_lot::RwLock<HashMap<Name, String>>,
}

pub(crate) struct Basis {
    pub history: Arc<History>,
    /// The position of the registry's last event.
    pub end: u64,
}

/// What the checks on a change have looked at, and so what must not have changed when it is stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scope {
    Skill,
    Registry,
}

#[derive(Default)]
struct Follower {
    /// Changed in the registry, but not yet in routing.
    changed: BTreeSet<Name>,
    /// Each pool whose queue was set up, with the store's epoch then.
    pools: HashMap<Name, u64>,
}

impl Catalogue {
    pub fn new(store: Store, recall: Arc<Recall>, ack_wait: Duration) -> Self {
        Self {
            registry: Mirror::new(store.registry.clone()),
            store,
            recall,
            ack_wait,
            turns: Mutex::default(),
            follower: Mutex::default(),
            domains: Default::default(),
        }
    }

    pub async fn follow(self: Arc<Self>) {
        let mut wakeups = self.store.registry.listen().await;
        loop {
            if let Err(error) = self.catch_up().await {
                tracing::debug!("cannot read the registry: {error}");
            }
            wakeups.next().await;
        }
    }

    /// Applies every event that was stored before this call. Safe to abandon midway.
    pub async fn catch_up(&self) -> Result<(), Error> {
        self.registry.catch_up().await?;
        let Follower { changed, pools } = &mut *self.follower.lock().await;
        changed.extend(self.registry.take_changed());
        // In the order of their first publish, which is the same on every router.
        let mut histories: Vec<_> =
            changed.iter().map(|name| (name.clone(), self.registry.history(name))).collect();
        histories.sort_by_key(|(_, history)| history.events.first().map(|(position, _)| *position));
        let load = |(name, history): (Name, Arc<History>)| async move {
            let [live, canary] = [self.readable(history.live()).await, self.readable(history.canary()).await];
            (name, history, live, canary)
        };
        let mut loads = stream::iter(histories).map(load).buffered(MANIFESTS_IN_FLIGHT);
        while let Some((name, history, live, canary)) = loads.next().await {
            let (live, canary) = (live?, canary?);
            self.domains.write().extend(live.as_ref().map(|live| (name.clone(), live.domain.clone())));
            let canary = canary.filter(|_| !live.as_ref().is_some_and(|live| live.internal));
            let [live, canary] =
                [live, canary].map(|skill| skill.filter(|skill| !history.is_disabled(&skill.version)));
            for pool in live.iter().chain(&canary).map(|skill| &skill.pool) {
                let epoch = self.store.health.epoch();
                if pools.get(pool) != Some(&epoch) {
                    self.store.queue.set_up_pool(pool, self.ack_wait).await?;
                    pools.insert(pool.clone(), epoch);
                }
            }
            self.recall.offer(&name, live, canary);
            changed.remove(&name);
        }
        Ok(())
    }

    async fn readable(&self, stored: Option<&Arc<Stored>>) -> Result<Option<Arc<Manifest>>, Error> {
        let Some(stored) = stored else { return Ok(None) };
        match self.manifest(stored).await {
            Err(outage @ Error::Unavailable(_)) => Err(outage),
            loaded => {
                Ok(loaded.inspect_err(|error| tracing::error!("a skill cannot be offered: {error}")).ok())
            }
        }
    }

    pub async fn manifest(&self, stored: &Stored) -> Result<Arc<Manifest>, Error> {
        stored.manifest(&self.store.blobs).await
    }

    /// Without what it inherited at publish.
    pub async fn as_written(&self, stored: &Stored) -> Result<Manifest, Error> {
        self.store.blobs.get_manifest(&stored.pin.package).await
    }

    /// What a change to a skill starts from. With no skill, that is the golden set's history.
    pub async fn basis(&self, skill: Option<&Name>) -> Result<Basis, Error> {
        // Read first, so that this router has seen at least as much when it checks the change.
        let end = self.store.registry.end().await?;
        self.catch_up().await?;
        let history = self.registry.history(skill);
        history.check_readable()?;
        Ok(Basis { history, end })
    }

    /// Stores the event, unless something in `scope` has changed since `basis`, and says whether it did.
    pub async fn append(&self, event: &Event, basis: &Basis, scope: Scope) -> Result<bool, Error> {
        let end = (scope == Scope::Registry).then_some(basis.end);
        let is_stored = self.store.registry.append(event, basis.history.position(), end).await?;
        match is_stored {
            true => self.catch_up().await?,
            false => sleep(RACE_PAUSE).await,
        }
        Ok(is_stored)
    }

    /// `message`, without the names of those `skills` that are beyond `reach`.
    pub fn masked(&self, message: &str, skills: &[Name], reach: &SkillScope) -> String {
        let ends_a_name = |c: char| !c.is_alphanumeric() && !"_-".contains(c);
        let mask = |piece: &str| {
            let word = piece.trim_end_matches(ends_a_name);
            match skills.iter().any(|skill| skill.as_str() == word && !self.allows(reach, skill)) {
                true => format!("[{HIDDEN_SKILL}]{}", &piece[word.len()..]),
                false => piece.into(),
            }
        };
        message.split_inclusive(ends_a_name).map(mask).collect()
    }

    /// The one check on who may find, call, read or release a skill. Every version goes by the live one's domain.
    pub fn allows(&self, reach: &SkillScope, skill: &Name) -> bool {
        matches!(reach, SkillScope::All)
            || reach.covers(skill.as_str(), self.domains.read().get(skill).map(String::as_str))
    }

    /// `None` for all.
    pub fn allowed(&self, reach: &SkillScope) -> Option<Arc<HashSet<Name>>> {
        let allowed = || {
            self.registry.read().skills.keys().filter(|skill| self.allows(reach, skill)).cloned().collect()
        };
        matches!(reach, SkillScope::Only { .. }).then(|| Arc::new(allowed()))
    }

    /// The skills whose canary `asker` gets.
    pub fn canaries_for(&self, asker: &Asker) -> Vec<Name> {
        let registry = self.registry.read();
        let gets = |name: &&Name| {
            registry.skills.get(*name).is_some_and(|history| history.canary_for(asker).is_some())
        };
        registry.with_a_canary.iter().filter(gets).cloned().collect()
    }

    /// Resolves each skill that `root` calls or degrades to, as of now. `reach` holds for those that it names itself.
    pub async fn plan(
        &self,
        root: Arc<Manifest>,
        asker: &Asker,
        reach: &SkillScope,
    ) -> Result<(Plan, BTreeMap<SkillRef, Pin>), Problem> {
        let (pins, name) = (parking_lot::Mutex::new(BTreeMap::new()), root.name.clone());
        let (found, name, direct) = (&pins, &name, &root.references().cloned().collect::<Vec<_>>());
        let find = |wanted: SkillRef| async move {
            let reach = if direct.contains(&wanted) { reach } else { &SkillScope::All };
            let stored = self.resolve(&wanted.to_string(), asker, reach).await.map_err(|problem| {
                match problem.code == Code::SKILL_NOT_FOUND {
                    true => Problem::new(
                        Code::PACKAGE_INVALID,
                        format!("`{name}` calls `{wanted}`, which is not published."),
                        format!("Publish that first, or correct the name. {}", problem.fix),
                        Retry::Never,
                    ),
                    false => problem,
                }
            })?;
            found.lock().insert(wanted, stored.pin.clone());
            Ok::<_, Problem>(self.manifest(&stored).await?)
        };
        match Plan::link(root, find).await {
            Ok(plan) => Ok((plan, pins.into_inner())),
            Err(problem) => {
                let met: Vec<Name> = pins.into_inner().into_keys().map(|reference| reference.name).collect();
                Err(problem.saying(self.masked(&problem.message, &met, reach)))
            }
        }
    }

    /// Finds `name` or `name@version`, even if another router published it a moment ago.
    /// A skill beyond `reach` is answered like one that does not exist.
    pub async fn resolve(
        &self,
        wanted: &str,
        asker: &Asker,
        reach: &SkillScope,
    ) -> Result<Arc<Stored>, Problem> {
        let Ok(reference) = wanted.trim().parse() else { return Err(self.not_found(wanted, reach)) };
        let find = || self.find(&reference, asker).filter(|_| self.allows(reach, &reference.name));
        if let Some(stored) = find() {
            return Ok(stored);
        }
        Box::pin(self.catch_up()).await?;
        find().ok_or_else(|| self.not_found(wanted, reach))
    }

    /// `wanted` as it is written, if that is published.
    pub async fn known(&self, wanted: &str, reach: &SkillScope) -> Result<SkillRef, Problem> {
        let Pin { name, version, .. } = self.resolve(wanted, &Asker::default(), reach).await?.pin.clone();
        Ok(SkillRef { name, version: wanted.contains('@').then_some(version) })
    }

    /// The same for a filter, which can be empty.
    pub async fn known_if_given(
        &self,
        wanted: &str,
        reach: &SkillScope,
    ) -> Result<Option<SkillRef>, Problem> {
        if wanted.is_empty() { Ok(None) } else { self.known(wanted, reach).await.map(Some) }
    }

    /// The first skill whose name sorts after `name`.
    pub fn after(&self, name: &str, reach: &SkillScope) -> Option<(Name, Arc<History>)> {
        let registry = self.registry.read();
        let (name, history) = registry
            .skills
            .range::<str, _>((Bound::Excluded(name), Bound::Unbounded))
            .find(|(name, _)| self.allows(reach, name))?;
        Some((name.clone(), history.clone()))
    }

    fn find(&self, reference: &SkillRef, asker: &Asker) -> Option<Arc<Stored>> {
        let history = self.registry.history(&reference.name);
        match &reference.version {
            Some(version) => history.versions.get(version).cloned(),
            None => history.canary_for(asker).or(history.live()).cloned(),
        }
    }

    fn not_found(&self, wanted: &str, reach: &SkillScope) -> Problem {
        let skills = &self.registry.read().skills;
        let name = wanted.trim().split('@').next().unwrap_or_default();
        let Some((_, history)) = skills.get_key_value(name).filter(|(name, _)| self.allows(reach, name))
        else {
            return unknown_skill(
                name,
                skills.keys().filter(|name| self.allows(reach, name)).map(Name::as_str),
            );
        };
        let versions: Vec<String> = history.versions.keys().rev().take(10).map(Version::to_string).collect();
        let fix = format!("Use `{name}` alone for the live version, or one of: {}.", versions.join(", "));
        Problem::new(
            Code::SKILL_NOT_FOUND,
            format!("`{}` is not a published version.", clip(wanted, 200)),
            fix,
            Retry::SameId,
        )
    }
}

pub(crate) fn too_many_races() -> Problem {
    let message = "Other changes to the registry kept coming first, so this one was not stored.";
    Problem::new(Code::UNAVAILABLE, message, "Send the same request again.", Retry::SameId)
}

pub fn unknown_skill<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Problem {
    let fix = match nearest(name, known).as_slice() {
        [] => "Route the request to find a skill, or list the skills.".into(),
        near => format!("Did you mean `{}`?", near.join("` or `")),
    };
    Problem::new(
        Code::SKILL_NOT_FOUND,
        format!("No skill is named `{}`.", clip(name, 80)),
        fix,
        Retry::SameId,
    )
}

pub fn internal_skill(name: &Name) -> Problem {
    let message = format!("`{name}` can only be called by other skills.");
    Problem::new(
        Code::SKILL_INTERNAL,
        message,
        "Route the request to find the skill that uses it.",
        Retry::SameId,
    )
}
