//! The checks that `skillet check` and `skillet publish` apply to a manifest. Stored manifests are not held to them.
//!
//! Among them, each template must parse, and refer only to values that exist when it runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{
    Manifest, definition,
    dependencies::SubjectNeed,
    globals::Globals,
    lint::lint,
    once,
    steps::{Action, Execution, Step, StepCheck},
};
use crate::{
    Diagnostic, Diagnostics, MANIFEST_FILE, Schema, SkillRef,
    template::{Visible, check_config, check_expression, check_template},
    yaml,
};

const FIX: &str =
    "Correct the template. It sees `input.NAME`, and `steps.NAME` of each step that has run by then.";

/// The `output_schema` of each skill that steps call, where it is known.
pub type CalledOutputs = BTreeMap<SkillRef, Value>;

impl Manifest {
    /// Reads an author's manifest, and also checks its steps, schemas and templates.
    pub fn check(source: &[u8]) -> Result<Self, Diagnostics> {
        let (manifest, diagnostics) = Self::diagnose(source)?;
        yaml::fail_if_any(MANIFEST_FILE, source, diagnostics).map(|()| manifest)
    }

    /// Checks the templates of the steps, `execution.output` and the fallbacks, and then the template files that
    /// `texts` has by their paths. With `called`, it also finds each field that a called skill's output cannot have.
    pub fn check_against(&self, called: &CalledOutputs, texts: &BTreeMap<String, String>) -> Vec<Diagnostic> {
        let mut checker = TemplateChecker { texts, in_manifest: Vec::new(), in_files: Vec::new() };
        let globals = Globals::new(&self.settings);
        checker.execution(self, called, &globals);
        let variables = globals.with(&[("input", Some(&self.input_schema))]);
        for arguments in self.fallback.degrades.iter().filter_map(|degrade| degrade.arguments.as_ref()) {
            if let Err(why) = check_config(arguments, &Visible::without_steps(&variables)) {
                checker.in_manifest.push(Diagnostic::in_field(
                    "fallback",
                    why,
                    "In `arguments`, use `input.NAME`.",
                ));
            }
        }
        if let Some(condition) = &self.confirm_condition
            && let Err(why) = check_expression(&condition.when, &Visible::without_steps(&variables))
        {
            let fix =
                "Write an expression over `input`, `call` and the settings under `dependencies.settings`.";
            checker.in_manifest.push(Diagnostic::in_field("confirm.when", why, fix));
        }
        [checker.in_manifest, checker.in_files].concat()
    }

    /// Collects every diagnostic. It fails only if the file is not a YAML map at all.
    pub(crate) fn diagnose(source: &[u8]) -> Result<(Self, Vec<Diagnostic>), Diagnostic> {
        let (manifest, mut diagnostics) = definition::read(Self::keys(source)?);
        // A step that could not be read would be reported again by each step that refers to it.
        if !diagnostics.iter().any(Diagnostic::hides_steps) {
            diagnostics.extend(manifest.check_against(&CalledOutputs::new(), &BTreeMap::new()));
            check_steps(&manifest, &mut diagnostics);
        }
        lint("input_schema", &manifest.input_schema, &mut diagnostics);
        if let Some(schema) = &manifest.output_schema {
            lint("output_schema", schema, &mut diagnostics);
        }
        diagnostics.extend(check_once(&manifest));
        check_result_templates(&manifest, &mut diagnostics);
        Ok((manifest, diagnostics))
    }
}

fn check_steps(manifest: &Manifest, diagnostics: &mut Vec<Diagnostic>) {
    let Manifest { needs, credentials, .. } = manifest;
    for step in manifest.steps() {
        let Some(config) = step.action.config() else { continue };
        let Step { field, effects, .. } = step;
        config.check(&mut StepCheck { field, effects: *effects, needs, credentials, diagnostics });
    }
    if !credentials.is_empty() && manifest.steps().is_empty() && manifest.references().next().is_none() {
        let message = "is of no use to a skill with no steps, because a component never gets a user's token";
        let fix = "Send the request with an `http` step, or remove this key.";
        diagnostics.push(Diagnostic::in_field("dependencies.credentials", message, fix));
    }
    if !credentials.is_empty() && manifest.subject == Some(SubjectNeed::Optional) {
        let message = "cannot be `optional`, because a call with an end user's token always needs a subject";
        diagnostics.push(Diagnostic::in_field("dependencies.subject", message, "Remove this key."));
    }
}

