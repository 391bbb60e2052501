//! The skills on offer, and what is kept in memory to rank them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use skillet_encoder::{add, normalise};
use skillet_skill::{
    Code, Name, Problem, Retry,
    text::{clip, nearest},
};
use uuid::Uuid;

use crate::{
    Query,
    profile::{Profile, Text},
    words::{keywords::Keywords, spelling::Vocabulary, terms::fold},
};

#[derive(Default)]
pub(crate) struct Catalogue {
    /// A skill keeps its slot across versions.
    pub skills: Vec<Offered>,
    /// In no index and no statistic, so that they change nothing for those who do not get them.
    pub canaries: HashMap<Name, Offered>,
    pub keywords: Keywords,
    pub vocabulary: Vocabulary,
    pub domains: BTreeMap<String, Members>,
    /// Only points that attract.
    pub slot_of_point: FxHashMap<Uuid, usize>,
    /// Slots whose vectors are missing, or belong to the version before.
    pub unembedded: BTreeSet<usize>,
    pub recent_until: HashMap<Name, Timestamp>,
    slot_of_name: HashMap<Name, usize>,
}

#[derive(Clone)]
pub(crate) struct Offered {
    pub profile: Arc<Profile>,
    pub vectors: Option<Arc<Vectors>>,
    pub disabled: bool,
}

/// For one request, what takes the place of some skills' live versions. `None` hides the skill.
pub(crate) type StandIns = HashMap<Name, Option<Offered>>;

impl Offered {
    pub fn is_open(&self) -> bool {
        !self.disabled && !self.profile.manifest.internal && self.profile.manifest.routable
    }

    pub fn has_its_own_vectors(&self) -> bool {
        self.vectors.as_ref().is_some_and(|vectors| Arc::ptr_eq(&vectors.of, &self.profile))
    }
}

/// The skills of one domain.
#[derive(Default)]
pub(crate) struct Members {
    count: usize,
    /// The sum of their centroids.
    pub vector: Vec<f32>,
}

pub(crate) struct Vectors {
    pub of: Arc<Profile>,
    /// In the order of [`Profile::texts`].
    pub each: Vec<Vec<f32>>,
    pub centroid: Vec<f32>,
    pub chinese_share: f32,
}

impl Vectors {
    pub fn new(of: Arc<Profile>, each: Vec<Vec<f32>>) -> Self {
        let mut centroid = vec![0.0; each.first().map_or(0, Vec::len)];
        each.iter().take(of.offers.len()).for_each(|vector| add(&mut centroid, vector));
        normalise(&mut centroid);
        let chinese_share =
            of.offers.iter().map(|text| text.chinese_share).sum::<f32>() / of.offers.len() as f32;
        Self { of, each, centroid, chinese_share }
    }

    /// 1 for a text wholly in the other language, and 0 for one with a fair part in the same.
    pub fn language_gap(&self, chinese_share: f32) -> f32 {
        (2.0 * (chinese_share - self.chinese_share).abs() - 1.0).max(0.0)
    }

    pub fn offers(&self) -> impl Iterator<Item = (&Text, &Vec<f32>)> {
        self.of.offers.iter().zip(&self.each)
    }

    pub fn denials(&self) -> impl Iterator<Item = (&Text, &Vec<f32>)> {
        self.of.texts().zip(&self.each).skip(self.of.offers.len())
    }
}

impl Catalogue {
    pub fn find(&self, name: &Name) -> Option<&Offered> {
        Some(&self.skills[*self.slot_of_name.get(name)?])
    }

    pub fn set_disabled(&mut self, name: &Name, disabled: bool) {
        if let Some(slot) = self.slot_of_name.get(name) {
            self.skills[*slot].disabled = disabled;
        }
    }

    /// Until it has vectors of its own, it goes by those of another version.
    pub fn stand_in(&self, profile: Arc<Profile>) -> Offered {
        let name = &profile.manifest.name;
        let vectors = self.canaries.get(name).or(self.find(name)).and_then(|other| other.vectors.clone());
        Offered { profile, vectors, disabled: false }
    }

