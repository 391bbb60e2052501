//! Keeps the requests that callers confirmed as examples, and feeds them and each skill's last success to the index.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use skillet_routing::SkillIndex;
use skillet_skill::{Code, Digest, Name, Problem, Retry, limits};
use skillet_store::{Error, FeedbackEntry, LearnedExample, SUCCESS_TTL, Store};
use tokio::sync::Mutex;

use crate::{access::Caller, paging::Page, problems::invalid};

const MAX_WRITE_ATTEMPTS: usize = 50;
const PAGE_SIZE: usize = 500;

pub(crate) struct Learning {
    store: Store,
    index: Arc<SkillIndex>,
    /// When this is false, stored examples can still be listed and removed, but routing ignores them.
    enabled: bool,
    cache: Mutex<Cache>,
}

/// The request that a caller confirms.
pub(crate) enum ExampleSource {
    Query(String),
    /// The id of a routing decision, whose query is meant.
    Decision(String),
}

pub(crate) struct SkillExample {
    pub skill: Name,
    pub example: LearnedExample,
}

/// This router's copy of the feedback stream.
#[derive(Default)]
struct Cache {
    /// The store's epoch when reading started.
    epoch: u64,
    position: u64,
    skills: BTreeMap<Name, StoredExamples>,
}

#[derive(Clone, Default)]
struct StoredExamples {
    /// The position of the skill's document, which the next write's compare-and-set must expect.
    position: u64,
    examples: Vec<LearnedExample>,
}

impl Learning {
    pub(super) fn new(store: Store, index: Arc<SkillIndex>, enabled: bool) -> Self {
        Self { store, index, enabled, cache: Mutex::default() }
    }

    pub async fn catch_up(&self) -> Result<(), Error> {
        self.refresh(&mut *self.cache.lock().await).await
    }

    /// Returns every caller's examples.
    pub async fn export(&self) -> Result<BTreeMap<Name, Vec<LearnedExample>>, Error> {
        let cache = &mut *self.cache.lock().await;
        self.refresh(cache).await?;
        Ok(cache.skills.iter().map(|(skill, stored)| (skill.clone(), stored.examples.clone())).collect())
    }

    pub async fn import(&self, skill: &Name, exported: &[LearnedExample]) -> Result<(), Error> {
        let add_all = |examples: &mut Vec<_>| exported.iter().for_each(|new| insert(examples, new.clone()));
        self.update(&mut *self.cache.lock().await, skill, add_all).await
    }

    pub(super) async fn follow(&self) {
        let mut wakeups = self.store.feedback.listen().await;
        loop {
            if let Err(error) = self.catch_up().await {
                tracing::debug!("cannot read what was learned: {error}");
            }
            wakeups.next().await;
        }
    }

    pub(super) fn check_enabled(&self) -> Result<(), Problem> {
        let fix = "Have an operator start the routers with --learn.";
        let off = || Problem::new(Code::LEARNING_OFF, "This router does not learn.", fix, Retry::Never);
        self.enabled.then_some(()).ok_or_else(off)
    }

    /// If the caller had confirmed the same request for another skill, the example moves to this one.
    pub(super) async fn add(
        &self,
        caller: &Caller,
        subject: Option<String>,
        skill: Name,
        query: &str,
    ) -> Result<SkillExample, Problem> {
        let query = query.trim();
        check_query(query)?;
        let identity = Digest::of_fields([caller.name.as_str(), query].into_iter().chain(subject.as_deref()));
        let id = format!("ex_{}", &identity.to_string()[..24]);
        let example = LearnedExample {
            id,
            caller: caller.name.clone(),
            subject,
            query: query.into(),
            at: self.store.now(),
        };
        let cache = &mut *self.cache.lock().await;
        self.update(cache, &skill, |examples| insert(examples, example.clone())).await?;
        while let Some(moved) = cache.find(caller, &example.id, Some(&skill)) {
            self.update(cache, &moved.skill, |examples| examples.retain(|it| it.id != example.id)).await?;
        }
        Ok(SkillExample { skill, example })
    }

    pub(super) async fn remove(&self, caller: &Caller, id: &str) -> Result<SkillExample, Problem> {
        let cache = &mut *self.cache.lock().await;
        self.refresh(cache).await?;
        let found = cache.find(caller, id.trim(), None).ok_or_else(|| {
            let message = "You have no learned example with this id.";
            let fix = "List the learned examples to see their ids.";
            Problem::new(Code::EXAMPLE_NOT_FOUND, message, fix, Retry::SameId)
        })?;
        self.update(cache, &found.skill, |examples| examples.retain(|it| it.id != found.example.id)).await?;
        Ok(found)
    }

    /// Lists the caller's own examples, for the skills whose names sort after `after`. A page ends between two skills.
    pub(super) async fn list(
        &self,
        caller: &Caller,
        only: Option<&Name>,
        after: &str,
    ) -> Result<Page<SkillExample>, Error> {
        let cache = &mut *self.cache.lock().await;
        self.refresh(cache).await?;
        let mut items: Vec<SkillExample> = Vec::new();
        let later = cache.skills.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        for (skill, stored) in later.filter(|(skill, _)| only.is_none_or(|only| only == *skill)) {
            if let Some(last) = items.last().filter(|_| items.len() >= PAGE_SIZE) {
                return Ok(Page { next_token: last.skill.to_string(), items });
            }
            let own = stored.examples.iter().filter(|example| is_own(caller, example)).cloned();
            items.extend(own.map(|example| SkillExample { skill: skill.clone(), example }));
        }
        Ok(Page::last(items))
    }

