//! Tells plain text from templates and from single expressions.

use minijinja::machinery::{Token, tokenize};
use serde_json::Value;

use crate::json;

/// Whether any text in `config` is a template.
pub fn has_templates(config: &Value) -> bool {
    config.as_str().is_some_and(|text| !is_literal(text)) || json::children(config).any(has_templates)
}

/// Gives the expression inside a text that is one `{{ … }}` and nothing else.
pub(crate) fn lone_expression(text: &str) -> Option<&str> {
    let text = text.trim();
    let inside = text.strip_prefix("{{")?.strip_suffix("}}")?;
    // Next to the braces, `-` and `+` control white space and are not operators.
    let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside);
    let inside = inside.strip_suffix(['-', '+']).unwrap_or(inside);
    let tokens = tokenize(text, false, Default::default()).map_while(Result::ok);
    (tokens.filter(|(token, _)| matches!(token, Token::VariableStart)).count() == 1).then_some(inside)
}

pub(crate) fn is_literal(text: &str) -> bool {
    !text.contains("{{") && !text.contains("{%")
}

pub(crate) fn is_expression(value: &Value) -> bool {
    value.as_str().and_then(lone_expression).is_some()
}
