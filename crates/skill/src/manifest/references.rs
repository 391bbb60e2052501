//! Checks that each template of a skill parses, and refers only to values that exist when it runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{
    Manifest,
    steps::{Action, Execution, Step},
};
use crate::{
    Diagnostic, Schema, SkillRef,
    template::{Visible, check_config, check_expression, check_template},
};

const FIX: &str =
    "Correct the template. It sees `input.NAME`, and `steps.NAME` of each step that has run by then.";

/// The `output_schema` of each skill that steps call, where it is known.
pub type CalledOutputs = BTreeMap<SkillRef, Value>;

/// Checks the templates that are written in the manifest's steps, `execution.output` and fallbacks.
pub(super) fn check_templates(manifest: &Manifest, called: &CalledOutputs) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let mut report = |field: &str, checked: Result<(), String>, fix: &str| {
        diagnostics.extend(checked.err().map(|why| Diagnostic::in_field(field, why, fix)));
    };
    walk(manifest, called, &mut |site, visible| match site {
        Site::Step(step) => {
            for (key, checked) in check_step(step, visible) {
                report(&format!("{}.config.{key}", step.field), checked, FIX);
            }
        }
        Site::Output(output) => report("execution.output", check_config(output, visible), FIX),
    });
    let variables = [("input", Some(&manifest.input_schema))];
    for arguments in manifest.fallback.degrades.iter().filter_map(|degrade| degrade.arguments.as_ref()) {
        let checked = check_config(arguments, &Visible::without_steps(&variables));
        report("fallback", checked, "In `arguments`, use `input.NAME`.");
    }
    diagnostics
}

/// Checks the template files that steps name. `texts` has the text of each file, by its path.
pub(crate) fn check_template_files(
    manifest: &Manifest,
    called: &CalledOutputs,
    texts: &BTreeMap<String, String>,
) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    walk(manifest, called, &mut |site, visible| {
        if let Site::Step(step) = site
            && let Some((path, source)) = step.template().and_then(|path| texts.get_key_value(path))
        {
            diagnostics
                .extend(check_template(source, visible).err().map(|why| Diagnostic::in_file(path, why, FIX)));
        }
    });
    diagnostics
}

/// Gives the result for each key of the step's config that may hold a template.
fn check_step(step: &Step, visible: &Visible) -> Vec<(String, Result<(), String>)> {
    match &step.action {
        Action::Skill { arguments, .. } => vec![("arguments".into(), check_config(arguments, visible))],
        Action::Choice { cases, .. } => (cases.iter().enumerate())
            .map(|(index, case)| (format!("cases[{index}].when"), check_expression(&case.when, visible)))
            .collect(),
        action => (action.config().into_iter().flat_map(|config| config.templates()))
            .map(|(key, value)| (key.into(), check_config(value, visible)))
            .collect(),
    }
}

/// A part of a manifest whose templates can read the outputs of steps.
enum Site<'a> {
    Step(&'a Step),
    Output(&'a Value),
}

/// Visits each site, with the values that are visible there.
fn walk(manifest: &Manifest, called: &CalledOutputs, visit: &mut dyn FnMut(Site, &Visible)) {
    let Execution::Steps { steps, output } = &manifest.execution else { return };
    let text = Schema::new(json!({"type": "string"}));
    let variables =
        [("input", Some(&manifest.input_schema)), ("steps", None), ("idempotency_key", Some(&text))];
    let all_steps = &manifest
        .steps()
        .into_iter()
        .map(|step| (step.name.clone(), Schema::new(output_schema(step, called))))
        .collect();
    let at_start = Visible { all_steps, ..Visible::without_steps(&variables) };
    walk_sequence(steps, &at_start, visit);
    if let Some(output) = output {
        let earlier_steps = &BTreeSet::from_iter(all_steps.keys().cloned());
        visit(Site::Output(output), &Visible { earlier_steps, ..at_start });
    }
}

fn walk_sequence(steps: &[Step], before: &Visible, visit: &mut dyn FnMut(Site, &Visible)) {
    let mut earlier = before.earlier_steps.clone();
    for step in steps {
        let visible = Visible { earlier_steps: &earlier, ..*before };
        visit(Site::Step(step), &visible);
        let branches: Vec<&[Step]> = match &step.action {
            Action::Parallel { steps } => steps.chunks(1).collect(),
            Action::Choice { cases, default } => {
                cases.iter().map(|case| &case.steps[..]).chain([&default[..]]).collect()
            }
            _ => Vec::new(),
        };
        branches.into_iter().for_each(|branch| walk_sequence(branch, &visible, visit));
        earlier.extend(step.with_descendants().into_iter().map(|step| step.name.clone()));
    }
}

/// Gives null if nothing is known about the step's output.
fn output_schema(step: &Step, called: &CalledOutputs) -> Value {
    match &step.action {
        Action::Skill { skill, .. } => called.get(skill).cloned().unwrap_or_default(),
        Action::Parallel { steps } => {
            // A `$ref` would point into the wrong schema once it is nested here.
            let can_nest = |schema: &Value| !schema.to_string().contains("$ref");
            let branch = |step: &Step| {
                (step.name.clone(), Some(output_schema(step, called)).filter(can_nest).unwrap_or_default())
            };
            let properties: Map<_, _> = steps.iter().map(branch).collect();
            json!({"type": "object", "properties": properties, "additionalProperties": false})
        }
        action => action.config().map(|config| config.output_schema()).unwrap_or_default(),
    }
}
