//! Narrows a search of the embedded index to a few points, by a scan of 8-bit copies of the vectors.
//!
//! Embedded Qdrant quantises, or builds a graph, only in a blocking rebuild of its files, and scans floats until
//! then. These copies follow each change at once.

use std::collections::HashMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use skillet_encoder::VectorTable;
use uuid::Uuid;

use super::index::Point;

/// The shortlist is longer than the result by this many points, since rounding can swap near neighbours.
const MARGIN: usize = 48;

pub(super) struct Shortlist {
    vectors: VectorTable,
    /// The first vector, which is subtracted from each. That changes no order, and takes out the large component that
    /// a model's vectors share, so that the 8 bits are spent on how they differ. AVX2 has only 7 to spend.
    centre: Option<Vec<f32>>,
    /// For each row of `vectors`, its point and the number of its domain, or `None` if the row is free.
    rows: Vec<Option<(Uuid, usize)>>,
    free_rows: Vec<usize>,
    /// A point with no domain has no row.
    row_of_point: FxHashMap<Uuid, Option<usize>>,
    domain_numbers: HashMap<String, usize>,
}

impl Shortlist {
    pub fn new(width: usize) -> Self {
        Self {
            vectors: VectorTable::new(width),
            centre: None,
            rows: Vec::new(),
            free_rows: Vec::new(),
            row_of_point: FxHashMap::default(),
            domain_numbers: HashMap::new(),
        }
    }

    pub fn insert(&mut self, point: &Point) {
        self.remove(&point.id);
        let row = point.domain.clone().map(|domain| {
            let new_number = self.domain_numbers.len();
            let domain = *self.domain_numbers.entry(domain).or_insert(new_number);
            let row = self.free_rows.pop().unwrap_or(self.rows.len());
            self.rows.resize(self.rows.len().max(row + 1), None);
            self.rows[row] = Some((point.id, domain));
            let centre = self.centre.get_or_insert_with(|| point.vector.clone());
            self.vectors
                .set(row, &point.vector.iter().zip(centre).map(|(own, shared)| own - *shared).collect_vec());
            row
        });
        self.row_of_point.insert(point.id, row);
    }

    pub fn remove(&mut self, id: &Uuid) {
        if let Some(row) = self.row_of_point.remove(id).flatten() {
            self.rows[row] = None;
            self.free_rows.push(row);
        }
    }

    pub fn contains(&self, id: &Uuid) -> bool {
        self.row_of_point.contains_key(id)
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = Uuid> {
        self.row_of_point.keys().copied()
    }

    /// Returns, for each vector, points among which are its `limit` nearest within `domains`.
    pub fn candidates(&self, vectors: &[Vec<f32>], domains: &[String], limit: usize) -> Vec<Vec<Uuid>> {
        let mut is_wanted = vec![domains.is_empty(); self.domain_numbers.len()];
        for number in domains.iter().filter_map(|domain| self.domain_numbers.get(domain)) {
            is_wanted[*number] = true;
        }
        let best = |products: Vec<f32>| {
            let points = self.rows.iter().zip(products);
            let wanted = points.filter_map(|(row, product)| {
                row.as_ref().filter(|(_, domain)| is_wanted[*domain]).map(|(id, _)| (product, id))
            });
            wanted
                .k_largest_relaxed_by(limit + MARGIN, |a, b| a.0.total_cmp(&b.0))
                .map(|(_, id)| *id)
                .collect()
        };
        self.vectors.dot_products(vectors).into_iter().map(best).collect()
    }
}
