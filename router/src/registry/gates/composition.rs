//! The `composition` gate: a release must not break a skill that calls this one, or this skill's own calls.

use async_trait::async_trait;
use skillet_registry::{Gate, GateResult};
use skillet_skill::{Name, Problem};

use super::check::{Check, ReleaseContext};

pub(super) const COMPOSITION: Gate =
    Gate::new("composition", "Change the calling skill first, or have it name the version that it needs.")
        .revealing_other_skills();

pub(super) struct Composition;

#[async_trait]
impl Check for Composition {
    async fn on_release(&self, context: &ReleaseContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let can_see = |skill: &Name| context.registry.catalogue.allows(context.scope, skill);
        let findings = context.preview.broken_calls(context.transition, &can_see).await?;
        Ok(if findings.is_empty() { Vec::new() } else { vec![COMPOSITION.result(findings)] })
    }
}
