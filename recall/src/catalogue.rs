//! The skills on offer, and what is kept in memory to rank them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use skillet_skill::{Manifest, Name};
use uuid::Uuid;

use crate::{keywords::Keywords, meaning::Embedded};

#[derive(Default)]
pub(crate) struct Catalogue {
    /// A skill keeps its slot across versions.
    pub skills: Vec<Offered>,
    pub keywords: Keywords,
    /// The sum of the centroids of each domain's skills.
    pub domain_vectors: BTreeMap<String, Vec<f32>>,
    pub slot_of_point: HashMap<Uuid, usize>,
    /// Slots whose vectors are missing, or belong to the version before.
    pub unembedded: BTreeSet<usize>,
    slot_of_name: HashMap<Name, usize>,
}

pub(crate) struct Offered {
    pub manifest: Arc<Manifest>,
    /// With the domain that it was counted under.
    embedded: Option<(String, Embedded)>,
}

impl Offered {
    pub fn embedded(&self) -> Option<&Embedded> {
        self.embedded.as_ref().map(|(_, embedded)| embedded)
    }
}

impl Catalogue {
    /// The new version is found by its words at once, and by the old one's vectors until it has its own.
    pub fn offer(&mut self, manifest: Arc<Manifest>) {
        let slot = *self.slot_of_name.entry(manifest.name.clone()).or_insert(self.skills.len());
        match self.skills.get_mut(slot) {
            Some(offered) => {
                self.keywords.remove(slot, &offered.manifest);
                offered.manifest = manifest.clone();
            }
            None => self.skills.push(Offered { manifest: manifest.clone(), embedded: None }),
        }
        self.keywords.insert(slot, &manifest);
        self.unembedded.insert(slot);
    }

    /// Returns the points that no skill needs any more.
    pub fn set_vectors(&mut self, slot: usize, of: &Arc<Manifest>, embedded: Embedded) -> Vec<Uuid> {
        let mut unused = Vec::new();
        if let Some((domain, old)) = self.skills[slot].embedded.take() {
            self.shift_domain(&domain, &old.centroid, -1.0);
            unused =
                old.points.into_iter().filter(|point| self.slot_of_point.remove(point).is_some()).collect();
        }
        self.shift_domain(&of.domain, &embedded.centroid, 1.0);
        self.slot_of_point.extend(embedded.points.iter().map(|point| (*point, slot)));
        self.skills[slot].embedded = Some((of.domain.clone(), embedded));
        if Arc::ptr_eq(of, &self.skills[slot].manifest) {
            self.unembedded.remove(&slot);
        }
        unused.retain(|point| !self.slot_of_point.contains_key(point));
        unused
    }

    fn shift_domain(&mut self, domain: &str, centroid: &[f32], sign: f32) {
        let sum = self.domain_vectors.entry(domain.into()).or_insert_with(|| vec![0.0; centroid.len()]);
        sum.iter_mut().zip(centroid).for_each(|(sum, value)| *sum += sign * value);
        // Only rounding is left once its last skill has moved away.
        if skillet_encoder::dot(sum, sum) < 1e-4 {
            self.domain_vectors.remove(domain);
        }
    }
}
