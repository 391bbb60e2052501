//! Reads `execution`.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{
    Effects,
    execution::{Action, Case, Execution, STEP_TYPES, Step, StepType},
    fields::{Fields, Wrong, file, list, map, one_of, skill, text, whole_number, wrong},
    schemas::schema,
};
use crate::{
    instructions::INSTRUCTIONS_FILE,
    limits,
    template::{is_literal, lone_expression},
    text::clip,
};

const DEFAULT_ROWS: usize = 1000;

pub(super) fn execution(fields: &mut Fields, declared: Effects) -> Execution {
    let component = |path: Option<String>| Execution::Component {
        path: path.unwrap_or("skill.wasm".into()),
        effects: declared,
    };
    let read = |section: &mut Fields| {
        let only_that_file = |value| match file(value)? == INSTRUCTIONS_FILE {
            true => Ok(()),
            false => wrong("can only be `SKILL.md`", "Give the file that name."),
        };
        let instructs = section.has("instructions");
        section.optional("instructions", only_that_file);
        if instructs {
            return Execution::Instructions;
        }
        let (named, output) = (section.has("component"), section.optional("output", Ok));
        let path = section.optional("component", file);
        if !named {
            let steps = Reader { declared, names: BTreeSet::new() }.steps(section, "steps", 1);
            return Execution::Steps { steps, output };
        }
        if section.optional("steps", list).is_some() || output.is_some() {
            let fix = "Keep it alone, or make it a step of type `component`.";
            section.fault("component", Wrong("cannot stand beside `steps` or `output`".into(), fix.into()));
        }
        component(path)
    };
    fields.section("execution", read).unwrap_or_else(|| component(None))
}

struct Reader {
    declared: Effects,
    names: BTreeSet<String>,
}

impl Reader {
    fn steps(&mut self, fields: &mut Fields, key: &'static str, depth: usize) -> Vec<Step> {
        if !fields.has(key) {
            fields.fault(
                key,
                Wrong(
                    "needs at least one step".into(),
                    "Add one, with a `name`, `type` and `config`.".into(),
                ),
            );
        }
        fields.each(key, |entry| self.step(entry, depth))
    }

    fn step(&mut self, entry: &mut Fields, depth: usize) -> Option<Step> {
        let name = entry.required("name", "fetch", |value| self.name(value, depth));
        let kind = entry.required("type", "skill", |value| one_of(value, &STEP_TYPES));
        let own = entry.optional("effects", |value| match (effects(value)?, kind) {
            (own, Some(StepType::Skill | StepType::Component | StepType::DatabaseQuery) | None) => {
                Ok(Some(own))
            }
            (Effects::None, _) => Ok(None),
            _ => wrong(
                "this type of step has none of its own",
                "Put `effects` on the step that changes something.",
            ),
        });
        let config = entry.optional("config", map).unwrap_or_default();
        let (kind, name) = (kind?, name?);
        let action = entry.nested("config", config, |config| self.action(kind, config, depth))?;
        let inherited =
            matches!(kind, StepType::Component | StepType::DatabaseQuery).then_some(self.declared);
        Some(Step { name, field: entry.path().into(), effects: own.flatten().or(inherited), action })
    }

