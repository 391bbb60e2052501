//! Evaluates templates and expressions over named values.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use itertools::Itertools;
use minijinja::{ErrorKind, Value as Jinja};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{TemplateError, cautious, data, environment, is_literal, lone_expression, program};
use crate::{SettingName, Settings};

/// The named values that a template sees.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scope {
    values: BTreeMap<String, Arc<Value>>,
    pub(super) steps: BTreeMap<String, Arc<Value>>,
    is_cautious: bool,
}

/// What becomes of a field whose value is absent.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Absent {
    Null,
    /// For a request to another server, which may take a null to mean "clear this field".
    LeftOut,
}

impl Scope {
    /// The variable `call`. Without a subject, `call.subject` is undefined.
    pub fn of_call(subject: Option<&str>) -> Self {
        let call = Map::from_iter(subject.map(|subject| ("subject".into(), subject.into())));
        Self::default().with("call", Arc::new(call.into()))
    }

    pub fn subject(&self) -> Option<&str> {
        self.values.get("call")?["subject"].as_str()
    }

    pub fn with(mut self, name: &str, value: Arc<Value>) -> Self {
        self.values.insert(name.into(), value);
        self
    }

    pub fn with_settings(self, settings: &Settings) -> Self {
        if settings.is_empty() {
            return self;
        }
        let values = settings.iter().map(|(name, value)| (name.to_string(), value.to_value()));
        self.with("settings", Arc::new(values.collect()))
    }

    /// A call holds the settings of all its skills, and each skill may read only those that it lists.
    pub fn keeping_settings(&self, listed: &BTreeSet<SettingName>) -> Self {
        let Some(all) = self.values.get("settings") else { return self.clone() };
        let kept = listed.iter().filter_map(|name| Some((name.to_string(), all.get(name.as_str())?.clone())));
        self.clone().with("settings", Arc::new(kept.collect()))
    }

    /// Makes [`Self::holds`] fail where a condition would be false only by accident, as with an absent value.
    pub fn cautious(self) -> Self {
        Self { is_cautious: true, ..self }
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
        Self { values: kept(&self.values, false), steps: kept(&self.steps, reads_any_step), ..*self }
    }

    /// Every value that a template can read.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.values.values().chain(self.steps.values()).map(Arc::as_ref)
    }

    /// Renders a template. If `file` ends in `.html`, `.xml` or `.json`, values are escaped for that format.
    pub fn render(&self, file: &str, template: &str) -> Result<String, TemplateError> {
        program::render(file, template, self.context())
    }

    pub fn holds(&self, expression: &str) -> Result<bool, TemplateError> {
        if self.is_cautious {
            return cautious::holds(expression, self.context());
        }
        program::evaluate(&environment::CHAINABLE, expression, self.context(), |value| Ok(value.is_true()))
    }

    /// Evaluates a case's assertion, in which a misspelt name must fail rather than count as empty.
    pub(crate) fn strictly(&self, expression: &str) -> Result<Value, TemplateError> {
        program::evaluate(&environment::STRICT, expression, self.context(), |value| {
            if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { data::to_json(value) }
        })
    }

    /// Evaluates each text in `config`. A text that is a single expression keeps the type of its value.
    pub fn fill(&self, config: &Value, absent: Absent) -> Result<Value, TemplateError> {
        self.fill_in(&self.context(), config, absent).map(Option::unwrap_or_default)
    }

    /// Gives `None` for a single expression whose value is absent.
    fn fill_in(
        &self,
        context: &Jinja,
        config: &Value,
        absent: Absent,
    ) -> Result<Option<Value>, TemplateError> {
        let fill = |item| self.fill_in(context, item, absent);
        Ok(Some(match config {
            Value::String(text) if !is_literal(text) => match lone_expression(text) {
                Some(expression) => {
                    let convert =
                        |value: &Jinja| (!value.is_undefined()).then(|| data::to_json(value)).transpose();
                    return program::evaluate(&environment::CHAINABLE, expression, context.clone(), convert);
                }
                None => program::render("", text, context.clone())?.into(),
            },
            Value::Array(items) => {
                items.iter().map(|item| fill(item).map(Option::unwrap_or_default)).try_collect()?
            }
            Value::Object(map) => {
                let mut filled = Map::new();
                for (key, item) in map {
                    let value = fill(item)?.or((absent == Absent::Null).then_some(Value::Null));
                    filled.extend(value.map(|value| (key.clone(), value)));
                }
                filled.into()
            }
            other => other.clone(),
        }))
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
