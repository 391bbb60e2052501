//! Tells plain text from templates and from single expressions.

use std::sync::LazyLock;

use minijinja::machinery::{Token, tokenize};
use regex::Regex;
use serde_json::Value;

use crate::json;

/// Whether any text in `config` is a template.
pub fn has_templates(config: &Value) -> bool {
    config.as_str().is_some_and(|text| !is_literal(text)) || json::children(config).any(has_templates)
}

/// Whether a template in `config` may read the variable `name`. The answer errs towards yes.
pub(crate) fn mentions(config: &Value, name: &str) -> bool {
    config.as_str().is_some_and(|text| !is_literal(text) && text.contains(name))
        || json::children(config).any(|child| mentions(child, name))
}

/// Counts the expressions in `config`, if each of them only looks a value up, as `{{ input.rows[0]['a b'] }}` does.
pub fn count_lookups(config: &Value) -> Option<usize> {
    static LOOKUP: LazyLock<Regex> = LazyLock::new(|| {
        let name = "[A-Za-z_][A-Za-z0-9_]*";
        let key = r#"\[([0-9]{1,9}|"[^"\\]*"|'[^'\\]*')\]"#;
        Regex::new(&format!(r"^\{{\{{ *{name}(\.{name}|{key}){{0,8}} *\}}\}}$"))
            .expect("the pattern is valid")
    });
    match config {
        Value::String(text) if !is_literal(text) => {
            let (_, expressions) = split_at_expressions(text)?;
            expressions.iter().all(|it| LOOKUP.is_match(it)).then_some(expressions.len())
        }
        _ => json::children(config).map(count_lookups).sum(),
    }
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

/// Gives the literal texts of a template, and each `{{ … }}` between two of them. It gives `None` if the template has
/// a statement or a syntax error.
pub(crate) fn split_at_expressions(text: &str) -> Option<(Vec<String>, Vec<String>)> {
    let (mut literals, mut expressions) = (Vec::new(), Vec::new());
    let mut done = 0;
    for token in tokenize(text, false, Default::default()) {
        let (parts, end) = match token.ok()? {
            (Token::VariableStart, span) => (&mut literals, span.start_offset as usize),
            (Token::VariableEnd, span) => (&mut expressions, span.end_offset as usize),
            (Token::BlockStart, _) => return None,
            _ => continue,
        };
        parts.push(text[done..end].to_owned());
        done = end;
    }
    let is_closed = literals.len() == expressions.len();
    literals.push(text[done..].to_owned());
    is_closed.then_some((literals, expressions))
}

pub(crate) fn is_literal(text: &str) -> bool {
    !text.contains("{{") && !text.contains("{%")
}

pub(crate) fn is_expression(value: &Value) -> bool {
    value.as_str().and_then(lone_expression).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_expression_that_computes_nothing_is_a_lookup() {
        let lookups = json!({"a": ["{{ input.id }}/{{steps.x.rows[0]['城 市'][\"b\"]}}", 1], "b": "text"});
        assert_eq!(count_lookups(&lookups), Some(2));
        for costly in [
            "{{ input.id | upper }}",
            "{{ range(9) }}",
            "{{ input.id * 9 }}",
            "{{ input['a' ~ 'b'] }}",
            "{{ input.id is divisibleby input.n }}",
            "{% for a in input %}{{ a }}{% endfor %}",
            "{{ input.id",
        ] {
            assert_eq!(count_lookups(&json!(["{{ input.id }}", costly])), None, "{costly}");
        }
    }
}