    fn name(&mut self, value: Value, depth: usize) -> Result<String, Wrong> {
        let name = text(value)?;
        if name.len() > 64 || !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
            return wrong(
                format!("cannot be `{}`", clip(&name, 80)),
                "Use up to 64 bytes of letters, digits, `_` and `-`.",
            );
        }
        if !self.names.insert(name.clone()) {
            return wrong(
                format!("another step is named `{name}`"),
                "Give each step its own name, nested ones too.",
            );
        }
        if self.names.len() == limits::STEPS + 1 || depth > limits::STEP_DEPTH {
            let message =
                format!("is past the limit of {} steps, {} deep", limits::STEPS, limits::STEP_DEPTH);
            return wrong(message, "Do more in each step.");
        }
        Ok(name)
    }

    fn action(&mut self, kind: StepType, config: &mut Fields, depth: usize) -> Option<Action> {
        let nothing = || Value::Object(Map::new());
        Some(match kind {
            StepType::Skill => {
                let (skill, arguments) = (
                    config.required("skill", "scan_secrets", skill),
                    config.optional("arguments", arguments),
                );
                Action::Skill { skill: skill?, arguments: arguments.unwrap_or_else(nothing) }
            }
            StepType::Component => {
                let params = config.optional("params", Ok).unwrap_or_else(nothing);
                if config.has("script") {
                    let (script, path) = config.optional("script", script)?;
                    Action::Component { path, script: Some(script), params }
                } else {
                    Action::Component {
                        path: config.required("component", "match.wasm", file)?,
                        script: None,
                        params,
                    }
                }
            }
            StepType::RenderTemplate => {
                Action::RenderTemplate { path: config.required("template", "report.md", file)? }
            }
            StepType::DatabaseQuery => {
                let connection = config.required("conn_ref", "orders", unspliced);
                let query = config.required("query", "select * from orders where id = $1", unspliced);
                let params = config.optional("params", |value| {
                    if is_expression(&value) { Ok(value) } else { list(value).map(Into::into) }
                });
                let max_rows =
                    config.optional("max_rows", |value| whole_number(&value, 1, limits::QUERY_ROWS as i64));
                let max_rows = max_rows.map_or(DEFAULT_ROWS, |rows| rows as usize);
                Action::DatabaseQuery {
                    connection: connection?,
                    query: query?,
                    params: params.unwrap_or_default(),
                    max_rows,
                }
            }
            StepType::Llm => {
                let prompt = config.required("prompt", "Summarise {{ input.text }}", text);
                let output_schema = config.optional("output_schema", schema);
                Action::Llm { prompt: prompt?.into(), output_schema }
            }
            StepType::Parallel => Action::Parallel { steps: self.steps(config, "steps", depth + 1) },
            StepType::Choice => {
                if !config.has("cases") {
                    config.fault(
                        "cases",
                        Wrong("needs at least one case".into(), "Add one, with `when` and `steps`.".into()),
                    );
                }
                let cases = config.each("cases", |case| {
                    let when = case.required("when", "input.amount > 100", condition);
                    let steps = self.steps(case, "steps", depth + 1);
                    Some(Case { when: when?, steps })
                });
                Action::Choice { cases, default: config.each("default", |entry| self.step(entry, depth + 1)) }
            }
        })
    }
}

pub(super) fn effects(value: Value) -> Result<Effects, Wrong> {
    one_of(
        value,
        &[Effects::None, Effects::Idempotent, Effects::Irreversible]
            .map(|effects| (effects.as_str(), effects)),
    )
}

/// A map, or one expression that gives one.
pub(super) fn arguments(value: Value) -> Result<Value, Wrong> {
    if is_expression(&value) { Ok(value) } else { map(value).map(Into::into) }
}

fn is_expression(value: &Value) -> bool {
    value.as_str().and_then(lone_expression).is_some()
}

fn condition(value: Value) -> Result<String, Wrong> {
    let written = if value.is_boolean() { value.to_string() } else { text(value)? };
    match lone_expression(&written) {
        Some(expression) => Ok(expression.into()),
        None if written.starts_with("{{") => {
            wrong("must be one expression", "Leave the braces out: `input.n == 2`.")
        }
        None => Ok(written),
    }
}

fn unspliced(value: Value) -> Result<Value, Wrong> {
    let written = text(value)?;
    if is_literal(&written) || lone_expression(&written).is_some() {
        return Ok(written.into());
    }
    wrong(
        "has a template spliced into it, which would let a value change the query",
        "Write $1, $2 and so on, and list the values under `params`.",
    )
}

/// The source's path, and that of the component that is built from it.
fn script(value: Value) -> Result<(String, String), Wrong> {
    let path = file(value)?;
    match path.rsplit_once('.') {
        Some((stem, "py" | "js" | "rs")) => Ok((path.clone(), format!("{stem}.wasm"))),
        _ => wrong(
            format!("`{path}` does not end in .py, .js or .rs"),
            "Name a ready component under `component`.",
        ),
    }
}
