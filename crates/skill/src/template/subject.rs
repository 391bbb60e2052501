//! Finds the templates that take the call's subject for granted.

use minijinja::machinery::{Token, tokenize};

use super::{check::check_length, environment::CHAINABLE};

/// Whether `source` reads `call` and has no answer for an absent subject. A template has one if it tests whether the
/// subject `is defined`, or gives every read a `default`.
pub(crate) fn relies_on_subject(source: &str, is_expression: bool) -> bool {
    if !source.contains("call") || check_length(source, is_expression).is_err() {
        return false;
    }
    let tokens = tokenize(source, is_expression, Default::default()).map_while(Result::ok);
    let tokens: Vec<Token> = tokens.map(|(token, _)| token).collect();
    let mut has_a_bare_read = false;
    for (at, _) in tokens.iter().enumerate().filter(|(_, token)| matches!(token, Token::Ident("call"))) {
        use Token::{BlockStart, Dot, Ident, Pipe};
        match (tokens[..at].last(), &tokens[at + 1..]) {
            (Some(Dot | BlockStart), _) | (_, [Dot, Ident("subject"), Pipe, Ident("default" | "d"), ..]) => {}
            (_, [Dot, Ident("subject"), Ident("is"), Ident("defined" | "undefined"), ..])
            | (_, [Dot, Ident("subject"), Ident("is"), Ident("not"), Ident("defined" | "undefined"), ..]) => {
                return false;
            }
            _ => has_a_bare_read = true,
        }
    }
    has_a_bare_read && reads_the_global(source, is_expression)
}

/// A template may have a variable of its own named `call`, as in `{% for call in input.calls %}`.
fn reads_the_global(source: &str, is_expression: bool) -> bool {
    let undeclared = match is_expression {
        true => CHAINABLE.compile_expression(source).map(|it| it.undeclared_variables(false)),
        false => CHAINABLE.template_from_str(source).map(|it| it.undeclared_variables(false)),
    };
    undeclared.is_ok_and(|names| names.contains("call"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_relies_on_the_subject_unless_it_handles_its_absence() {
        for (source, relies) in [
            ("{{ call.subject }}", true),
            ("{{ call['subject'] }}", true),
            ("{% set who = call %}{{ who.subject }}", true),
            ("{% if call.subject %}owner={{ call.subject }}{% endif %}", true),
            ("{{ call.subject | default('x') }} {{ call.subject }}", true),
            ("{{ call.subject | default('guest') }}", false),
            ("{% if call.subject is defined %}{{ call.subject }}{% endif %}", false),
            ("{{ 'guest' if call.subject is not defined else call.subject }}", false),
            ("{% for call in input.calls %}{{ call.subject }}{% endfor %}", false),
            ("{{ input.call.subject }} {{ 'call.subject' }} {# call.subject #} call.subject", false),
        ] {
            assert_eq!(relies_on_subject(source, false), relies, "{source}");
        }
        assert!(relies_on_subject("steps.order.owner != call.subject", true));
    }
}
