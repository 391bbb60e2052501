//! The checks that `skillet check` and `skillet publish` apply to a manifest. Stored manifests are not held to them.

use std::collections::BTreeMap;

use super::{CalledOutputs, Manifest, definition, lint::lint, references, steps::StepCheck};
use crate::{
    Diagnostic, Diagnostics, MANIFEST_FILE,
    template::{Visible, check_expression, check_template},
    yaml,
};

impl Manifest {
    /// Reads an author's manifest, and also checks its steps, schemas and templates.
    pub fn check(source: &[u8]) -> Result<Self, Diagnostics> {
        let (manifest, diagnostics) = Self::diagnose(source)?;
        if diagnostics.is_empty() {
            Ok(manifest)
        } else {
            Err(yaml::locate(MANIFEST_FILE, source, diagnostics))
        }
    }

    /// Finds each field that a template reads but that the called skill's output cannot have.
    pub fn check_against(
        &self,
        called: &CalledOutputs,
        templates: &BTreeMap<String, String>,
    ) -> Vec<Diagnostic> {
        let in_files = references::check_template_files(self, called, templates);
        references::check_templates(self, called).into_iter().chain(in_files).collect()
    }

    /// Collects every diagnostic. It fails only if the file is not a YAML map at all.
    pub(crate) fn diagnose(source: &[u8]) -> Result<(Self, Vec<Diagnostic>), Diagnostic> {
        let (manifest, mut diagnostics) = definition::read(Self::keys(source)?);
        // A step that could not be read would be reported again by each step that refers to it.
        if !diagnostics.iter().any(Diagnostic::hides_steps) {
            diagnostics.extend(references::check_templates(&manifest, &CalledOutputs::new()));
            check_steps(&manifest, &mut diagnostics);
        }
        lint("input_schema", &manifest.input_schema, &mut diagnostics);
        if let Some(schema) = &manifest.output_schema {
            lint("output_schema", schema, &mut diagnostics);
        }
        check_result_templates(&manifest, &mut diagnostics);
        Ok((manifest, diagnostics))
    }
}

fn check_steps(manifest: &Manifest, diagnostics: &mut Vec<Diagnostic>) {
    for step in manifest.steps() {
        let Some(config) = step.action.config() else { continue };
        config.check(&mut StepCheck {
            field: &step.field,
            effects: step.effects,
            needs: &manifest.needs,
            diagnostics,
        });
    }
}

fn check_result_templates(manifest: &Manifest, diagnostics: &mut Vec<Diagnostic>) {
    let variables = [("input", Some(&manifest.input_schema)), ("output", manifest.output_schema.as_ref())];
    let visible = Visible::without_steps(&variables);
    if let Some(Err(why)) = manifest.valid_result.as_deref().map(|rule| check_expression(rule, &visible)) {
        let fix =
            "Write an expression over `input` and `output`, without braces: `output.rows | length > 0`.";
        diagnostics.push(Diagnostic::in_field("valid_result", why, fix));
    }
    if let Some(Err(why)) =
        manifest.result_summarizer.as_deref().map(|source| check_template(source, &visible))
    {
        let fix = "Write a template over `input` and `output`, in quotes: \"{{ output.count }} found\".";
        diagnostics.push(Diagnostic::in_field("result_summarizer", why, fix));
    }
}
