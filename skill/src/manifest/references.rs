//! Checks that each template in a manifest parses, and uses only what exists when it runs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Action, Execution, Fault, Manifest, Step, lint::lint};
use crate::{
    Grant,
    template::{Visible, check_config, check_expression, check_template, is_literal},
};

const IN_STEPS: [&str; 3] = ["input", "steps", "idempotency_key"];
const FIX: &str =
    "Correct the template. It sees `input.NAME`, and `steps.NAME` of each step that has run by then.";

pub(super) fn check(manifest: &Manifest) -> Vec<Fault> {
    let mut faults = Vec::new();
    walk(manifest, &mut |step, visible| check_step(manifest, step, visible, &mut faults));
    let (all_steps, input_schema) = (&names(manifest), manifest.input_schema.as_value());
    if let Execution::Steps { output: Some(output), .. } = &manifest.execution {
        let checked = check_config(
            output,
            &Visible { variables: &IN_STEPS, input_schema, earlier_steps: all_steps, all_steps },
        );
        faults.extend(checked.err().map(|why| Fault::in_field("execution.output", why, FIX)));
    }
    for arguments in manifest.ladder.degrades.iter().filter_map(|rung| rung.arguments.as_ref()) {
        let checked = check_config(arguments, &Visible::without_steps(&["input"], input_schema));
        faults.extend(
            checked.err().map(|why| Fault::in_field("fallback", why, "In `arguments`, use `input.NAME`.")),
        );
    }
    faults
}

pub(super) fn check_files<'a>(manifest: &Manifest, text: &dyn Fn(&str) -> Option<&'a str>) -> Vec<Fault> {
    let mut faults = Vec::new();
    walk(manifest, &mut |step, visible| {
        let Some((path, source)) = step.template().and_then(|path| Some((path, text(path)?))) else { return };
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

/// Visits each step with what it can see.
fn walk(manifest: &Manifest, visit: &mut dyn FnMut(&Step, &Visible)) {
    fn series(steps: &[Step], before: &Visible, visit: &mut dyn FnMut(&Step, &Visible)) {
        let mut earlier = before.earlier_steps.clone();
        for step in steps {
            let visible = Visible { earlier_steps: &earlier, ..*before };
            visit(step, &visible);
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
    if let Execution::Steps { steps, .. } = &manifest.execution {
        let at_first = Visible::without_steps(&IN_STEPS, manifest.input_schema.as_value());
        series(steps, &Visible { all_steps: &names(manifest), ..at_first }, visit);
    }
}

fn names(manifest: &Manifest) -> BTreeSet<String> {
    manifest.steps().into_iter().map(|step| step.name.clone()).collect()
}
