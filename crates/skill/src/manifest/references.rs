//! Checks that each template in a manifest parses, and uses only what exists when it runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{Action, Execution, Fault, Manifest, Step, lint::lint};
use crate::{
    Grant, Schema, SkillRef,
    template::{Visible, check_config, check_expression, check_template, is_literal},
};

const FIX: &str =
    "Correct the template. It sees `input.NAME`, and `steps.NAME` of each step that has run by then.";

/// The `output_schema` of each skill that steps call, as far as it is known.
pub type CalledOutputs = BTreeMap<SkillRef, Value>;

pub(super) fn check(manifest: &Manifest, called: &CalledOutputs) -> Vec<Fault> {
    let mut faults = Vec::new();
    walk(manifest, called, &mut |step, visible| match (step, &manifest.execution) {
        (Some(step), _) => check_step(manifest, step, visible, &mut faults),
        (None, Execution::Steps { output: Some(output), .. }) => {
            faults.extend(
                check_config(output, visible).err().map(|why| Fault::in_field("execution.output", why, FIX)),
            );
        }
        (None, _) => {}
    });
    for arguments in manifest.ladder.degrades.iter().filter_map(|rung| rung.arguments.as_ref()) {
        let checked =
            check_config(arguments, &Visible::without_steps(&[("input", Some(&manifest.input_schema))]));
        faults.extend(
            checked.err().map(|why| Fault::in_field("fallback", why, "In `arguments`, use `input.NAME`.")),
        );
    }
    faults
}

pub(super) fn check_files<'a>(
    manifest: &Manifest,
    called: &CalledOutputs,
    text: &dyn Fn(&str) -> Option<&'a str>,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    walk(manifest, called, &mut |step, visible| {
        let Some((path, source)) = step.and_then(Step::template).and_then(|path| Some((path, text(path)?)))
        else {
            return;
        };
        faults.extend(check_template(source, visible).err().map(|why| Fault::in_file(path, why, FIX)));
    });
    faults
}

fn check_step(manifest: &Manifest, step: &Step, visible: &Visible, faults: &mut Vec<Fault>) {
    let field = |key: &str| format!("{}.config.{key}", step.field);
    let configs: Vec<(&str, &Value)> = match &step.action {
        Action::Skill { arguments, .. } => vec![("arguments", arguments)],
        Action::Component { params, .. } => vec![("params", params)],
        Action::DatabaseQuery { connection, query, params, .. } => {
            if let Some(name) = connection.as_str().filter(|name| is_literal(name))
                && !name.parse().is_ok_and(|name| manifest.needs.contains(&Grant::Database(name)))
            {
                let message = format!("`{name}` is not among the skill's databases");
                faults.push(Fault::in_field(
                    &field("conn_ref"),
                    message,
                    "List it under `dependencies.databases`.",
                ));
            }
            vec![("conn_ref", connection), ("query", query), ("params", params)]
        }
        Action::Llm { prompt, output_schema } => {
            output_schema.iter().for_each(|schema| lint(&field("output_schema"), schema, faults));
            vec![("prompt", prompt)]
        }
        Action::Choice { cases, .. } => {
            for (index, case) in cases.iter().enumerate() {
                let checked = check_expression(&case.when, visible);
                faults.extend(
                    checked
                        .err()
                        .map(|why| Fault::in_field(&field(&format!("cases[{index}].when")), why, FIX)),
                );
            }
            Vec::new()
        }
        Action::RenderTemplate { .. } | Action::Parallel { .. } => Vec::new(),
    };
    for (key, config) in configs {
        faults.extend(check_config(config, visible).err().map(|why| Fault::in_field(&field(key), why, FIX)));
    }
}

/// Visits each step with what it can see, and then `None` with what the skill's `output` can see.
fn walk(manifest: &Manifest, called: &CalledOutputs, visit: &mut dyn FnMut(Option<&Step>, &Visible)) {
    fn series(steps: &[Step], before: &Visible, visit: &mut dyn FnMut(Option<&Step>, &Visible)) {
        let mut earlier = before.earlier_steps.clone();
        for step in steps {
            let visible = Visible { earlier_steps: &earlier, ..*before };
            visit(Some(step), &visible);
            let branches: Vec<&[Step]> = match &step.action {
                Action::Parallel { steps } => steps.chunks(1).collect(),
                Action::Choice { cases, default } => {
                    cases.iter().map(|case| &case.steps[..]).chain([&default[..]]).collect()
                }
                _ => Vec::new(),
            };
            branches.into_iter().for_each(|branch| series(branch, &visible, visit));
            earlier.extend(step.with_descendants().into_iter().map(|step| step.name.clone()));
        }
    }
    let Execution::Steps { steps, .. } = &manifest.execution else { return };
    let text = Schema::new(json!({"type": "string"}));
    let variables =
        [("input", Some(&manifest.input_schema)), ("steps", None), ("idempotency_key", Some(&text))];
    let all_steps = &manifest
        .steps()
        .into_iter()
        .map(|step| (step.name.clone(), Schema::new(output_schema(step, called))))
        .collect();
    let at_first = Visible { all_steps, ..Visible::without_steps(&variables) };
    series(steps, &at_first, visit);
    visit(None, &Visible { earlier_steps: &BTreeSet::from_iter(all_steps.keys().cloned()), ..at_first });
}

/// Null where nothing is known.
fn output_schema(step: &Step, called: &CalledOutputs) -> Value {
    let closed = |properties: Value| json!({"type": "object", "properties": properties, "additionalProperties": false});
    match &step.action {
        Action::Skill { skill, .. } => called.get(skill).cloned().unwrap_or_default(),
        Action::RenderTemplate { .. } => json!({"type": "string"}),
        Action::Llm { output_schema, .. } => {
            output_schema.as_ref().map(Schema::as_value).cloned().unwrap_or(json!({"type": "string"}))
        }
        Action::DatabaseQuery { .. } => closed(json!({
            "row_count": {"type": "integer"}, "truncated": {"type": "boolean"}, "max_rows": {"type": "integer"},
            "rows_affected": {"type": "integer"}, "columns": {"type": "array"}, "rows": {"type": "array"},
        })),
        Action::Parallel { steps } => {
            // A reference would point into the wrong schema once it is nested here.
            let nestable = |schema: &Value| !schema.to_string().contains("$ref");
            let branch = |step: &Step| {
                (step.name.clone(), Some(output_schema(step, called)).filter(nestable).unwrap_or_default())
            };
            closed(steps.iter().map(branch).collect::<Map<_, _>>().into())
        }
        Action::Component { .. } | Action::Choice { .. } => Value::Null,
    }
}
