use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use skillet_skill::{Manifest, Name, Problem};

use crate::{
    Meaning, Query, Routed, Synonyms,
    catalogue::{Catalogue, Offered, StandIns},
    indexing::Indexing,
    profile::Profile,
    rank::{Ranking, decide, decide_with_material},
    reading::Reader,
    words::terms::key_set,
};

/// With no model to ask, a shorter word is too likely to be another real one.
const SHORTEST_TYPO: usize = 6;

/// The index of live skills. Its methods compute and wait, so async code calls them on a blocking thread.
pub struct Recall {
    /// Never held while the model or the vector index is asked.
    pub(crate) catalogue: RwLock<Catalogue>,
    /// Or why there is none.
    pub(crate) meaning: Result<Meaning, String>,
    pub(crate) indexing: Mutex<Indexing>,
    synonyms: Synonyms,
    /// Its lock also keeps a release and a lesson from overwriting each other.
    learned: Mutex<HashMap<Name, Vec<String>>>,
}

impl Recall {
    pub fn new(meaning: Result<Meaning, String>, synonyms: Synonyms) -> Self {
        let (catalogue, indexing, learned) = Default::default();
        Self { catalogue, meaning, indexing, synonyms, learned }
    }

    /// Offers these versions in place of any others of the name. Quick: vectors wait for [`Self::embed_offered`].
    pub fn offer(&self, name: &Name, live: Option<Arc<Manifest>>, canary: Option<Arc<Manifest>>) {
        let learned = self.learned.lock();
        let offered = self.catalogue.read().find(name).map(|offered| offered.profile.manifest.clone());
        // An internal version only takes the place of one that was offered, and is never recalled.
        let is_new =
            |skill: &Arc<Manifest>| offered.as_ref().map_or(!skill.internal, |old| !Arc::ptr_eq(old, skill));
        let disabled = live.is_none();
        self.replace(
            name,
            live.filter(is_new),
            canary,
            learned.get(name).map_or(&[], Vec::as_slice),
            Some(disabled),
        );
    }

    fn replace(
        &self,
        name: &Name,
        live: Option<Arc<Manifest>>,
        canary: Option<Arc<Manifest>>,
        learned: &[String],
        disabled: Option<bool>,
    ) {
        let [live, canary] = [live, canary].map(|skill| Some(Arc::new(Profile::new(skill?, learned))));
        let mut catalogue = self.catalogue.write();
        live.into_iter().for_each(|profile| catalogue.offer(profile));
        disabled.into_iter().for_each(|disabled| catalogue.set_disabled(name, disabled));
        match canary.map(|profile| catalogue.stand_in(profile)) {
            Some(canary) => catalogue.canaries.insert(name.clone(), canary),
            None => catalogue.canaries.remove(name),
        };
    }

    pub(crate) fn profile(&self, skill: Arc<Manifest>) -> Profile {
        let learned = self.learned.lock().get(&skill.name).cloned().unwrap_or_default();
        Profile::new(skill, &learned)
    }

    /// Takes these requests, in place of any before, as examples of every version of a skill.
    pub fn set_learned(&self, name: &Name, requests: Vec<String>) {
        let mut learned = self.learned.lock();
        let [live, canary] = {
            let catalogue = self.catalogue.read();
            [catalogue.find(name), catalogue.canaries.get(name)]
                .map(|offered| Some(offered?.profile.manifest.clone()))
        };
        self.replace(name, live, canary, &requests, None);
        learned.insert(name.clone(), requests);
    }

    /// The skill goes first among equals until `recent_until`, unless another has succeeded since.
    pub fn note_success(&self, name: Name, recent_until: Timestamp) {
        self.catalogue.write().recent_until.insert(name, recent_until);
    }

    pub fn succeeded_of_late(&self, name: &Name) -> bool {
        self.catalogue.read().recent_until.get(name).is_some_and(|until| *until > Timestamp::now())
    }

    pub(crate) fn route(&self, query: &Query) -> Result<Routed, Problem> {
        let stand_ins = {
            let catalogue = self.catalogue.read();
            let canaries = query.canaries.iter().filter_map(|name| catalogue.canaries.get_key_value(name));
            canaries.map(|(name, canary)| (name.clone(), Some(canary.clone()))).collect()
        };
        self.route_with(query, &stand_ins)
    }

    pub(crate) fn route_with(&self, query: &Query, stand_ins: &StandIns) -> Result<Routed, Problem> {
        let is_word = |word: &str| {
            let uses_it = |skill: &Offered| key_set([word]).iter().all(|key| skill.profile.shows(*key));
            let known = self.meaning.as_ref().ok().and_then(|meaning| meaning.embedder.knows(word));
            known.unwrap_or(word.len() < SHORTEST_TYPO) || stand_ins.values().flatten().any(uses_it)
        };
        let (mut reading, instruction, domains, expect_hits) = {
            let catalogue = self.catalogue.read();
            let reader =
                Reader { vocabulary: &catalogue.vocabulary, synonyms: &self.synonyms, is_word: &is_word };
            let indexed = !catalogue.skills.is_empty() && catalogue.unembedded.is_empty();
            let domains = catalogue.domains_named(query, stand_ins)?;
            (reader.read(&query.text), reader.read_instruction(&query.text), domains, indexed)
        };
        let own_parts = reading.parts.len();
        reading.parts.extend(instruction);
        let meaning = self.meaning.as_ref().map_err(String::clone);
        let senses = meaning.and_then(|meaning| meaning.sense(&reading.parts, &domains, expect_hits));

        let catalogue = self.catalogue.read();
        let rankings = reading.parts.iter().enumerate().map(|(index, part)| {
            Ranking::new(
                &catalogue,
                part,
                &reading.prohibitions,
                senses.as_ref().ok().and_then(|senses| senses.get(index)),
                &domains,
                query,
                stand_ins,
            )
        });
        let mut routed = match rankings.collect::<Vec<_>>().split_at(own_parts) {
            (whole, []) => decide(whole, query.limit),
            (whole, instruction) => decide_with_material(whole, instruction, query.limit),
        };
        routed.routing.keyword_only_reason = senses.err();
        // A corrected word can come from a skill that the caller may not see.
        routed.routing.rewrites = if query.only.is_none() { reading.rewrites } else { Vec::new() };
        Ok(routed)
    }
}