    /// Edits a skill's examples by compare-and-set, and applies `edit` again after each lost race.
    async fn update(
        &self,
        cache: &mut Cache,
        skill: &Name,
        edit: impl Fn(&mut Vec<LearnedExample>),
    ) -> Result<(), Error> {
        for _ in 0..MAX_WRITE_ATTEMPTS {
            self.refresh(cache).await?;
            let StoredExamples { position, mut examples } =
                cache.skills.get(skill).cloned().unwrap_or_default();
            edit(&mut examples);
            if self.store.feedback.set_examples(skill.clone(), examples, position).await? {
                return self.refresh(cache).await;
            }
        }
        Err(Error::Unavailable("a write kept losing to others".into()))
    }

    async fn refresh(&self, cache: &mut Cache) -> Result<(), Error> {
        let epoch = self.store.health.epoch();
        if cache.epoch == epoch {
            return self.read_new_entries(cache).await;
        }
        // A new epoch means that NATS may have been wiped or restored, so the stream is read from its start.
        let mut fresh = Cache { epoch, ..Cache::default() };
        self.read_new_entries(&mut fresh).await?;
        for skill in cache.skills.keys().filter(|skill| !fresh.skills.contains_key(*skill)) {
            self.index.set_learned(skill, Vec::new());
        }
        *cache = fresh;
        Ok(())
    }

    async fn read_new_entries(&self, cache: &mut Cache) -> Result<(), Error> {
        while let Some((position, entry)) = self.store.feedback.next(cache.position).await? {
            cache.position = position;
            match entry {
                Ok((skill, FeedbackEntry::Succeeded(at))) => {
                    self.index.record_success(skill, at.checked_add(SUCCESS_TTL).unwrap_or(at))
                }
                Ok((skill, FeedbackEntry::Examples(examples))) => {
                    if self.enabled {
                        self.index.set_learned(&skill, examples.iter().map(|it| it.query.clone()).collect());
                    }
                    cache.skills.insert(skill, StoredExamples { position, examples });
                }
                Err(error) => tracing::error!("skipping something that was learned: {error}"),
            }
        }
        Ok(())
    }
}

impl Cache {
    fn find(&self, caller: &Caller, id: &str, except: Option<&Name>) -> Option<SkillExample> {
        self.skills.iter().filter(|(skill, _)| Some(*skill) != except).find_map(|(skill, stored)| {
            let example = stored.examples.iter().find(|it| it.id == id && is_own(caller, it))?;
            Some(SkillExample { skill: skill.clone(), example: example.clone() })
        })
    }
}

/// Whether the example is the caller's own, and not that of another of its end users.
fn is_own(caller: &Caller, example: &LearnedExample) -> bool {
    example.caller == caller.name && caller.may_read_calls_of(&example.caller, example.subject.as_deref())
}

/// Adds an example. A full list evicts the oldest example of the caller who has most, and there of the subject who has
/// most, so that nobody can push out the others.
fn insert(examples: &mut Vec<LearnedExample>, new: LearnedExample) {
    examples.retain(|example| example.id != new.id);
    examples.push(new);
    while examples.len() > limits::LEARNED_PER_SKILL {
        let held = |at: &usize| {
            let of_caller = examples.iter().filter(|other| other.caller == examples[*at].caller);
            (
                of_caller.clone().count(),
                of_caller.filter(|other| other.subject == examples[*at].subject).count(),
            )
        };
        let evicted = (0..examples.len()).rev().max_by_key(held).unwrap_or_default();
        examples.remove(evicted);
    }
}

fn check_query(query: &str) -> Result<(), Problem> {
    let fix = "Give `query` the words that say what is wanted, without the data.";
    if !query.contains(char::is_alphanumeric) {
        return Err(invalid("The request has no words to learn.", fix));
    }
    if query.len() > limits::LEARNED_BYTES {
        let message = format!(
            "The request is {} bytes, and an example can have {}.",
            query.len(),
            limits::LEARNED_BYTES
        );
        return Err(Problem::new(Code::REQUEST_TOO_LARGE, message, fix, Retry::SameId));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_caller_cannot_push_out_the_examples_of_another() {
        let example = |caller: &str, n: usize| LearnedExample {
            id: format!("{caller}{n}"),
            caller: caller.into(),
            subject: None,
            query: String::new(),
            at: jiff::Timestamp::MIN,
        };
        let mut examples = vec![example("ann", 0)];
        (0..100).for_each(|n| insert(&mut examples, example("bob", n)));
        assert_eq!(examples.len(), limits::LEARNED_PER_SKILL);
        assert_eq!(examples[0].id, "ann0");
        assert_eq!(examples.last().unwrap().id, "bob99");
    }
}
