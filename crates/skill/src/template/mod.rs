//! A manifest's templates and expressions. Values are only ever data here, never template source.
//!
//! The syntax and the virtual machine are MiniJinja's. Its operators work in floating point and order any two
//! values, so [`program`] replaces them with exact and strict ones. Nothing here limits time or memory: routers
//! and workers evaluate templates in a child process.

mod arithmetic;
mod check;
mod data;
mod environment;
mod expected;
mod number;
mod order;
mod printf;
mod program;
#[cfg(test)]
mod tests;
mod text;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use check::{Visible, check_config, check_expression, check_template};
use minijinja::{
    Error, ErrorKind, Value as Jinja,
    machinery::{Token, tokenize},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The named values that a template sees.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scope {
    values: BTreeMap<String, Arc<Value>>,
    steps: BTreeMap<String, Arc<Value>>,
}

/// Why a template failed, and at which expression. It quotes the template and never its data.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct TemplateError(String);

impl Scope {
    pub fn with(mut self, name: &str, value: Arc<Value>) -> Self {
        self.values.insert(name.into(), value);
        self
    }

    pub fn with_steps(self, outputs: &BTreeMap<String, Arc<Value>>) -> Self {
        Self { steps: outputs.clone(), ..self }
    }

    /// Leaves out what `source` cannot read, since a step's output may be megabytes.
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

    /// A file whose name ends in `.html`, `.xml` or `.json` has its values escaped for that format.
    pub fn render(&self, file: &str, template: &str) -> Result<String, TemplateError> {
        program::render(file, template, self.context())
    }

    pub fn holds(&self, expression: &str) -> Result<bool, TemplateError> {
        program::evaluate(&environment::CHAINABLE, expression, self.context(), |value| Ok(value.is_true()))
    }

    /// For a test, in which a misspelt name must fail rather than count as empty.
    pub(crate) fn strictly(&self, expression: &str) -> Result<Value, TemplateError> {
        program::evaluate(&environment::STRICT, expression, self.context(), |value| {
            match value.is_undefined() {
                true => Err(ErrorKind::UndefinedError.into()),
                false => data::to_json(value),
            }
        })
    }

    /// Works out each text in `config`. One that is a single expression keeps the type of its value.
    pub fn fill(&self, config: &Value) -> Result<Value, TemplateError> {
        Ok(match config {
            Value::String(text) if !is_literal(text) => match lone_expression(text) {
                Some(expression) => {
                    program::evaluate(&environment::CHAINABLE, expression, self.context(), data::to_json)?
                }
                None => self.render("", text)?.into(),
            },
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect::<Result<_, _>>()?,
            Value::Object(map) => map
                .iter()
                .map(|(key, item)| Ok((key.clone(), self.fill(item)?)))
                .collect::<Result<_, TemplateError>>()?,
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

/// Whether [`Scope::fill`] would change `config`.
pub fn has_templates(config: &Value) -> bool {
    match config {
        Value::String(text) => !is_literal(text),
        Value::Array(items) => items.iter().any(has_templates),
        Value::Object(map) => map.values().any(has_templates),
        _ => false,
    }
}

/// The inside of a text that is one `{{ … }}` and nothing else.
pub(crate) fn lone_expression(text: &str) -> Option<&str> {
    let text = text.trim();
    let inside = text.strip_prefix("{{")?.strip_suffix("}}")?;
    // Next to the braces, these control white space and are no signs.
    let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside);
    let inside = inside.strip_suffix(['-', '+']).unwrap_or(inside);
    let tokens = tokenize(text, false, Default::default()).map_while(Result::ok);
    (tokens.filter(|(token, _)| matches!(token, Token::VariableStart)).count() == 1).then_some(inside)
}

pub(crate) fn is_literal(text: &str) -> bool {
    !text.contains("{{") && !text.contains("{%")
}

/// Whether `text` starts with all of the step's name, and not with an expression that builds a longer one.
fn starts_with_name(text: &str, name: &str) -> bool {
    text.strip_prefix(name).is_some_and(|rest| {
        let rest = rest.trim_start_matches('\\');
        rest.strip_prefix(['"', '\'']).is_none_or(|rest| rest.starts_with(']'))
    })
}

fn invalid(why: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, why)
}
