//! The filters and tests that templates can use. Each operator is also a filter or a test, named by its symbol.

use std::{cmp::Ordering, sync::LazyLock};

use minijinja::{
    Environment, Error, State, UndefinedBehavior, Value, filters,
    value::{Kwargs, Rest, ValueOrKwargs},
};

use super::{
    arithmetic,
    built_in::{BUILT_IN, built_in, invalid},
    data,
    number::{self, Exact},
    order, printf, text,
};

/// In this environment, a field of an absent value, such as of a step that was not chosen, is absent too.
pub(super) static CHAINABLE: LazyLock<Environment> =
    LazyLock::new(|| environment(UndefinedBehavior::Chainable));
pub(super) static STRICT: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::Strict));

/// The filter that reads a number literal of the template.
pub(super) const LITERAL: &str = "exact_number";
/// The filter that evaluates one comparison of a chain such as `1 < x < 5`.
pub(super) const CHAIN_LINK: &str = "<chain>";

type Holds = fn(Ordering) -> bool;

const ORDERS: [(&[&str], Holds); 4] = [
    (&["<", "lt", "lessthan"], Ordering::is_lt),
    (&["<=", "le"], Ordering::is_le),
    (&[">", "gt", "greaterthan"], Ordering::is_gt),
    (&[">=", "ge"], Ordering::is_ge),
];

fn environment(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut environment = built_in(undefined);
    environment.set_formatter(text::print);
    add_numbers(&mut environment);
    add_comparisons(&mut environment);
    add_texts(&mut environment);
    add_attributes(&mut environment);
    environment
}

fn add_numbers(environment: &mut Environment) {
    environment.add_filter(LITERAL, |digits: &str| {
        let as_json = digits.parse::<serde_json::Number>().is_ok();
        let number = Exact::parse(digits).ok_or_else(|| invalid("the number is too long"))?;
        if as_json { Ok(number::written(digits)) } else { number.into_value() }
    });
    environment.add_filter("+", arithmetic::add);
    environment.add_filter("-x", arithmetic::negate);
    for (symbol, operation) in arithmetic::OPERATORS {
        environment
            .add_filter(symbol, move |a: &Value, b: &Value| arithmetic::operate(symbol, a, b, operation));
    }
    environment.add_filter("sum", arithmetic::sum);
    environment.add_filter("abs", number::abs);
    environment.add_filter("round", number::round);
    environment.add_filter("int", number::int);
    environment.add_filter("float", number::float);

    let is_integer =
        |value: &Value| Exact::of(value).filter(|_| number::is_number(value)).map(|number| number.is_integer);
    environment.add_test("number", number::is_number);
    environment.add_test("float", move |value: &Value| is_integer(value) == Some(false));
    for name in ["int", "integer"] {
        environment.add_test(name, move |value: &Value| is_integer(value) == Some(true));
    }
    let has_remainder = |state: &State, value: &Value, divisor: &Value, rest: u8| {
        order::equal(state, &arithmetic::operate("%", value, divisor, arithmetic::remainder)?, &rest.into())
    };
    environment.add_test("divisibleby", move |state: &State, value: &Value, by: &Value| {
        has_remainder(state, value, by, 0)
    });
    for (name, rest) in [("even", 0), ("odd", 1)] {
        environment
            .add_test(name, move |state: &State, value: &Value| has_remainder(state, value, &2.into(), rest));
    }
}

fn add_comparisons(environment: &mut Environment) {
    for (names, holds) in ORDERS {
        for name in names {
            environment.add_test(*name, move |a: &Value, b: &Value| order::compare(a, b).map(holds));
        }
    }
    for name in ["==", "eq", "equalto"] {
        environment.add_test(name, order::equal);
    }
    for name in ["!=", "ne"] {
        environment.add_test(name, |state: &State, a: &Value, b: &Value| {
            order::equal(state, a, b).map(|same| !same)
        });
    }
    environment.add_test("in", order::is_in);
    environment
        .add_test("!in", |state: &State, a: &Value, b: &Value| order::is_in(state, a, b).map(|found| !found));
    environment.add_filter(CHAIN_LINK, |state: &mut State, a: Value, b: Value, test: &str| {
        Ok::<_, Error>(Value::from(vec![state.perform_test(test, &[a, b.clone()])?.into(), b]))
    });
    environment.add_filter("sort", order::sort);
    environment.add_filter("dictsort", order::dictsort);
    environment.add_filter("min", |items: &Value, named: Kwargs| order::extreme(items, &named, false));
    environment.add_filter("max", |items: &Value, named: Kwargs| order::extreme(items, &named, true));
}

fn add_texts(environment: &mut Environment) {
    environment.add_filter("~", text::concatenate);
    environment.add_filter("join", text::join);
    environment.add_filter("markdown", text::markdown);
    environment.add_filter("tojson", text::tojson);
    environment.add_filter("format", printf::format);
    // MiniJinja's version of each of these filters would turn a null into the word "None".
    for name in [
        "capitalize",
        "e",
        "escape",
        "indent",
        "lower",
        "replace",
        "safe",
        "string",
        "title",
        "trim",
        "upper",
        "urlencode",
    ] {
        environment.add_filter(name, move |state: &mut State, values: Rest<ValueOrKwargs>| {
            let values = values.into_values();
            values.first().map_or(Ok(()), text::require_text)?;
            match (name, &values[..]) {
                // `escape` and `replace` depend on how the file is escaped.
                ("e" | "escape", _) => Value::from_function(filters::escape).call(state, &values),
                ("replace", [_, _, with]) => {
                    text::require_text(with)?;
                    Value::from_function(filters::replace).call(state, &values)
                }
                _ => BUILT_IN.empty_state().apply_filter(name, &values),
            }
        });
    }
}

/// Wraps the filters that read a field of each item, since MiniJinja's versions accept a column that does not exist.
fn add_attributes(environment: &mut Environment) {
    for (name, filter) in [
        ("selectattr", Value::from_function(filters::selectattr)),
        ("rejectattr", Value::from_function(filters::rejectattr)),
        ("map", Value::from_function(filters::map)),
        ("groupby", Value::from_function(order::groupby)),
        ("unique", Value::from_function(order::unique)),
    ] {
        environment.add_filter(name, move |state: &mut State, values: Rest<ValueOrKwargs>| {
            let mut values = values.into_values();
            let named = values.last().filter(|last| last.is_kwargs());
            let path =
                named.and_then(|named| named.get_attr("attribute").ok()).filter(|path| !path.is_undefined());
            let path = path.or(values.get(1).filter(|_| name != "map").cloned());
            if let Some((items, path)) = values.first_mut().zip(path.as_ref().and_then(Value::as_str)) {
                // An iterator is collected first, since the check would otherwise consume it.
                *items = items.try_iter()?.collect();
                data::check_column(items, path)?;
            }
            filter.call(state, &values)
        });
    }
}
