//! Finds steps that can never succeed with what their manifest declares.

use serde_json::Value;

use super::{Action, Effects, Fault, Manifest};
use crate::{Grant, Plan, arguments::faults_in_step, template::is_literal};

const WRITES: [&str; 9] =
    ["insert", "update", "delete", "merge", "replace", "create", "alter", "drop", "truncate"];

pub(super) fn check(manifest: &Manifest) -> Vec<Fault> {
    let has_a_database = manifest.needs.iter().any(|need| matches!(need, Grant::Database(_)));
    let mut faults = Vec::new();
    for step in manifest.steps() {
        let Action::DatabaseQuery { connection, query, .. } = &step.action else { continue };
        let field = |key: &str| format!("{}.config.{key}", step.field);
        // A literal name is looked up with the step's other references.
        if !has_a_database && !is_constant(connection) {
            let message = "can only name one of the skill's databases, and it has none";
            let fix = "List each database that it may name under `dependencies.databases`.";
            faults.push(Fault::in_field(&field("conn_ref"), message, fix));
        }
        let verb = query.as_str().and_then(|sql| sql.split_whitespace().next()).unwrap_or_default();
        if step.effects == Some(Effects::None) && WRITES.iter().any(|write| write.eq_ignore_ascii_case(verb))
        {
            let fix = "Declare `effects: idempotent` or `effects: irreversible`, for the step or the skill.";
            faults.push(Fault::in_field(
                &field("query"),
                "writes, but a step with no effects can only read",
                fix,
            ));
        }
    }
    faults
}

impl Plan {
    /// Finds the root's steps that the skill which they call would always refuse.
    pub fn infeasible_steps(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        for step in self.root.steps() {
            let Action::Skill { skill: reference, arguments } = &step.action else { continue };
            let skill = self.skill(reference);
            if skill.pool != self.root.pool
                && let Some(grant) =
                    skill.needs.difference(&self.root.needs).find(|need| **need != Grant::Llm)
            {
                let message = format!("`{reference}` is of the pool `{}`, and needs {grant}", skill.pool);
                let fix =
                    "If it may have that from this skill's pool, list it under `dependencies` here too.";
                faults.push(Fault::in_field(&format!("{}.config.skill", step.field), message, fix));
            }
            let given = arguments.as_object().cloned().unwrap_or_default();
            faults.extend(faults_in_step(given, is_constant, skill).map(|why| {
                let field = format!("{}.config.arguments", step.field);
                Fault::in_field(&field, why, format!("See `skillet show {reference}`."))
            }));
        }
        faults
    }
}

/// Whether a config holds no template.
fn is_constant(config: &Value) -> bool {
    match config {
        Value::String(text) => is_literal(text),
        Value::Array(items) => items.iter().all(is_constant),
        Value::Object(fields) => fields.values().all(is_constant),
        _ => true,
    }
}
