//! The vector index. It is a cache: the registry is the truth, and every hit is checked against it.

#[cfg(feature = "embedded-qdrant")]
mod embedded;

use std::{collections::HashMap, path::Path};

use uuid::Uuid;

/// One text of one skill.
#[cfg_attr(not(feature = "embedded-qdrant"), allow(dead_code))]
pub(crate) struct Point {
    pub id: Uuid,
    pub skill: String,
    pub domain: String,
    pub vector: Vec<f32>,
}

pub(crate) struct Hit {
    pub id: Uuid,
    pub cosine: f32,
}

pub(crate) trait VectorIndex: Send + Sync {
    fn upsert(&self, points: Vec<Point>) -> anyhow::Result<()>;
    fn remove(&self, ids: Vec<Uuid>) -> anyhow::Result<()>;
    /// Keeps what was changed for the next start. Not to be called beside another change.
    fn flush(&self);
    /// The vectors of those points that the index holds.
    fn fetch(&self, ids: &[Uuid]) -> anyhow::Result<HashMap<Uuid, Vec<f32>>>;
    fn ids(&self) -> anyhow::Result<Vec<Uuid>>;
    /// The nearest points, within `domains` unless that is empty.
    fn search(&self, vector: &[f32], domains: &[&str], limit: usize) -> anyhow::Result<Vec<Hit>>;
}

const NOT_BUILT_IN: &str = "this binary was built without the embedded-qdrant feature";

pub(crate) fn ensure_built_in() -> anyhow::Result<()> {
    anyhow::ensure!(cfg!(feature = "embedded-qdrant"), NOT_BUILT_IN);
    Ok(())
}

#[cfg(feature = "embedded-qdrant")]
pub(crate) fn open(folder: &Path, width: usize) -> anyhow::Result<Box<dyn VectorIndex>> {
    Ok(Box::new(embedded::Embedded::open(folder, width)?))
}

#[cfg(not(feature = "embedded-qdrant"))]
pub(crate) fn open(_: &Path, _: usize) -> anyhow::Result<Box<dyn VectorIndex>> {
    anyhow::bail!(NOT_BUILT_IN)
}
