//! Requests that callers confirmed, kept as examples; and which skills have worked of late.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use jiff::Timestamp;
use skillet_routing::Recall;
use skillet_skill::{Code, Digest, Name, Problem, Retry, limits};
use skillet_store::{Error, Example, Feedback, Health, Lesson, RECENT, Store};
use tokio::sync::Mutex;

const MOST_RACES: usize = 50;
const PAGE: usize = 500;

pub(crate) struct Learning {
    feedback: Feedback,
    health: Arc<dyn Health>,
    recall: Arc<Recall>,
    /// Without it, examples that are stored can still be listed and removed, but steer nothing.
    enabled: bool,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The store's, when `position` was 0.
    epoch: u64,
    position: u64,
    /// Each skill's examples, with the position of their document.
    examples: BTreeMap<Name, (u64, Vec<Example>)>,
}

impl Learning {
    pub fn new(store: &Store, recall: Arc<Recall>, enabled: bool) -> Self {
        Self {
            feedback: store.feedback.clone(),
            health: store.health.clone(),
            recall,
            enabled,
            known: Mutex::default(),
        }
    }

    pub async fn follow(self: Arc<Self>) {
        let mut wakeups = self.feedback.listen().await;
        loop {
            if let Err(error) = self.catch_up().await {
                tracing::debug!("cannot read what was learned: {error}");
            }
            wakeups.next().await;
        }
    }

    pub async fn catch_up(&self) -> Result<(), Error> {
        self.catch_up_into(&mut *self.known.lock().await).await
    }

    pub fn check_enabled(&self) -> Result<(), Problem> {
        let fix = "Have an operator start the routers with --learn.";
        let off = || Problem::new(Code::LEARNING_OFF, "This router does not learn.", fix, Retry::Never);
        self.enabled.then_some(()).ok_or_else(off)
    }

    /// A request that the caller confirmed for another skill before moves to this one.
    pub async fn learn(&self, caller: &str, skill: &Name, query: &str) -> Result<Example, Problem> {
        let query = query.trim();
        check_example(query)?;
        let id = format!("ex_{}", &Digest::of_fields([caller, query]).to_string()[..24]);
        let example = Example { id, caller: caller.into(), query: query.into(), at: Timestamp::now() };
        let known = &mut *self.known.lock().await;
        self.change(known, skill, |examples| add(examples, example.clone())).await?;
        while let Some((other, _)) = known.find(caller, &example.id, Some(skill)) {
            self.change(known, &other, |examples| examples.retain(|kept| kept.id != example.id)).await?;
        }
        Ok(example)
    }

    pub async fn forget(&self, caller: &str, id: &str) -> Result<(Name, Example), Problem> {
        let known = &mut *self.known.lock().await;
        self.catch_up_into(known).await?;
        let (skill, example) = known.find(caller, id.trim(), None).ok_or_else(|| {
            let fix = "List the learned examples to see their ids.";
            Problem::new(
                Code::EXAMPLE_NOT_FOUND,
                "You have no learned example with this id.",
                fix,
                Retry::SameId,
            )
        })?;
        self.change(known, &skill, |examples| examples.retain(|kept| kept.id != example.id)).await?;
        Ok((skill, example))
    }

    /// The caller's own examples, of the skills whose names sort after `after`. Also says whether more follow.
    pub async fn list(
        &self,
        caller: &str,
        only: Option<&Name>,
        after: &str,
    ) -> Result<(Vec<(Name, Example)>, bool), Error> {
        let known = &mut *self.known.lock().await;
        self.catch_up_into(known).await?;
        let mut listed = Vec::new();
        let later = known.examples.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        for (skill, (_, examples)) in later.filter(|(skill, _)| only.is_none_or(|only| only == *skill)) {
            if listed.len() >= PAGE {
                return Ok((listed, true));
            }
            let own = examples.iter().filter(|example| example.caller == caller);
            listed.extend(own.map(|example| (skill.clone(), example.clone())));
        }
        Ok((listed, false))
    }

