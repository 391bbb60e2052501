//! Keeps the vector index in step with the catalogue.

use std::{
    collections::{HashMap, HashSet},
    iter::zip,
    sync::Arc,
};

use anyhow::Context;
use itertools::Itertools;
use uuid::Uuid;

use crate::{
    Progress, SkillIndex,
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
        // During an outage, embedding is left to `maintain`.
        let Some(space) = self.space() else { return Ok(()) };
        let mut indexing = self.indexing.lock();
        let is_current = self.space().is_some_and(|current| Arc::ptr_eq(&current, &space));
        if is_current { self.embed(&space, &mut indexing, progress) } else { Ok(()) }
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
            self.embed(&space, &mut indexing, progress)?;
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
        space: &VectorSpace,
        indexing: &mut IndexingState,
        progress: &dyn Progress,
    ) -> anyhow::Result<()> {
        let slots: Vec<usize> = self.catalogue.read().unembedded.iter().copied().collect();
        let mut done = 0;
        let mut embedded = 0;
        for batch in slots.chunks(BATCH_SKILLS) {
            let profile = |slot: &usize| self.catalogue.read().skills[*slot].profile.clone();
            let profiles = batch.iter().map(profile).collect_vec();
            let ids = profiles.iter().flat_map(|profile| profile.text_ids()).collect_vec();
            let mut known = space.index.fetch(&ids)?;
            let new = embed_missing(space, &profiles, &mut known)?;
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
            let vectors = canary.embed(space)?;
            if let Some(current) = self.catalogue.write().canaries.get_mut(&canary.manifest().name) {
                current.vectors = Some(vectors);
            }
        }
        Ok(())
    }

    /// Restores from memory the points that the vector index has lost.
    fn reconcile(&self, space: &VectorSpace, indexing: &mut IndexingState) -> anyhow::Result<()> {
        let mut strays: HashSet<Uuid> = space.index.ids()?.into_iter().collect();
        let mut count = strays.len();
        let skills =
            self.catalogue.read().skills.iter().flat_map(|skill| &skill.vectors).cloned().collect_vec();
        let mut lost = Vec::from_iter(Some(space.fingerprint()).filter(|point| !strays.remove(&point.id)));
        for Vectors { profile, by_text, .. } in skills.iter().map(Arc::as_ref) {
            let missing = profile.texts().zip(by_text).filter(|(text, _)| !strays.remove(&text.id));
            lost.extend(missing.map(|(text, vector)| point(profile, text, vector.clone())));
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
    pub(crate) fn embed(&self, space: &VectorSpace) -> anyhow::Result<Arc<Vectors>> {
        let known = self.vectors.iter().flat_map(|old| old.profile.text_ids().zip(old.by_text.clone()));
        let mut known = known.collect();
        embed_missing(space, std::slice::from_ref(&self.profile), &mut known)?;
        Ok(own_vectors(&self.profile, &mut known)?.into())
    }
}

/// Embeds the texts whose vectors are not `known`, adds those vectors there, and returns them as points.
fn embed_missing(
    space: &VectorSpace,
    skills: &[Arc<Profile>],
    known: &mut HashMap<Uuid, Vec<f32>>,
) -> anyhow::Result<Vec<Point>> {
    let texts = skills.iter().flat_map(|profile| profile.texts().map(move |text| (profile, text)));
    let missing = texts.filter(|(_, text)| !known.contains_key(&text.id)).collect_vec();
    let vectors = space.embed_texts(&missing.iter().map(|(_, text)| text.text.as_str()).collect_vec())?;
    known.extend(missing.iter().map(|(_, text)| text.id).zip(vectors.clone()));
    Ok(zip(missing, vectors).map(|((profile, text), vector)| point(profile, text, vector)).collect())
}

fn own_vectors(profile: &Arc<Profile>, known: &mut HashMap<Uuid, Vec<f32>>) -> anyhow::Result<Vectors> {
    let by_text: Option<_> = profile.text_ids().map(|id| known.remove(&id)).collect();
    Ok(Vectors::new(profile.clone(), by_text.context("a text has no vector")?))
}

fn point(profile: &Profile, text: &ProfileText, vector: Vec<f32>) -> Point {
    let is_positive = profile.positives.iter().any(|positive| positive.id == text.id);
    let domain = is_positive.then(|| profile.manifest.domain.clone());
    Point { id: text.id, skill: profile.manifest.name.to_string(), domain, vector }
}
