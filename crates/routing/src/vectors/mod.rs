//! The vector index. It is a cache: the registry is the truth, and every hit is checked against it.

#[cfg(test)]
mod contract;
#[cfg(feature = "embedded-qdrant")]
mod embedded;
mod server;

use std::{collections::HashMap, path::PathBuf};

use uuid::Uuid;

/// Where each model's index is kept.
pub enum IndexPlace {
    /// Qdrant in this process. The folder can be deleted while Skillet is stopped.
    Folder(PathBuf),
    /// A Qdrant server's gRPC port. Routers that share a `prefix` must share a registry.
    Server { url: String, key: Option<String>, prefix: String },
}

/// One text of one skill. The text itself is not stored.
pub(crate) struct Point {
    pub id: Uuid,
    pub skill: String,
    /// `None` for a point that attracts nothing, and is only kept so as not to be embedded again.
    pub domain: Option<String>,
    pub vector: Vec<f32>,
}

impl Point {
    fn payload(&self) -> impl Iterator<Item = (&str, &str)> {
        [("skill", self.skill.as_str())]
            .into_iter()
            .chain(self.domain.as_deref().map(|domain| ("domain", domain)))
    }
}

pub(crate) trait VectorIndex: Send + Sync {
    /// Creates the index if it is not there.
    fn prepare(&self) -> anyhow::Result<()>;
    /// The points can be found when this returns.
    fn upsert(&self, points: Vec<Point>) -> anyhow::Result<()>;
    fn remove(&self, ids: Vec<Uuid>) -> anyhow::Result<()>;
    /// Keeps what was changed for the next start. Not to be called beside another change.
    fn flush(&self);
    /// The vectors of those points that the index holds.
    fn fetch(&self, ids: &[Uuid]) -> anyhow::Result<HashMap<Uuid, Vec<f32>>>;
    fn ids(&self) -> anyhow::Result<Vec<Uuid>>;
    fn count(&self) -> anyhow::Result<u64>;
    /// For each vector the nearest points, nearest first, within `domains` unless that is empty.
    fn search(
        &self,
        vectors: &[Vec<f32>],
        domains: &[String],
        limit: usize,
    ) -> anyhow::Result<Vec<Vec<Uuid>>>;
}

const NOT_BUILT_IN: &str =
    "this binary was built without the embedded-qdrant feature, and --qdrant is not set";

impl IndexPlace {
    /// Whether this binary can use the place at all.
    pub fn check(&self) -> Result<(), &'static str> {
        if cfg!(feature = "embedded-qdrant") || matches!(self, Self::Server { .. }) {
            Ok(())
        } else {
            Err(NOT_BUILT_IN)
        }
    }

    pub(crate) fn open(&self, name: &str, width: usize) -> anyhow::Result<Box<dyn VectorIndex>> {
        match self {
            #[cfg(feature = "embedded-qdrant")]
            Self::Folder(folder) => {
                let opened = embedded::Embedded::open(&folder.join(name), width);
                Ok(Box::new(anyhow::Context::context(opened, "the vector index cannot be opened")?))
            }
            #[cfg(not(feature = "embedded-qdrant"))]
            Self::Folder(_) => anyhow::bail!(NOT_BUILT_IN),
            Self::Server { url, key, prefix } => {
                Ok(Box::new(server::Server::new(url, key.clone(), format!("{prefix}_{name}"), width)?))
            }
        }
    }
}
