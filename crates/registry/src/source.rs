//! The interface through which rules that span several skills read the registry.

use std::sync::Arc;

use skillet_skill::{Manifest, Name, PackageRef, Problem};

use crate::{History, PublishedVersion};

pub trait Source: Sync {
    /// An unknown skill has an empty history.
    fn history(&self, skill: &Name) -> Arc<History>;

    fn histories(&self) -> Vec<Arc<History>>;

    /// Reads and parses a package's manifest, as its author wrote it.
    fn read_manifest(&self, package: &PackageRef)
    -> impl Future<Output = Result<Manifest, ReadError>> + Send;

    /// Returns a version's manifest, with the effects and confirmation that it inherited when it was published.
    /// Only the first use of a version reads anything.
    fn manifest(
        &self,
        version: &PublishedVersion,
    ) -> impl Future<Output = Result<Arc<Manifest>, ReadError>> + Send {
        async move {
            if let Some(cached) = version.manifest.get() {
                return Ok(cached.clone());
            }
            let pin = &version.pin;
            let read = move || async move {
                let manifest = self.read_manifest(&pin.package).await?;
                Ok::<_, ReadError>(Arc::new(manifest.with_inherited(pin.effects, pin.confirm)))
            };
            // Boxed, so that the future of every call does not carry the room for this rare path.
            Box::pin(version.manifest.get_or_try_init(read)).await.cloned()
        }
    }
}

#[derive(Debug)]
pub enum ReadError {
    /// The storage did not answer, and a later read may succeed.
    Outage(Problem),
    /// This one manifest is damaged or too new. Work on other skills can go on.
    Unreadable(Problem),
}

impl From<ReadError> for Problem {
    fn from((ReadError::Outage(problem) | ReadError::Unreadable(problem)): ReadError) -> Self {
        problem
    }
}
