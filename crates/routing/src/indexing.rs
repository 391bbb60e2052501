//! Keeps the vector index in step with the skills on offer.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::Context;
use uuid::Uuid;

use crate::{
    Meaning, Progress, Recall,
    catalogue::{Offered, Vectors},
    meaning::Space,
    profile::{Profile, Text},
    vectors::Point,
};

const SKILLS_AT_ONCE: usize = 32;

#[derive(Default)]
pub(crate) struct Indexing {
    /// How many points the index should hold, once that is known. Other routers' may be among them.
    expected: Option<u64>,
    tidied: bool,
    unflushed: bool,
}

impl Recall {
    /// Gives vectors to the skills that lack them. Routing goes on meanwhile.
    pub fn embed_offered(&self, progress: &dyn Progress) -> anyhow::Result<()> {
        let Ok(meaning) = &self.meaning else { return Ok(()) };
        // In an outage this is left to `maintain`.
        let Ok(space) = meaning.space() else { return Ok(()) };
        let mut indexing = self.indexing.lock();
        match meaning.space() {
            Ok(current) if Arc::ptr_eq(&current, &space) => {
                self.embed(meaning, &space, &mut indexing, progress)
            }
            _ => Ok(()),
        }
    }

    /// To be called at the start and then every second or so. It opens the index, embeds what is
    /// new, restores what was wiped, and ends an outage.
    pub fn maintain(&self, progress: &dyn Progress) -> anyhow::Result<()> {
        let Ok(meaning) = &self.meaning else { return Ok(()) };
        let mut indexing = self.indexing.lock();
        let mut work = || {
            let recovering = meaning.space().is_err();
            let (space, is_new) = meaning.reopen_after_trouble()?;
            if is_new {
                self.catalogue.write().forget_vectors();
                *indexing = Indexing::default();
            }
            self.embed(meaning, &space, &mut indexing, progress)?;
            if recovering || Some(space.index.count()?) != indexing.expected {
                self.reconcile(&space, &mut indexing)?;
            }
            if std::mem::take(&mut indexing.unflushed) {
                space.index.flush();
            }
            anyhow::Ok(())
        };
        let done = work();
        meaning.set_trouble(done.as_ref().err());
        done
    }

    fn embed(
        &self,
        meaning: &Meaning,
        space: &Space,
        indexing: &mut Indexing,
        progress: &dyn Progress,
    ) -> anyhow::Result<()> {
        let slots: Vec<usize> = self.catalogue.read().unembedded.iter().copied().collect();
        let (mut done, mut embedded) = (0, 0);
        for batch in slots.chunks(SKILLS_AT_ONCE) {
            let profiles: Vec<Arc<Profile>> =
                batch.iter().map(|slot| self.catalogue.read().skills[*slot].profile.clone()).collect();
            let texts =
                || profiles.iter().flat_map(|profile| profile.texts().map(move |text| (profile, text)));
            let mut held = space.index.fetch(&texts().map(|(_, text)| text.id).collect::<Vec<_>>())?;
            let missing: Vec<_> = texts().filter(|(_, text)| !held.contains_key(&text.id)).collect();
            let wording: Vec<&str> = missing.iter().map(|(_, text)| text.text.as_str()).collect();
            let vectors = meaning.embed_texts(space, &wording)?;
            let new =
                missing.iter().zip(vectors).map(|((profile, text), vector)| point(profile, text, vector));
            let new: Vec<Point> = new.collect();
            held.extend(new.iter().map(|point| (point.id, point.vector.clone())));
            (indexing.expected, indexing.unflushed) = (None, true);
            embedded += new.len();
            space.index.upsert(new)?;

            let mut unused = Vec::new();
            for (slot, profile) in batch.iter().zip(&profiles) {
                let vectors = own_vectors(profile, &mut held)?;
                unused.extend(self.catalogue.write().set_vectors(*slot, vectors));
            }
            space.index.remove(unused)?;
            done += batch.len();
            if embedded > 0 {
                progress.indexing(done, slots.len());
            }
        }
        if done > 0 {
            tracing::debug!("indexed {done} skills, and embedded {embedded} texts for them");
        }
        let waiting: Vec<Offered> = self
            .catalogue
            .read()
            .canaries
            .values()
            .filter(|canary| !canary.has_its_own_vectors())
            .cloned()
            .collect();
        for canary in waiting {
            let canary = canary.embedded(meaning, space)?;
            let mut catalogue = self.catalogue.write();
            let current = catalogue.canaries.get_mut(&canary.profile.manifest.name);
            current.into_iter().for_each(|current| current.vectors.clone_from(&canary.vectors));
        }
        Ok(())
    }

    /// Puts back, from memory, whatever the index has lost.
    fn reconcile(&self, space: &Space, indexing: &mut Indexing) -> anyhow::Result<()> {
        let mut strays: HashSet<Uuid> = space.index.ids()?.into_iter().collect();
        let mut count = strays.len();
        let skills: Vec<Arc<Vectors>> =
            self.catalogue.read().skills.iter().filter_map(|skill| skill.vectors.clone()).collect();
        let mut lost: Vec<Point> = Vec::from_iter((!strays.remove(&space.mark().id)).then(|| space.mark()));
        for skill in &skills {
            let missing = skill.of.texts().zip(&skill.each).filter(|(text, _)| !strays.remove(&text.id));
            lost.extend(missing.map(|(text, vector)| point(&skill.of, text, vector.clone())));
        }
        if !lost.is_empty() {
            tracing::info!("restoring {} points to the vector index", lost.len());
            count += lost.len();
            indexing.unflushed = true;
            space.index.upsert(lost)?;
        }
        // Later on, an unknown point is more likely from a router that is a moment ahead.
        if !indexing.tidied {
            count -= strays.len();
            indexing.unflushed |= !strays.is_empty();
            space.index.remove(strays.into_iter().collect())?;
            indexing.tidied = true;
        }
        indexing.expected = Some(count as u64);
        Ok(())
    }
}

impl Offered {
    /// For a stand-in, whose vectors are in memory only. Those that it shares with another version are kept.
    pub(crate) fn embedded(self, meaning: &Meaning, space: &Space) -> anyhow::Result<Self> {
        let held = self
            .vectors
            .iter()
            .flat_map(|old| old.of.texts().map(|text| text.id).zip(old.each.iter().cloned()));
        let mut held: HashMap<Uuid, Vec<f32>> = held.collect();
        let missing = self.profile.texts().filter(|text| !held.contains_key(&text.id));
        let (ids, wording): (Vec<Uuid>, Vec<&str>) =
            missing.map(|text| (text.id, text.text.as_str())).unzip();
        held.extend(ids.into_iter().zip(meaning.embed_texts(space, &wording)?));
        let vectors = own_vectors(&self.profile, &mut held)?;
        Ok(Self { vectors: Some(vectors.into()), ..self })
    }
}

fn own_vectors(profile: &Arc<Profile>, held: &mut HashMap<Uuid, Vec<f32>>) -> anyhow::Result<Vectors> {
    let each: Option<_> = profile.texts().map(|text| held.remove(&text.id)).collect();
    Ok(Vectors::new(profile.clone(), each.context("a text has no vector")?))
}

fn point(profile: &Profile, text: &Text, vector: Vec<f32>) -> Point {
    let attracts = profile.offers.iter().any(|offer| offer.id == text.id);
    let skill = &profile.manifest;
    Point {
        id: text.id,
        skill: skill.name.to_string(),
        domain: attracts.then(|| skill.domain.clone()),
        vector,
    }
}
