//! Recall by meaning: a model, and the vector index that was built with it. Either may be down.

mod embedder;
mod hub;
mod model;
mod sense;

use std::{sync::Arc, time::Duration};

use anyhow::ensure;
pub use embedder::Embedder;
pub use model::DEFAULT_MODEL;
use parking_lot::Mutex;
pub(crate) use sense::Sense;
use sense::{Background, UNRELATED};
use skillet_encoder::dot;
use skillet_llm::{Purpose, refused_the_texts};
use uuid::Uuid;

use crate::{
    IndexPlace,
    reading::Part,
    vectors::{Point, VectorIndex},
};

const RECALLED_POINTS: usize = 96;
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
const INDEXING_TIMEOUT: Duration = Duration::from_secs(60);
/// A request lost in an outage must not keep a recovered endpoint unused for long.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(8);
/// One model on two processors agrees with itself far better than this.
const SAME_MODEL: f32 = 0.995;

pub struct Meaning {
    pub(crate) embedder: Embedder,
    place: IndexPlace,
    state: Mutex<State>,
}

struct State {
    space: Option<Arc<Space>>,
    /// While this is set, requests do not wait for what is known to be down.
    trouble: Option<String>,
}

/// The vectors of one model.
pub(crate) struct Space {
    pub index: Box<dyn VectorIndex>,
    background: Background,
    /// The vector of a fixed text. It tells this model from another that goes by the same name.
    mark: Vec<f32>,
}

impl Meaning {
    pub fn new(embedder: Embedder, place: IndexPlace) -> Self {
        Self { embedder, place, state: State { space: None, trouble: None }.into() }
    }

    pub(crate) fn space(&self) -> Result<Arc<Space>, String> {
        let State { space, trouble } = &*self.state.lock();
        let closed = || trouble.clone().unwrap_or_else(|| "the vector index is not open yet".into());
        space.clone().filter(|_| trouble.is_none()).ok_or_else(closed)
    }

    pub(crate) fn set_trouble(&self, error: Option<&anyhow::Error>) {
        let trouble = error.map(|error| format!("{error:#}"));
        match (std::mem::replace(&mut self.state.lock().trouble, trouble.clone()), trouble) {
            (None, Some(why)) => tracing::warn!("routing by keyword only, because {why}"),
            (Some(_), None) => tracing::info!("routing by meaning again"),
            _ => {}
        }
    }

    /// Also says whether this is another space than before.
    pub(crate) fn reopen_after_trouble(&self) -> anyhow::Result<(Arc<Space>, bool)> {
        if let Ok(space) = self.space() {
            return Ok((space, false));
        }
        let before = self.state.lock().space.clone();
        let patience = if before.is_some() { RECOVERY_TIMEOUT } else { INDEXING_TIMEOUT };
        let unrelated = self.embedder.embed(&UNRELATED, patience, Purpose::Query)?;
        let mark = &unrelated[0];
        ensure!(
            unrelated.iter().all(|vector| vector.len() == mark.len()),
            "the model's vectors differ in width"
        );
        if let Some(space) = before.filter(|space| agree(&space.mark, mark)) {
            space.index.prepare()?;
            return Ok((space, false));
        }
        let mut rivals = 0;
        let index = loop {
            let name = format!("{}_{}_{rivals}", &self.embedder.identity.to_string()[..16], mark.len());
            let index = self.place.open(&name, mark.len())?;
            index.prepare()?;
            if index.fetch(&[Uuid::nil()])?.values().all(|stored| agree(stored, mark)) {
                break index;
            }
            rivals += 1;
        };
        let space = Arc::new(Space { index, background: Background::new(&unrelated), mark: mark.clone() });
        space.index.upsert(vec![space.mark()])?;
        self.state.lock().space = Some(space.clone());
        Ok((space, true))
    }

    pub(crate) fn embed_texts(&self, space: &Space, texts: &[&str]) -> anyhow::Result<Vec<Vec<f32>>> {
        space.own(self.embedder.embed(texts, INDEXING_TIMEOUT, Purpose::Indexing)?)
    }

    /// One sense for each part, or why there are none.
    pub(crate) fn sense(
        &self,
        parts: &[Part],
        domains: &[String],
        expect_hits: bool,
    ) -> Result<Vec<Sense>, String> {
        let space = self.space()?;
        let search = || {
            // An endpoint would refuse a request of nothing but invisible characters.
            let texts: Vec<&str> =
                parts.iter().map(|part| if part.text.is_empty() { "?" } else { &part.text }).collect();
            let vectors = space.own(self.embedder.embed(&texts, QUERY_TIMEOUT, Purpose::Query)?)?;
            let hits = space.index.search(&vectors, domains, RECALLED_POINTS)?;
            let is_wiped = hits.iter().flatten().all(Uuid::is_nil);
            ensure!(!(expect_hits && is_wiped), "the vector index was emptied, and is being rebuilt");
            Ok(vectors
                .into_iter()
                .zip(hits)
                .map(|(vector, hits)| space.background.sense(vector, hits))
                .collect())
        };
        search().map_err(|error| {
            // A refusal of one caller's text must not reach the others, nor the log.
            if !refused_the_texts(&error) {
                self.set_trouble(Some(&error));
            }
            format!("{error:#}")
        })
    }
}

impl Space {
    pub fn mark(&self) -> Point {
        Point { id: Uuid::nil(), skill: String::new(), domain: None, vector: self.mark.clone() }
    }

    /// For holding one skill's text against others.
    pub fn sense_of(&self, vector: &[f32]) -> Sense {
        self.background.sense(vector.to_vec(), Vec::new())
    }

    fn own(&self, vectors: Vec<Vec<f32>>) -> anyhow::Result<Vec<Vec<f32>>> {
        ensure!(vectors.iter().all(|vector| vector.len() == self.mark.len()), "the model has changed");
        Ok(vectors)
    }
}

fn agree(a: &[f32], b: &[f32]) -> bool {
    a.len() == b.len() && dot(a, b) > SAME_MODEL
}
