//! Keeps the vector index in step with the catalogue.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::Context;
use uuid::Uuid;

use crate::{
    Progress, SemanticSearch, SkillIndex,
    catalogue::{IndexedSkill, Vectors},
    index::IndexingState,
    profile::{Profile, ProfileText},
    semantic::VectorSpace,
    vectors::Point,
};

const BATCH_SKILLS: usize = 32;

impl SkillIndex {
    /// Embeds the skills that have no vectors yet. Routing continues meanwhile.
    pub fn embed_pending(&self, progress: &dyn Progress) -> anyhow::Result<()> {
        let Ok(semantic) = &self.semantic else { return Ok(()) };
        // During an outage, embedding is left to `maintain`.
        let Ok(space) = semantic.space() else { return Ok(()) };
        let mut indexing = self.indexing.lock();
        match semantic.space() {
            Ok(current) if Arc::ptr_eq(&current, &space) => {
                self.embed(semantic, &space, &mut indexing, progress)
            }
            _ => Ok(()),
        }
    }

    /// Opens the vector index, embeds new skills, restores lost points, and ends an outage. Call it at startup, and
    /// then about once a second.
    pub fn maintain(&self, progress: &dyn Progress) -> anyhow::Result<()> {
        let Ok(semantic) = &self.semantic else { return Ok(()) };
        let mut indexing = self.indexing.lock();
        let mut work = || {
            let recovering = semantic.space().is_err();
            let (space, is_new) = semantic.ensure_open()?;
            if is_new {
                self.catalogue.write().forget_vectors();
                *indexing = IndexingState::default();
            }
            self.embed(semantic, &space, &mut indexing, progress)?;
            if recovering || Some(space.index.count()?) != indexing.expected {
                self.reconcile(&space, &mut indexing)?;
            }
            if std::mem::take(&mut indexing.unflushed) {
                space.index.flush();
            }
            anyhow::Ok(())
        };
        let done = work();
        semantic.set_outage(done.as_ref().err());
        done
    }

    fn embed(
        &self,
        semantic: &SemanticSearch,
        space: &VectorSpace,
        indexing: &mut IndexingState,
        progress: &dyn Progress,
    ) -> anyhow::Result<()> {
        let slots: Vec<usize> = self.catalogue.read().unembedded.iter().copied().collect();
        let mut done = 0;
        let mut embedded = 0;
        for batch in slots.chunks(BATCH_SKILLS) {
            let profiles: Vec<Arc<Profile>> =
                batch.iter().map(|slot| self.catalogue.read().skills[*slot].profile.clone()).collect();
            let texts =
                || profiles.iter().flat_map(|profile| profile.texts().map(move |text| (profile, text)));
            let mut known = space.index.fetch(&texts().map(|(_, text)| text.id).collect::<Vec<_>>())?;
            let missing: Vec<_> = texts().filter(|(_, text)| !known.contains_key(&text.id)).collect();
            let wording: Vec<&str> = missing.iter().map(|(_, text)| text.text.as_str()).collect();
            let vectors = semantic.embed_texts(space, &wording)?;
            let new =
                missing.iter().zip(vectors).map(|((profile, text), vector)| point(profile, text, vector));
            let new: Vec<Point> = new.collect();
            known.extend(new.iter().map(|point| (point.id, point.vector.clone())));
            indexing.expected = None;
            indexing.unflushed = true;
            embedded += new.len();
            space.index.upsert(new)?;

            let mut unused = Vec::new();
            for (slot, profile) in batch.iter().zip(&profiles) {
                let vectors = own_vectors(profile, &mut known)?;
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
        let canaries: Vec<IndexedSkill> = self.catalogue.read().canaries.values().cloned().collect();
        for canary in canaries.into_iter().filter(|canary| !canary.has_its_own_vectors()) {
            let canary = canary.embedded(semantic, space)?;
            let mut catalogue = self.catalogue.write();
            let current = catalogue.canaries.get_mut(&canary.profile.manifest.name);
            current.into_iter().for_each(|current| current.vectors.clone_from(&canary.vectors));
        }
        Ok(())
    }

    /// Restores from memory the points that the vector index has lost.
    fn reconcile(&self, space: &VectorSpace, indexing: &mut IndexingState) -> anyhow::Result<()> {
        let mut strays: HashSet<Uuid> = space.index.ids()?.into_iter().collect();
        let mut count = strays.len();
        let skills: Vec<Arc<Vectors>> =
            self.catalogue.read().skills.iter().filter_map(|skill| skill.vectors.clone()).collect();
        let mut lost: Vec<Point> =
            Vec::from_iter((!strays.remove(&space.fingerprint().id)).then(|| space.fingerprint()));
        for skill in &skills {
            let missing =
                skill.profile.texts().zip(&skill.by_text).filter(|(text, _)| !strays.remove(&text.id));
            lost.extend(missing.map(|(text, vector)| point(&skill.profile, text, vector.clone())));
        }
        if !lost.is_empty() {
            tracing::info!("restoring {} points to the vector index", lost.len());
            count += lost.len();
            indexing.unflushed = true;
            space.index.upsert(lost)?;
        }
        // Unknown points are removed only once. Later ones more likely come from a router that is a moment ahead.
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

impl IndexedSkill {
    /// Embeds an override, whose vectors stay in memory. Vectors that it shares with another version are reused.
    pub(crate) fn embedded(self, semantic: &SemanticSearch, space: &VectorSpace) -> anyhow::Result<Self> {
        let known = self
            .vectors
            .iter()
            .flat_map(|old| old.profile.texts().map(|text| text.id).zip(old.by_text.iter().cloned()));
        let mut known: HashMap<Uuid, Vec<f32>> = known.collect();
        let missing = self.profile.texts().filter(|text| !known.contains_key(&text.id));
        let (ids, wording): (Vec<Uuid>, Vec<&str>) =
            missing.map(|text| (text.id, text.text.as_str())).unzip();
        known.extend(ids.into_iter().zip(semantic.embed_texts(space, &wording)?));
        let vectors = own_vectors(&self.profile, &mut known)?;
        Ok(Self { vectors: Some(vectors.into()), ..self })
    }
}

fn own_vectors(profile: &Arc<Profile>, known: &mut HashMap<Uuid, Vec<f32>>) -> anyhow::Result<Vectors> {
    let by_text: Option<_> = profile.texts().map(|text| known.remove(&text.id)).collect();
    Ok(Vectors::new(profile.clone(), by_text.context("a text has no vector")?))
}

fn point(profile: &Profile, text: &ProfileText, vector: Vec<f32>) -> Point {
    let is_positive = profile.positives.iter().any(|positive| positive.id == text.id);
    let skill = &profile.manifest;
    Point {
        id: text.id,
        skill: skill.name.to_string(),
        domain: is_positive.then(|| skill.domain.clone()),
        vector,
    }
}
