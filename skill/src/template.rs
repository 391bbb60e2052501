//! A manifest's templates and expressions. Values are only ever data here, never template source.

use minijinja::{Environment, Error, Value as Jinja};
use serde_json::Value;

const FUEL: u64 = 1_000_000;

/// What a template sees: `input` and `output`.
pub(crate) struct Scope(Jinja);

impl Scope {
    pub fn new(input: &Value, output: &Value) -> Self {
        Self(Jinja::from_pairs([("input", convert(input)), ("output", convert(output))]))
    }

    pub fn render(&self, template: &str) -> Result<String, Error> {
        environment().render_str(template, &self.0)
    }

    pub fn holds(&self, expression: &str) -> Result<bool, Error> {
        Ok(environment().compile_expression(expression)?.eval(&self.0)?.is_true())
    }
}

pub(crate) fn check_template(source: &str) -> Result<(), String> {
    let environment = environment();
    let template = environment.template_from_str(source).map_err(|error| error.to_string())?;
    check_variables(&environment, template.undeclared_variables(false))
}

pub(crate) fn check_expression(source: &str) -> Result<(), String> {
    let environment = environment();
    let expression = environment.compile_expression(source).map_err(|error| error.to_string())?;
    check_variables(&environment, expression.undeclared_variables(false))
}

fn check_variables(environment: &Environment, used: impl IntoIterator<Item = String>) -> Result<(), String> {
    let known = |name: &str| {
        ["input", "output"].contains(&name) || environment.globals().any(|(global, _)| global == name)
    };
    match used.into_iter().filter(|name| !known(name)).min() {
        Some(name) => Err(format!("`{name}` is not defined")),
        None => Ok(()),
    }
}

fn environment<'source>() -> Environment<'source> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment
}

/// Not through serde, which would show an exact number as a map.
fn convert(value: &Value) -> Jinja {
    match value {
        Value::Null => Jinja::from(()),
        Value::Bool(flag) => Jinja::from(*flag),
        Value::Number(number) => match (number.as_i64(), number.as_i128()) {
            (Some(small), _) => Jinja::from(small),
            (_, Some(large)) => Jinja::from(large),
            _ => Jinja::from(number.as_f64()),
        },
        Value::String(text) => Jinja::from(text.as_str()),
        Value::Array(items) => items.iter().map(convert).collect(),
        Value::Object(map) => Jinja::from_pairs(map.iter().map(|(key, item)| (key.as_str(), convert(item)))),
    }
}
