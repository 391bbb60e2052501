//! The `source` gate: a skill that was imported from one API must not replace its namesake from another.

use async_trait::async_trait;
use skillet_registry::{Gate, GateResult, Source};
use skillet_skill::{Problem, text::clip};

use super::check::{Check, PublishContext};

pub(super) const SOURCE: Gate = Gate::new(
    "source",
    "Import it with --prefix, so that it has another name. If it is the same API, give it the same `imported_from`.",
);

pub(super) struct SameSource;

#[async_trait]
impl Check for SameSource {
    async fn on_publish(&self, context: &PublishContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let new = context.candidate.package.manifest.imported_from.as_ref();
        let Some((new, live)) = new.zip(context.history.live()) else { return Ok(vec![SOURCE.result([])]) };
        let live = context.registry.catalogue.manifest(live).await?;
        let other = live.imported_from.as_ref().filter(|old| *old != new);
        let finding = other.map(|old| {
            format!("it is from {}, but {} is from {}", clip(new, 100), live.version, clip(old, 100))
        });
        Ok(vec![SOURCE.result(finding)])
    }
}
