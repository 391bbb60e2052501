//! A manifest's templates and expressions. Values are only ever data here, never template source.

mod check;
mod data;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use check::{Visible, check_config, check_expression, check_template};
use data::{Spelling, Spellings};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value as Jinja};
use serde_json::Value;

const FUEL: u64 = 5_000_000;

/// The named values that a template sees.
#[derive(Clone, Default)]
pub struct Scope {
    values: BTreeMap<&'static str, Jinja>,
    spellings: Arc<Spellings>,
}

impl Scope {
    pub fn with(mut self, name: &'static str, value: Arc<Value>) -> Self {
        self.values.insert(name, data::expose(value, &self.spellings));
        self
    }

    pub fn with_steps(mut self, outputs: &BTreeMap<String, Arc<Value>>) -> Self {
        let steps = outputs
            .iter()
            .map(|(name, output)| (name.as_str(), data::expose(output.clone(), &self.spellings)));
        let steps = Jinja::from_pairs(steps);
        self.values.insert("steps", steps);
        self
    }

    /// A file whose name ends in `.html`, `.xml` or `.json` has its values escaped for that format.
    pub fn render(&self, file: &str, template: &str) -> Result<String, Error> {
        self.environment(UndefinedBehavior::Lenient).render_named_str(file, template, self.context())
    }

    pub fn holds(&self, expression: &str) -> Result<bool, Error> {
        Ok(self.evaluate(expression)?.is_true())
    }

    /// For a test, in which a misspelt name must fail rather than count as empty.
    pub(crate) fn strictly(&self, expression: &str) -> Result<Value, Error> {
        let value = self
            .environment(UndefinedBehavior::Strict)
            .compile_expression(expression)?
            .eval(self.context())?;
        if value.is_undefined() {
            return Err(ErrorKind::UndefinedError.into());
        }
        data::recover(&value, &self.spellings)
    }

    /// Works out each text in `config`. One that is a single expression keeps the type of its value.
    pub fn fill(&self, config: &Value) -> Result<Value, Error> {
        Ok(match config {
            Value::String(text) => match lone_expression(text) {
                Some(expression) => {
                    self.spellings.clear();
                    data::recover(&self.evaluate(expression)?, &self.spellings)?
                }
                None if is_literal(text) => config.clone(),
                None => {
                    self.environment(UndefinedBehavior::Chainable).render_str(text, self.context())?.into()
                }
            },
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect::<Result<_, _>>()?,
            Value::Object(map) => map
                .iter()
                .map(|(key, item)| Ok((key.clone(), self.fill(item)?)))
                .collect::<Result<_, Error>>()?,
            other => other.clone(),
        })
    }

    /// A field of something absent, such as a step that was not chosen, is absent too.
    fn evaluate(&self, expression: &str) -> Result<Jinja, Error> {
        self.environment(UndefinedBehavior::Chainable).compile_expression(expression)?.eval(self.context())
    }

    fn context(&self) -> Jinja {
        Jinja::from_pairs(self.values.clone())
    }

    fn environment<'source>(&self, undefined: UndefinedBehavior) -> Environment<'source> {
        let mut environment = environment();
        environment.set_undefined_behavior(undefined);
        let spellings = self.spellings.clone();
        environment.set_formatter(move |out, state, value| match spellings.of(value) {
            Some(Spelling { latest, .. }) => {
                out.write_str(latest.as_str()).map_err(|_| ErrorKind::WriteFailure.into())
            }
            None => minijinja::escape_formatter(out, state, value),
        });
        environment
    }
}

/// The inside of a text that is one `{{ … }}` and nothing else.
pub(crate) fn lone_expression(text: &str) -> Option<&str> {
    let inside = text.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    // Next to the braces, these control white space and are no signs.
    let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside);
    let inside = inside.strip_suffix(['-', '+']).unwrap_or(inside);
    (!inside.contains("{{") || environment().compile_expression(inside).is_ok()).then_some(inside)
}

pub(crate) fn is_literal(text: &str) -> bool {
    !text.contains("{{") && !text.contains("{%")
}

fn environment<'source>() -> Environment<'source> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    // Its errors would quote the values in scope.
    environment.set_debug(false);
    environment.add_filter("markdown", markdown);
    environment
}

/// Makes a text one line with no markup, for a sentence or a table's cell. Numbers have none.
fn markdown(value: Jinja) -> Jinja {
    if value.is_number() {
        return value;
    }
    let text = if value.is_none() { String::new() } else { value.to_string() };
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if "\\`*_[]<>|~&#".contains(c) {
            escaped.push('\\');
        }
        escaped.push(if c.is_control() { ' ' } else { c });
    }
    escaped.into()
}
