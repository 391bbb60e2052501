//! Evaluates templates and expressions over named values.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use minijinja::{ErrorKind, Value as Jinja};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{TemplateError, data, environment, is_literal, lone_expression, program};

/// The named values that a template sees.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scope {
    values: BTreeMap<String, Arc<Value>>,
    pub(super) steps: BTreeMap<String, Arc<Value>>,
}

impl Scope {
    pub fn with(mut self, name: &str, value: Arc<Value>) -> Self {
        self.values.insert(name.into(), value);
        self
    }

    pub fn with_steps(self, outputs: &BTreeMap<String, Arc<Value>>) -> Self {
        Self { steps: outputs.clone(), ..self }
    }

    /// Drops the values that `source` cannot read, since a step's output may be megabytes and the scope is sent to a
    /// child process.
    pub fn narrowed_to(&self, source: &str) -> Self {
        let names_a_step = |rest: &str| {
            [".", "[\"", "['", "[\\\""].iter().any(|start| {
                rest.strip_prefix(start)
                    .is_some_and(|rest| self.steps.keys().any(|name| starts_with_name(rest, name)))
            })
        };
        let reads_any_step = !source.split("steps").skip(1).all(names_a_step);
        let kept = |values: &BTreeMap<String, Arc<Value>>, all: bool| {
            let wanted = values.iter().filter(|(name, _)| all || source.contains(*name));
            wanted.map(|(name, value)| (name.clone(), value.clone())).collect()
        };
        Self { values: kept(&self.values, false), steps: kept(&self.steps, reads_any_step) }
    }

    /// Renders a template. If `file` ends in `.html`, `.xml` or `.json`, values are escaped for that format.
    pub fn render(&self, file: &str, template: &str) -> Result<String, TemplateError> {
        program::render(file, template, self.context())
    }

    pub fn holds(&self, expression: &str) -> Result<bool, TemplateError> {
        program::evaluate(&environment::CHAINABLE, expression, self.context(), |value| Ok(value.is_true()))
    }

    /// Evaluates a case's assertion, in which a misspelt name must fail rather than count as empty.
    pub(crate) fn strictly(&self, expression: &str) -> Result<Value, TemplateError> {
        program::evaluate(&environment::STRICT, expression, self.context(), |value| {
            if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { data::to_json(value) }
        })
    }

    /// Evaluates each text in `config`. A text that is a single expression keeps the type of its value.
    pub fn fill(&self, config: &Value) -> Result<Value, TemplateError> {
        Ok(match config {
            Value::String(text) if !is_literal(text) => match lone_expression(text) {
                Some(expression) => {
                    program::evaluate(&environment::CHAINABLE, expression, self.context(), data::to_json)?
                }
                None => self.render("", text)?.into(),
            },
            Value::Array(items) => items.iter().map(|item| self.fill(item)).try_collect()?,
            Value::Object(map) => {
                map.iter().map(|(key, item)| self.fill(item).map(|item| (key.clone(), item))).try_collect()?
            }
            other => other.clone(),
        })
    }

    fn context(&self) -> Jinja {
        let exposed = |values: &BTreeMap<String, Arc<Value>>| -> Vec<(String, Jinja)> {
            values.iter().map(|(name, value)| (name.clone(), data::expose(value.clone()))).collect()
        };
        let steps = ("steps".to_owned(), Jinja::from_pairs(exposed(&self.steps)));
        Jinja::from_pairs(exposed(&self.values).into_iter().chain([steps]))
    }
}

/// Whether `text` starts with all of the step's name, and not with an expression that builds a longer one.
fn starts_with_name(text: &str, name: &str) -> bool {
    text.strip_prefix(name).is_some_and(|rest| {
        let rest = rest.trim_start_matches('\\');
        rest.strip_prefix(['"', '\'']).is_none_or(|rest| rest.starts_with(']'))
    })
}