    /// The new version is found by its words at once, and by the old one's vectors until it has its own.
    pub fn offer(&mut self, profile: Arc<Profile>) {
        let slot = *self.slot_of_name.entry(profile.manifest.name.clone()).or_insert(self.skills.len());
        if slot == self.skills.len() {
            self.skills.push(Offered { profile: profile.clone(), vectors: None, disabled: false });
        } else {
            self.shift_domain(slot, -1.0);
            let old = std::mem::replace(&mut self.skills[slot].profile, profile.clone());
            self.keywords.remove(slot, &old.terms);
            self.vocabulary.count(&old.wording, -1);
            self.domains.entry(old.manifest.domain.clone()).or_default().count -= 1;
            self.domains.retain(|_, members| members.count > 0);
        }
        self.keywords.insert(slot, &profile.terms);
        self.vocabulary.count(&profile.wording, 1);
        self.domains.entry(profile.manifest.domain.clone()).or_default().count += 1;
        self.shift_domain(slot, 1.0);
        self.unembedded.insert(slot);
    }

    /// Returns the points that the skill no longer needs.
    pub fn set_vectors(&mut self, slot: usize, vectors: Vectors) -> Vec<Uuid> {
        self.shift_domain(slot, -1.0);
        let old = self.skills[slot].vectors.take();
        let mut unused: Vec<Uuid> = old.iter().flat_map(|old| old.of.texts()).map(|text| text.id).collect();
        unused.retain(|id| vectors.of.texts().all(|text| text.id != *id));
        for id in &unused {
            self.slot_of_point.remove(id);
        }
        self.slot_of_point.extend(vectors.of.offers.iter().map(|text| (text.id, slot)));
        if Arc::ptr_eq(&vectors.of, &self.skills[slot].profile) {
            self.unembedded.remove(&slot);
        }
        self.skills[slot].vectors = Some(vectors.into());
        self.shift_domain(slot, 1.0);
        unused
    }

    /// For when the model has changed.
    pub fn forget_vectors(&mut self) {
        self.skills.iter_mut().chain(self.canaries.values_mut()).for_each(|skill| skill.vectors = None);
        self.domains.values_mut().for_each(|members| members.vector.clear());
        self.slot_of_point.clear();
        self.unembedded = (0..self.skills.len()).collect();
    }

    /// The domains that a caller means, as the manifests spell them.
    pub fn domains_named(&self, query: &Query, stand_ins: &StandIns) -> Result<Vec<String>, Problem> {
        let names = &query.domains;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let plain = |name: &str| fold(name).trim().to_lowercase();
        let wanted: BTreeSet<String> = names.iter().map(|name| plain(name)).collect();
        let skills =
            self.skills.iter().chain(stand_ins.values().flatten()).map(|skill| &*skill.profile.manifest);
        let all: BTreeSet<&str> =
            skills.filter(|skill| query.may_see(skill)).map(|skill| &*skill.domain).collect();
        let found: BTreeSet<String> =
            all.iter().filter(|name| wanted.contains(&plain(name))).map(ToString::to_string).collect();
        let known: BTreeSet<String> = found.iter().map(|name| plain(name)).collect();
        let Some(unknown) = wanted.difference(&known).next() else { return Ok(found.into_iter().collect()) };
        let fix = match nearest(unknown, all).as_slice() {
            [] => "List the skills to see their domains, or name none.".into(),
            near => format!("Did you mean `{}`?", near.join("` or `")),
        };
        let message = format!("No skill has the domain `{}`.", clip(unknown, 80));
        Err(Problem::new(Code::REQUEST_INVALID, message, fix, Retry::SameId))
    }

    fn shift_domain(&mut self, slot: usize, sign: f32) {
        let Offered { profile, vectors: Some(vectors), .. } = &self.skills[slot] else { return };
        let sum = &mut self.domains.entry(profile.manifest.domain.clone()).or_default().vector;
        sum.resize(vectors.centroid.len(), 0.0);
        sum.iter_mut().zip(&vectors.centroid).for_each(|(sum, value)| *sum += sign * value);
    }
}
