//! Checks a skill against the skills that it calls, before it is published.

use serde_json::{Map, Value};

use super::Plan;
use crate::{
    Diagnostic, Effects, Grant, Manifest, arguments::check_constant_arguments, manifest::Action,
    schema::keywords::is_closed,
};

impl Plan {
    /// Finds the first mistake that the author must correct before publishing. A later release of a called skill can
    /// bring such a mistake back, and the call is then still safe to run.
    pub fn check(&self) -> Result<(), Diagnostic> {
        let steps = self.root.steps();
        let retried =
            steps.iter().map(|step| self.effects_of_step(step)).fold(self.root.min_effects(), Ord::max);
        if self.root.fallback.retry.is_some() && retried == Effects::Irreversible {
            let message = "a step calls an irreversible skill, which cannot be retried";
            return Err(Diagnostic::in_field("fallback", message, "Remove the retry."));
        }
        for step in steps {
            let Action::Skill { skill: reference, arguments } = &step.action else { continue };
            let skill = self.skill(reference);
            if let Some(Err(why)) = arguments.as_object().map(|given| check_names(given, skill)) {
                let field = format!("{}.config.arguments", step.field);
                return Err(Diagnostic::in_field(&field, why, format!("See `skillet show {reference}`.")));
            }
            let actual = self.effects_of(skill);
            if let Some(declared) = step.effects.filter(|declared| *declared < actual) {
                let message =
                    format!("is `{}`, but `{reference}` is `{}`", declared.as_str(), actual.as_str());
                let fix = "Remove it: the step inherits its skill's.";
                return Err(Diagnostic::in_field(&format!("{}.effects", step.field), message, fix));
            }
        }
        Ok(())
    }

    /// Finds the root's steps that the called skill would always refuse.
    pub fn infeasible_steps(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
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
                diagnostics.push(Diagnostic::in_field(&format!("{}.config.skill", step.field), message, fix));
            }
            if let Some(why) =
                check_constant_arguments(arguments.as_object().cloned().unwrap_or_default(), skill)
            {
                let field = format!("{}.config.arguments", step.field);
                diagnostics.push(Diagnostic::in_field(
                    &field,
                    why,
                    format!("See `skillet show {reference}`."),
                ));
            }
        }
        diagnostics
    }
}

/// Checks only the names of a step's arguments, since the values may not be known until the step runs.
fn check_names(given: &Map<String, Value>, skill: &Manifest) -> Result<(), String> {
    let schema = skill.input_schema.as_value();
    if let Some(unknown) =
        given.keys().find(|key| is_closed(schema) && schema["properties"].get(key).is_none())
    {
        return Err(format!("`{}` takes no argument `{unknown}`", skill.name));
    }
    let is_missing = |key: &&str| {
        !given.contains_key(*key)
            && ["default", "$ref"].iter().all(|source| schema["properties"][key].get(source).is_none())
    };
    let missing = skill.required_parameters().find(is_missing);
    missing.map_or(Ok(()), |key| Err(format!("`{}` needs the argument `{key}`", skill.name)))
}