    /// Every caller's, for an export.
    pub async fn all(&self) -> Result<BTreeMap<Name, Vec<Example>>, Error> {
        let known = &mut *self.known.lock().await;
        self.catch_up_into(known).await?;
        Ok(known.examples.iter().map(|(skill, (_, examples))| (skill.clone(), examples.clone())).collect())
    }

    pub async fn restore(&self, skill: &Name, exported: &[Example]) -> Result<(), Error> {
        let restore =
            |examples: &mut Vec<Example>| exported.iter().for_each(|example| add(examples, example.clone()));
        self.change(&mut *self.known.lock().await, skill, restore).await
    }

    async fn change(
        &self,
        known: &mut Known,
        skill: &Name,
        edit: impl Fn(&mut Vec<Example>),
    ) -> Result<(), Error> {
        for _ in 0..MOST_RACES {
            self.catch_up_into(known).await?;
            let (position, mut examples) = known.examples.get(skill).cloned().unwrap_or_default();
            edit(&mut examples);
            if self.feedback.set_examples(skill.clone(), examples, position).await? {
                return self.catch_up_into(known).await;
            }
        }
        Err(Error::Unavailable("a write kept losing to others".into()))
    }

    async fn catch_up_into(&self, known: &mut Known) -> Result<(), Error> {
        let epoch = self.health.epoch();
        if known.epoch == epoch {
            return self.read_on(known).await;
        }
        // NATS may have been wiped or restored, so everything is read again.
        let mut fresh = Known { epoch, ..Known::default() };
        self.read_on(&mut fresh).await?;
        for skill in known.examples.keys().filter(|skill| !fresh.examples.contains_key(*skill)) {
            self.recall.set_learned(skill, Vec::new());
        }
        *known = fresh;
        Ok(())
    }

    async fn read_on(&self, known: &mut Known) -> Result<(), Error> {
        while let Some((position, lesson)) = self.feedback.next(known.position).await? {
            known.position = position;
            match lesson {
                Ok((skill, Lesson::Succeeded(at))) => {
                    self.recall.note_success(skill, at.checked_add(RECENT).unwrap_or(at))
                }
                Ok((skill, Lesson::Examples(examples))) => {
                    if self.enabled {
                        self.recall.set_learned(
                            &skill,
                            examples.iter().map(|example| example.query.clone()).collect(),
                        );
                    }
                    known.examples.insert(skill, (position, examples));
                }
                Err(error) => tracing::error!("skipping something that was learned: {error}"),
            }
        }
        Ok(())
    }
}

impl Known {
    fn find(&self, caller: &str, id: &str, except: Option<&Name>) -> Option<(Name, Example)> {
        self.examples.iter().filter(|(skill, _)| Some(*skill) != except).find_map(|(skill, (_, examples))| {
            let example = examples.iter().find(|example| example.id == id && example.caller == caller)?;
            Some((skill.clone(), example.clone()))
        })
    }
}

/// Room is made at the cost of the caller who has most, so that one caller cannot push out the rest.
fn add(examples: &mut Vec<Example>, new: Example) {
    examples.retain(|example| example.id != new.id);
    examples.push(new);
    while examples.len() > limits::LEARNED_PER_SKILL {
        let held = |at: &usize| examples.iter().filter(|other| other.caller == examples[*at].caller).count();
        let oldest_of_most = (0..examples.len()).rev().max_by_key(held).unwrap_or_default();
        examples.remove(oldest_of_most);
    }
}

fn check_example(query: &str) -> Result<(), Problem> {
    let (code, message) = match query.len() {
        _ if !query.contains(char::is_alphanumeric) => {
            (Code::REQUEST_INVALID, "The request has no words to learn.".into())
        }
        bytes if bytes > limits::LEARNED_BYTES => (
            Code::REQUEST_TOO_LARGE,
            format!("The request is {bytes} bytes, and an example can have {}.", limits::LEARNED_BYTES),
        ),
        _ => return Ok(()),
    };
    Err(Problem::new(
        code,
        message,
        "Give `query` the words that say what is wanted, without the data.",
        Retry::SameId,
    ))
}
