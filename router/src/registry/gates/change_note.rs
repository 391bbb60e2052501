//! The `change` gate: every version after a skill's first must say why it was made and what it affects.

use async_trait::async_trait;
use skillet_registry::{Gate, GateResult};
use skillet_skill::Problem;

use super::check::{Check, PublishContext};

pub(super) const CHANGE: Gate = Gate::new(
    "change",
    "Add `change: {why: …, impact: …}` to skill.yaml, or `metadata.change_why` and `change_impact` to a lone SKILL.md.",
);

pub(super) struct ChangeNote;

#[async_trait]
impl Check for ChangeNote {
    async fn on_publish(&self, context: &PublishContext<'_>) -> Result<Vec<GateResult>, Problem> {
        let manifest = &context.candidate.package.manifest;
        let is_first = context.history.versions.keys().all(|version| *version == manifest.version);
        let change = manifest.change.as_ref();
        let notes = [
            ("why", change.and_then(|change| change.why.as_ref())),
            ("impact", change.and_then(|change| change.impact.as_ref())),
        ];
        let missing = notes.into_iter().filter(|(_, note)| !is_first && note.is_none());
        Ok(vec![CHANGE.result(missing.map(|(key, _)| format!("a later version needs `change.{key}`")))])
    }
}
