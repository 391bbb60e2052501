use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use skillet_skill::Manifest;

use crate::{
    Domain, Meaning, Progress, Routing,
    catalogue::Catalogue,
    domains,
    meaning::Sense,
    rank::{Evidence, decide},
    terms::terms,
};

/// How many texts, or skills, each kind of recall brings.
const RECALLED: usize = 64;

/// The index of live skills. Its methods compute, so async code calls them on a blocking thread.
pub struct Recall {
    catalogue: RwLock<Catalogue>,
    /// Or why there is none.
    meaning: Result<Meaning, String>,
    /// Held by whoever is embedding.
    indexing: Mutex<()>,
}

impl Recall {
    pub fn new(meaning: Result<Meaning, String>) -> Self {
        Self { catalogue: RwLock::default(), meaning, indexing: Mutex::default() }
    }

    /// Offers this version in place of any other of its name. Quick: vectors wait for [`Self::embed_offered`].
    pub fn offer(&self, skill: Arc<Manifest>) {
        self.catalogue.write().offer(skill);
    }

    /// Gives vectors to the skills that lack them. Routing goes on meanwhile.
    pub fn embed_offered(&self, progress: &dyn Progress) -> anyhow::Result<()> {
        let Ok(meaning) = &self.meaning else { return Ok(()) };
        let _indexing = self.indexing.lock();
        let slots: Vec<usize> = self.catalogue.read().unembedded.iter().copied().collect();
        for (done, slot) in slots.iter().enumerate() {
            let skill = self.catalogue.read().skills[*slot].manifest.clone();
            let embedded = meaning.embed(&skill)?;
            let unused = self.catalogue.write().set_vectors(*slot, &skill, embedded);
            meaning.index.remove(unused)?;
            progress.indexing(done + 1, slots.len());
        }
        if !slots.is_empty() {
            meaning.index.flush();
        }
        Ok(())
    }

    /// Removes what an earlier run left in the vector index for skills that are not on offer.
    pub fn drop_stale_vectors(&self) -> anyhow::Result<()> {
        let Ok(meaning) = &self.meaning else { return Ok(()) };
        let _indexing = self.indexing.lock();
        let mut stale = meaning.index.ids()?;
        stale.retain(|id| !self.catalogue.read().slot_of_point.contains_key(id));
        meaning.index.remove(stale)
    }

    pub fn route(&self, query: &str, limit: usize) -> Routing {
        let sensed = self.meaning.as_ref().map_err(String::clone).and_then(|meaning| {
            Ok((meaning, meaning.sense(query).map_err(|error| format!("the model failed: {error:#}"))?))
        });
        let mut seen = HashSet::new();
        let mut terms = terms(query);
        terms.retain(|term| seen.insert(term.key.clone()));

        let catalogue = self.catalogue.read();
        let keyword_scores = catalogue.keywords.scores(&terms);
        let domains =
            domains::classify(&catalogue, sensed.as_ref().ok().map(|(_, sense)| sense), &keyword_scores);
        let likely = domains::likely(&domains);

        let mut by_keyword: Vec<(&usize, &f32)> = keyword_scores.iter().collect();
        by_keyword.sort_by(|a, b| b.1.total_cmp(a.1).then(a.0.cmp(b.0)));
        let mut recalled: HashMap<usize, Option<f32>> =
            by_keyword.into_iter().take(RECALLED).map(|(slot, _)| (*slot, None)).collect();
        let sense = sensed.and_then(|(meaning, sense)| {
            recall_by_meaning(&catalogue, meaning, &sense, likely, &mut recalled)
                .map_err(|error| format!("the vector index failed: {error:#}"))?;
            Ok(sense)
        });

        let evidence = Evidence {
            terms: &terms,
            sense: sense.as_ref().ok(),
            domains: &domains,
            keyword_scores: &keyword_scores,
            recalled,
        };
        let mut candidates = evidence.rank(&catalogue);
        let decision = decide(&candidates, sense.is_ok());
        let confidence = candidates.first().map_or(0.0, |best| best.score);
        candidates.truncate(limit);
        Routing {
            decision,
            confidence,
            domains: likely.to_vec(),
            candidates,
            keyword_only_reason: sense.err(),
        }
    }
}

/// Searches the likely domains, and then all of them in case the classifier was wrong.
fn recall_by_meaning(
    catalogue: &Catalogue,
    meaning: &Meaning,
    sense: &Sense,
    likely: &[Domain],
    recalled: &mut HashMap<usize, Option<f32>>,
) -> anyhow::Result<()> {
    let likely: Vec<&str> = likely.iter().map(|domain| domain.name.as_str()).collect();
    for domains in [likely.as_slice(), &[]] {
        for hit in meaning.index.search(&sense.vector, domains, RECALLED)? {
            if let Some(slot) = catalogue.slot_of_point.get(&hit.id) {
                let nearest = recalled.entry(*slot).or_default();
                *nearest = Some(nearest.map_or(hit.cosine, |best| best.max(hit.cosine)));
            }
        }
    }
    Ok(())
}