fn check_once(manifest: &Manifest) -> Option<Diagnostic> {
    let key = Value::from(manifest.once.as_ref()?.key.as_str());
    let globals = Globals::new(&manifest.settings);
    let mut variables = globals.with(&[("input", Some(&manifest.input_schema))]);
    // Any other variable could change between two requests for the same thing.
    variables.retain(|(name, _)| ["input", "call"].contains(name));
    let why = match check_config(&key, &Visible::without_steps(&variables)) {
        Err(why) => why,
        Ok(()) if check_config(&key, &Visible::without_steps(&[])).is_ok() => {
            "reads no argument, so the first call would block every other".into()
        }
        Ok(()) => return None,
    };
    let fix = format!("Write a template over `input.NAME` and `call.subject`, such as {}.", once::SAMPLE);
    Some(Diagnostic::in_field("once", why, fix))
}

fn check_result_templates(manifest: &Manifest, diagnostics: &mut Vec<Diagnostic>) {
    let globals = Globals::new(&manifest.settings);
    let variables =
        globals.with(&[("input", Some(&manifest.input_schema)), ("output", manifest.output_schema.as_ref())]);
    let visible = Visible::without_steps(&variables);
    if let Some(Err(why)) = manifest.valid_result.as_deref().map(|rule| check_expression(rule, &visible)) {
        let fix =
            "Write an expression over `input` and `output`, without braces: `output.rows | length > 0`.";
        diagnostics.push(Diagnostic::in_field("valid_result", why, fix));
    }
    if let Some(Err(why)) = manifest.result_summarizer.as_ref().map(|text| check_template(text, &visible)) {
        let fix = "Write a template over `input` and `output`, in quotes: \"{{ output.count }} found\".";
        diagnostics.push(Diagnostic::in_field("result_summarizer", why, fix));
    }
}

/// Walks the steps, and checks each template against the values that are visible where it runs.
struct TemplateChecker<'a> {
    texts: &'a BTreeMap<String, String>,
    in_manifest: Vec<Diagnostic>,
    in_files: Vec<Diagnostic>,
}

impl TemplateChecker<'_> {
    fn execution(&mut self, manifest: &Manifest, called: &CalledOutputs, globals: &Globals) {
        let Execution::Steps { steps, output } = &manifest.execution else { return };
        let text = Schema::new(json!({"type": "string"}));
        let variables = globals.with(&[
            ("input", Some(&manifest.input_schema)),
            ("steps", None),
            ("idempotency_key", Some(&text)),
        ]);
        let described = |step: &Step| (step.name.clone(), Schema::new(output_schema(step, called)));
        let all_steps = &manifest.steps().into_iter().map(described).collect();
        let at_start = Visible { all_steps, ..Visible::without_steps(&variables) };
        self.sequence(steps, &at_start);
        if let Some(output) = output {
            let earlier_steps = &BTreeSet::from_iter(all_steps.keys().cloned());
            self.report("execution.output", check_config(output, &Visible { earlier_steps, ..at_start }));
        }
    }

    fn sequence(&mut self, steps: &[Step], before: &Visible) {
        let mut earlier = before.earlier_steps.clone();
        for step in steps {
            let visible = Visible { earlier_steps: &earlier, ..*before };
            self.step(step, &visible);
            step.branches().into_iter().for_each(|branch| self.sequence(branch, &visible));
            earlier.extend(step.with_descendants().into_iter().map(|step| step.name.clone()));
        }
    }

    fn step(&mut self, step: &Step, visible: &Visible) {
        let mut report = |key: &str, checked| self.report(&format!("{}.config.{key}", step.field), checked);
        match &step.action {
            Action::Skill { arguments, .. } => report("arguments", check_config(arguments, visible)),
            Action::Choice { cases, .. } => {
                for (index, case) in cases.iter().enumerate() {
                    report(&format!("cases[{index}].when"), check_expression(&case.when, visible));
                }
            }
            action => {
                let templates = action.config().into_iter().flat_map(|config| config.templates());
                templates.for_each(|(key, value)| report(key, check_config(value, visible)));
            }
        }
        if let Some(verify) = &step.verify {
            self.report(
                &format!("{}.verify.arguments", step.field),
                check_config(&verify.arguments, visible),
            );
        }
        if let Some((path, source)) = step.template().and_then(|path| self.texts.get_key_value(path)) {
            let error = check_template(source, visible).err();
            self.in_files.extend(error.map(|why| Diagnostic::in_file(path, why, FIX)));
        }
    }

    fn report(&mut self, field: &str, checked: Result<(), String>) {
        self.in_manifest.extend(checked.err().map(|why| Diagnostic::in_field(field, why, FIX)));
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
