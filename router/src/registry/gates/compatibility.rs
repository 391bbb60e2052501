//! The `compatibility` gate: only a new major version may break the callers of the version that it replaces.

use std::sync::Arc;

use async_trait::async_trait;
use skillet_isolate::skills as isolated;
use skillet_registry::{Gate, GateResult, PublishedVersion, Source};
use skillet_skill::{Manifest, Problem};

use super::check::{Check, PublishContext, ReleaseContext};
use crate::registry::Catalogue;

pub(super) const COMPATIBILITY: Gate =
    Gate::new("compatibility", "Raise the major version, or keep to the older schema.");

pub(super) struct Compatibility;

#[async_trait]
impl Check for Compatibility {
    async fn on_publish(&self, context: &PublishContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let new = &context.candidate.package.manifest;
        Ok(vec![match context.history.predecessor(&new.version) {
            Some(old) => compare(&context.registry.catalogue, new, old).await?,
            None => COMPATIBILITY.result([]),
        }])
    }

    /// Compares again, because another version may have gone live since this one was published.
    async fn on_release(&self, context: &ReleaseContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let versions = context.transition.released().zip(context.transition.replaced());
        let Some((new, old)) = versions.filter(|(new, old)| old.pin.version < new.pin.version) else {
            return Ok(Vec::new());
        };
        let new = context.preview.manifest(new).await?;
        let result = compare(&context.registry.catalogue, &new, old).await?;
        Ok(context.new_failures(&new.version, vec![result]))
    }
}

async fn compare(
    catalogue: &Catalogue,
    new: &Arc<Manifest>,
    old: &PublishedVersion,
) -> Result<GateResult, Problem> {
    let old = catalogue.manifest(old).await?;
    let is_same_major = old.version.major == new.version.major;
    let mut breaks = if is_same_major { isolated::breaking_changes(new, &old).await? } else { Vec::new() };
    // The child process gets only `skill.yaml`, and a template file may be what reads the subject.
    breaks.extend(new.subject_change_from(&old).filter(|_| is_same_major));
    Ok(COMPATIBILITY.result(breaks.into_iter().map(|what| format!("against {}, {what}", old.version))))
}
