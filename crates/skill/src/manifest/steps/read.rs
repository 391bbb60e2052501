//! Reads `execution`, the keys that every step has, and the steps of control flow.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Action, Branch, Execution, Step, StepType, config::arguments, recovery};
use crate::{
    Effects,
    file_names::INSTRUCTIONS_FILE,
    limits,
    template::lone_expression,
    text::clip,
    yaml::{Fields, Invalid, Parser, any, file, invalid, list, map, skill, text, variant_of},
};

/// `effects` is what the manifest declares at its top level.
pub(crate) fn read_execution(fields: &mut Fields, effects: Effects) -> Execution {
    let component =
        |path: Option<String>| Execution::Component { path: path.unwrap_or("skill.wasm".into()), effects };
    let read = |section: &mut Fields| {
        let has_instructions = section.has("instructions");
        let about = "`SKILL.md`, for a skill whose call returns that text and runs nothing.";
        let fix = "Give the file that name.";
        let only_that_file = file().ensure(|path| path == INSTRUCTIONS_FILE, "can only be `SKILL.md`", fix);
        section.optional("instructions", only_that_file.about(about));
        if has_instructions {
            return Execution::Instructions;
        }
        let about = "The skill's output, made from the steps' outputs. By default the last step's output.";
        let output = section.optional("output", any().about(about));
        let has_output = output.is_some();
        let has_component = section.has("component");
        let about = "The path of the component inside the skill's folder. By default `skill.wasm`.";
        let path = section.optional("component", file().about(about));
        section.either(
            has_component,
            |section| {
                if section.optional("steps", list()).is_some() || has_output {
                    let fix = "Keep it alone, or make it a step of type `component`.";
                    section.report("component", "cannot stand beside `steps` or `output`", fix);
                }
                component(path)
            },
            |section| {
                let steps = StepReader { effects, names: BTreeSet::new() }.steps(section, 1);
                Execution::Steps { steps, output }
            },
        )
    };
    let about = "What the skill runs: one component, steps, or only instructions.";
    fields.section("execution", about, read).unwrap_or_else(|| component(None))
}

struct StepReader {
    /// The effects of a step that can have effects and declares none.
    effects: Effects,
    names: BTreeSet<String>,
}

impl StepReader {
    fn steps(&mut self, fields: &mut Fields, depth: usize) -> Vec<Step> {
        if !fields.has("steps") {
            fields.report("steps", "needs at least one step", "Add one, with a `name`, `type` and `config`.");
        }
        let steps = fields.each("steps", "Step", "One step or more.", |entry| self.step(entry, depth));
        fields.require_in_schema("steps");
        steps
    }

    fn step(&mut self, entry: &mut Fields, depth: usize) -> Option<Step> {
        let name =
            entry.required("name", "fetch", text().about("Later steps read the output as `steps.NAME`."));
        let name = name.and_then(|name| entry.or_report("name", self.check_name(name, depth)));
        let kind = entry.tag("type", StepType::ALL);
        let about = "Whether the step changes anything, and whether that may be repeated.";
        let mut declared = entry.optional("effects", variant_of(&Effects::ALL).about(about));
        if kind.is_some_and(|kind| kind != StepType::Skill && !kind.can_have_effects())
            && declared.take().is_some_and(|effects| effects != Effects::None)
        {
            let fix = "Put `effects` on the step that changes something.";
            entry.report("effects", "this type of step has none of its own", fix);
        }
        let Some(kind) = kind.filter(|_| depth <= limits::STEP_DEPTH) else {
            for key in ["config", "retry", "verify"] {
                entry.optional(key, map());
            }
            return None;
        };
        let schema = entry.define(&format!("{kind:?}Config"), |config| self.action(kind, config, depth));
        let config =
            entry.optional("config", map().with_schema(schema).about("The settings of this type of step."));
        entry.require_in_schema("config");
        let action =
            entry.nested("config", config.unwrap_or_default(), |config| self.action(kind, config, depth));
        let effects = declared.or(kind.can_have_effects().then_some(self.effects));
        let retry = recovery::step_retry(entry, kind, effects);
        let verify = recovery::verify(entry, kind, effects);
        Some(Step { name: name?, field: entry.path().into(), effects, retry, verify, action: action? })
    }

    fn check_name(&mut self, name: String, depth: usize) -> Result<String, Invalid> {
        if name.len() > 64 || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
            let fix = "Use up to 64 bytes of letters, digits, `_` and `-`.";
            return invalid(format!("cannot be `{}`", clip(&name, 80)), fix);
        }
        if !self.names.insert(name.clone()) {
            let fix = "Give each step its own name, nested ones too.";
            return invalid(format!("another step is named `{name}`"), fix);
        }
        if self.names.len() == limits::STEPS + 1 || depth > limits::STEP_DEPTH {
            let message =
                format!("is past the limit of {} steps, {} deep", limits::STEPS, limits::STEP_DEPTH);
            return invalid(message, "Do more in each step.");
        }
        Ok(name)
    }

    fn action(&mut self, kind: StepType, config: &mut Fields, depth: usize) -> Option<Action> {
        match kind {
            StepType::Skill => {
                let skill = config.required("skill", "scan_secrets", skill().about("NAME, or NAME@VERSION."));
                let arguments = config.optional("arguments", arguments()).unwrap_or(json!({}));
                Some(Action::Skill { skill: skill?, arguments })
            }
            StepType::Parallel => Some(Action::Parallel { steps: self.steps(config, depth + 1) }),
            StepType::Choice => Some(self.choice(config, depth + 1)),
            _ => Action::read_config(kind, config),
        }
    }

    fn choice(&mut self, config: &mut Fields, depth: usize) -> Action {
        if !config.has("cases") {
            config.report("cases", "needs at least one case", "Add one, with `when` and `steps`.");
        }
        let cases = config.each("cases", "Branch", "The first case whose `when` holds is taken.", |case| {
            let about = "An expression, such as `input.amount > 100`.";
            let when = case.required("when", "input.amount > 100", condition().about(about));
            let steps = self.steps(case, depth);
            Some(Branch { when: when?, steps })
        });
        config.require_in_schema("cases");
        let about = "The steps that run if no case is taken.";
        let default = config.each("default", "Step", about, |entry| self.step(entry, depth));
        Action::Choice { cases, default }
    }
}

fn condition() -> Parser<String> {
    Parser::new(json!({"type": ["string", "boolean", "integer"]}), |value| {
        let written = if value.is_boolean() { value.to_string() } else { text().parse(value)? };
        match lone_expression(&written) {
            Some(expression) => Ok(expression.into()),
            None if written.starts_with("{{") => {
                invalid("must be one expression", "Leave the braces out: `input.n == 2`.")
            }
            None => Ok(written),
        }
    })
}
