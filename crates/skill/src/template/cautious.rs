//! Evaluates a condition whose "false" lifts a safeguard. Whatever would be false only by accident is an error here:
//! an absent value, a comparison across types, or a result that is not a boolean.

use std::sync::LazyLock;

use minijinja::{
    Environment, Error, Value,
    machinery::{Token, tokenize},
    tests::{is_filter, is_test},
    value::{Rest, ValueKind, ValueOrKwargs},
};

use super::{
    TemplateError,
    built_in::invalid,
    environment::STRICT,
    number::{Exact, kind},
    program,
};

const EQUALITIES: [&str; 5] = ["==", "eq", "equalto", "!=", "ne"];
const ORDERS: [&str; 10] = ["<", "lt", "lessthan", "<=", "le", ">", "gt", "greaterthan", ">=", "ge"];
const MEMBERSHIPS: [&str; 2] = ["in", "!in"];
/// With these filters and tests, an author says what an absent value means.
const FOR_ABSENT_VALUES: [&str; 5] = ["default", "d", "defined", "undefined", "none"];

type Check = fn(&Value, &Value) -> Result<(), Error>;

static CAUTIOUS: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = STRICT.clone();
    let groups: [(&[&'static str], Check); 3] =
        [(&EQUALITIES, check_alike), (&ORDERS, check_ordered), (&MEMBERSHIPS, check_member)];
    for (names, check) in groups {
        for &name in names {
            environment.add_test(name, move |left: &Value, right: &Value| -> Result<bool, Error> {
                check(left, right)?;
                STRICT.empty_state().perform_test(name, &[left.clone(), right.clone()])
            });
        }
    }
    environment
});

pub(super) fn holds(expression: &str, context: Value) -> Result<bool, TemplateError> {
    program::evaluate(&guarded_for(expression), expression, context, |value| match value.kind() {
        ValueKind::Bool => Ok(value.is_true()),
        _ => Err(invalid(format!("the result is {}, not true or false", kind(value)))),
    })
}

/// Makes each filter and test that the expression names refuse an absent value, which many would take for an empty one.
fn guarded_for(expression: &str) -> Environment<'static> {
    let tokens = tokenize(expression, true, Default::default()).map_while(Result::ok);
    let words =
        tokens.filter_map(|(token, _)| if let Token::Ident(word) = token { Some(word) } else { None });
    let mut environment = CAUTIOUS.clone();
    for word in words.chain(["~"]).filter(|word| !FOR_ABSENT_VALUES.contains(word)) {
        if is_filter(&CAUTIOUS.empty_state(), word) {
            let name = word.to_owned();
            environment.add_filter(
                name.clone(),
                move |values: Rest<ValueOrKwargs>| -> Result<Value, Error> {
                    CAUTIOUS.empty_state().apply_filter(&name, &all_present(values)?)
                },
            );
        }
        if is_test(&CAUTIOUS.empty_state(), word) {
            let name = word.to_owned();
            environment.add_test(name.clone(), move |values: Rest<ValueOrKwargs>| -> Result<bool, Error> {
                CAUTIOUS.empty_state().perform_test(&name, &all_present(values)?)
            });
        }
    }
    environment
}

fn all_present(values: Rest<ValueOrKwargs>) -> Result<Vec<Value>, Error> {
    let values = values.into_values();
    match values.iter().find(|value| value.is_undefined() || value.is_none()) {
        Some(absent) => Err(invalid(format!("{} is used; test for it first", kind(absent)))),
        None => Ok(values),
    }
}

fn check_alike(left: &Value, right: &Value) -> Result<(), Error> {
    match (kind(left), kind(right)) {
        (one, other) if one == other => Ok(()),
        (one, other) => Err(invalid(format!("{one} is compared with {other}"))),
    }
}

/// As texts, "100" comes before "50".
fn check_ordered(left: &Value, right: &Value) -> Result<(), Error> {
    let spells_a_number =
        |value: &Value| value.as_str().is_some_and(|text| Exact::parse(text.trim()).is_some());
    check_alike(left, right)?;
    if spells_a_number(left) || spells_a_number(right) {
        return Err(invalid("a number would be ordered as text; convert both sides with `float`"));
    }
    Ok(())
}

fn check_member(item: &Value, container: &Value) -> Result<(), Error> {
    match container.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            container.try_iter()?.try_for_each(|other| check_alike(item, &other))
        }
        ValueKind::String | ValueKind::Map if item.as_str().is_some() => Ok(()),
        _ => Err(invalid(format!("{} is looked for in {}", kind(item), kind(container)))),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::template::Scope;

    fn decide(condition: &str) -> Option<bool> {
        let input = r#"{"amount": 50.01, "text": "100", "flag": false, "nothing": null, "rows": [{"n": 1}, {"n": 2}]}"#;
        let settings = r#"{"LIMIT": 50, "TEXT": "50", "IDS": [100, 7], "WORDS": ["a"]}"#;
        let parsed = |json| Arc::new(serde_json::from_str::<serde_json::Value>(json).unwrap());
        let scope = Scope::of_call(None).with("input", parsed(input)).with("settings", parsed(settings));
        scope.cautious().narrowed_to(condition).holds(condition).ok()
    }

    #[test]
    fn a_sound_condition_is_decided_exactly() {
        for (condition, holds) in [
            ("input.amount > settings.LIMIT", true),
            ("input.amount > 50.01", false),
            ("0 < input.amount < 50", false),
            ("input.text | float > settings.TEXT | float", true),
            ("input.flag or input.text in settings.WORDS", false),
            ("input.text not in settings.WORDS", true),
            ("input.absent | default(0) > 5", false),
            ("input.absent is defined and input.absent > 5", false),
            ("input.nothing is not none", false),
            ("input.rows | sum(attribute='n') > 3", false),
            ("input.rows | selectattr('n', '>', 1) | list | length == 1", true),
            ("'2026-01-02' < '2026-01-01'", false),
        ] {
            assert_eq!(decide(condition), Some(holds), "{condition}");
        }
    }

    #[test]
    fn what_would_be_false_by_accident_is_an_error() {
        for condition in [
            "input.absent > settings.LIMIT",
            "input.amount > settings.ABSENT",
            "input.amount > settings.TEXT",
            "input.text > settings.TEXT",
            "input.text == 100",
            "input.text in settings.IDS",
            "input.absent in settings.WORDS",
            "input.nothing == 'EUR'",
            "call.subject == 'ann'",
            "input.absent",
            "input.nothing",
            "input.absent or false",
            "input.absent is true",
            "input.absent | list | length > 0",
            "input.absent ~ '' == 'x'",
            "input.rows | selectattr('n', '==', '1') | list | length > 0",
            "0",
        ] {
            assert_eq!(decide(condition), None, "{condition}");
        }
    }
}
