use std::sync::Arc;

use serde_json::json;

use super::*;

fn scope(input: &str) -> Scope {
    Scope::default().with("input", Arc::new(serde_json::from_str(input).unwrap()))
}

const DATA: &str = r#"{
    "price": 19.90, "big": 12345678901234567890.123456789, "a": 12345678901234567.01, "b": 12345678901234567.02,
    "id": 1234567890123456789012345678901234567890123, "balance": "5", "nothing": null, "flag": true, "zero": 0.00,
    "rows": [{"n": 1.10, "who": "b"}, {"n": 2, "who": "A"}, {"n": 0.5, "who": "a"}, {"n": 1.1, "who": "c"}]
}"#;

fn printed(template: &str) -> String {
    scope(DATA).render("", template).unwrap_or_else(|error| error.to_string())
}

#[test]
fn one_expression_keeps_its_type_and_every_digit() {
    let config = json!({
        "price": "{{ input.price }}", "big": " {{ input.big or 0 }} ", "rows": "{{ input.rows[:1] }}",
        "absent": "{{ input.note }}", "unchosen": "{{ steps.other.field }}", "dear": "{{- input.price > 19 -}}",
        "text": "{{ input.big }} and {{ input.rows[0].n }}", "made": "{{ {'a': {'b': [input.price * 2]}} }}", "n": 3,
        "close": "{{ [input.a, input.b] }}", "braces": "{{ '{{' }}",
    });
    assert_eq!(
        scope(DATA).fill(&config, Absent::Null).unwrap().to_string(),
        r#"{"price":19.90,"big":12345678901234567890.123456789,"rows":[{"n":1.10,"who":"b"}],"absent":null,"unchosen":null,"dear":true,"text":"12345678901234567890.123456789 and 1.10","made":{"a":{"b":[39.80]}},"n":3,"close":[12345678901234567.01,12345678901234567.02],"braces":"{{"}"#
    );
}

#[test]
fn every_operation_keeps_the_digits() {
    for (expression, expected) in [
        ("'€' ~ input.price ~ '/' ~ input.id", "€19.90/1234567890123456789012345678901234567890123"),
        ("[input.a, input.b] | join(' ')", "12345678901234567.01 12345678901234567.02"),
        ("input.rows | join('+', attribute='n')", "1.10+2+0.5+1.1"),
        (
            "{'p': input.price, 'l': [input.big, '<']} | tojson",
            r#"{"p": 19.90, "l": [12345678901234567890.123456789, "\u003c"]}"#,
        ),
        ("[input.price] | tojson(indent=1)", "[\n 19.90\n]"),
        ("[input.price]", "[19.90]"),
        ("input.price | string | length", "5"),
        ("input.price | urlencode ~ input.price | markdown", "19.9019.90"),
        ("0.1 + 0.2", "0.3"),
        ("1 / 10 + 2 / 10", "0.3"),
        ("input.b - input.a", "0.01"),
        ("input.id + 1", "1234567890123456789012345678901234567890124"),
        ("170141183460469231731687303715884105727 + 1", "170141183460469231731687303715884105728"),
        ("input.price * 3", "59.70"),
        ("input.price * 1.00 + input.zero", "19.9000"),
        ("-input.price", "-19.90"),
        ("(-input.price) | abs", "19.90"),
        ("input.price / 2", "9.95"),
        ("4 / 2", "2.0"),
        ("10 / 3", "3.333333333333333333333333333"),
        ("[7 // 2, -7 // 2, -7 % 3, 7.5 % 2, 7.5 // 2]", "[3, -4, 2, 1.5, 3.0]"),
        ("[2 ** 70, 1.05 ** 2, 2 ** -2, 9 ** 0.5]", "[1180591620717411303424, 1.1025, 0.25, 3.0]"),
        ("input.rows | sum(attribute='n')", "4.70"),
        (
            "[2.675 | round(2), 2.5 | round, 1.01 | round(1, 'ceil'), 1250 | round(-2), input.price | round(4)]",
            "[2.68, 2.0, 1.1, 1200, 19.90]",
        ),
        (
            "[input.big | int, '12345678901234567.89' | float, '7.9' | int, 'ff' | int(base=16), 'x' | int(4)]",
            "[12345678901234567890, 12345678901234567.89, 7, 255, 4]",
        ),
        (
            "'%.2f|%8.1f|%-6s|%+07.2f|%d|%x|5%%' | format(input.big, 2, input.price, 1.5, input.a, 255)",
            "12345678901234567890.12|     2.0|19.90 |+001.50|12345678901234567|ff|5%",
        ),
        ("'%(p).1f' | format(p=input.price)", "19.9"),
        ("input.rows | sort(attribute='n') | map(attribute='n') | list", "[0.5, 1.10, 1.1, 2]"),
        ("input.rows | sort(attribute='who,n', reverse=true) | map(attribute='who') | join", "cbAa"),
        ("[[input.a, input.b] | max, input.rows | map(attribute='n') | min]", "[12345678901234567.02, 0.5]"),
        ("[1, 1.0, 1.10, 1.1] | unique | list", "[1, 1.10]"),
        ("input.rows | groupby('n') | map(attribute='list') | map('length') | list", "[1, 2, 1]"),
        ("{'x': 2, 'y': 1.5} | dictsort(by='value') | map('first') | join", "yx"),
        ("input.rows | selectattr('n', 'gt', 1) | list | length", "3"),
        ("input.rows[4 / 2].who ~ input.rows.1.who", "aA"),
        ("'-' * 3 + 'a' ~ ([1] + [2.50])", "---a[1, 2.50]"),
    ] {
        assert_eq!(printed(&format!("{{{{ {expression} }}}}")), expected, "{expression}");
    }
    assert_eq!(
        printed(
            "{% set p = input.price %}{% set q = 1.10 %}{% for r in input.rows %}{{ r.n }} {% endfor %}{{ p }} {{ q }}"
        ),
        "1.10 2 0.5 1.1 19.90 1.10"
    );
    assert_eq!(printed("{% macro twice(x) %}{{ x * 2 }}{% endmacro %}{{ twice(x=0.10) }}"), "0.20");
    assert_eq!(
        scope(DATA)
            .render("a.json", r#"[{{ input.price }}, {{ input.nothing }}, {{ input.balance }}]"#)
            .unwrap(),
        r#"[19.90, null, "5"]"#
    );
}

#[test]
fn numbers_compare_by_their_exact_value() {
    for (condition, expected) in [
        ("input.a < input.b", true),
        ("input.a == input.b", false),
        ("input.a == 12345678901234567.01", true),
        ("input.price == 19.9 and [1.0] == [1] and {'a': 2.0} == {'a': 2}", true),
        ("2.0 in [1, 2] and 3 not in [1.5] and 'a' in 'cat' and 'price' in input", true),
        ("19 < input.price <= 19.9 < 20", true),
        ("19 < input.price < 19.5", false),
        ("1 != 2 >= 2 > 1 not in [4]", true),
        ("input.zero", false),
        ("input.balance | int >= 9000", false),
        ("input.note == 'a' or input.nothing != none", false),
        ("input.price is number and input.price is float and input.id is integer and input.id is odd", true),
    ] {
        assert_eq!(scope(DATA).holds(condition).unwrap(), expected, "{condition}");
    }
}

#[test]
fn unlike_types_and_absent_values_have_no_order() {
    for (condition, cause) in [
        ("input.balance >= 9000", "in `input.balance >= 9000`, text cannot be ordered against a number"),
        ("input.amount < 100", "an absent value cannot be ordered"),
        ("input.nothing < 1.5", "null cannot be ordered"),
        ("input.flag > 0", "true or false cannot be ordered"),
        ("1 < input.balance < 9", "a number cannot be ordered against text"),
        ("[1, 'a'] < [1, 2]", "text cannot be ordered"),
        ("input.balance is gt 3", "text cannot be ordered"),
        ("input.rows | selectattr('who', '>', 3) | list", "text cannot be ordered"),
        ("[3, input.balance] | max", "cannot be ordered"),
        ("input.rows | sort(attribute='m')", "an absent value cannot be ordered"),
        ("input.amount | int < 100", "an absent value could not be read as a number"),
        ("input.balance + 1", "`+` cannot take text and a number"),
        ("input.rows | sum(attribute='m')", "`+` cannot take a number and an absent value"),
        ("input.note in 'abc'", "cannot be looked for"),
        ("1 / input.zero", "division by zero"),
        ("9 ** 999999999", "more than 400 digits"),
    ] {
        let error = scope(DATA).holds(condition).unwrap_err().to_string();
        assert!(error.contains(cause), "{condition}: {error}");
    }
}

#[test]
fn a_null_or_absent_value_in_a_text_fails_and_is_named() {
    let error = scope(DATA)
        .render("letter.md", "{{ 1.5 }}\nDear {{ input.nothing }} {{ 2 }}")
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("letter.md, line 2: in `")
            && error.contains("input.nothing")
            && error.contains("null cannot"),
        "{error}"
    );
    for expression in [
        "input.note",
        "'a' ~ input.nothing",
        "[input.nothing] | join",
        "input.nothing | upper",
        "input.nothing | urlencode",
        "'%s' | format(none)",
    ] {
        assert!(
            printed(&format!("x{{{{ {expression} }}}}")).contains("cannot be put in a text"),
            "{expression}"
        );
    }
    let guarded = "{{ input.nothing or 'a' }}{{ input.note | default('b') }}{{ 'c' if input.note }}{{ ('d' if false) ~ 'e' }}{% for x in input.tags %}f{% endfor %}";
    assert_eq!(printed(guarded), "abe");
}

#[test]
fn a_column_that_a_query_does_not_have_is_an_error() {
    let scope = scope(r#"{"rows_affected": null, "columns": ["blocked"], "rows": [{"blocked": null}]}"#);
    for condition in [
        "input.rows[0].blockd",
        "input.rows | selectattr('blockd') | list",
        "input.rows | map(attribute='blockd') | list",
        "(input.rows | first)['blockd']",
    ] {
        let error = scope.holds(condition).unwrap_err().to_string();
        assert!(error.ends_with("the query has no such column, but it has `blocked`"), "{error}");
    }
    for condition in [
        "input.rows[0].blocked",
        "input.rows[1].blocked",
        "'other' in input.rows[0]",
        "'blocked' not in input.rows[0]",
    ] {
        assert!(!scope.holds(condition).unwrap(), "{condition}");
    }
}

#[test]
fn users_text_stays_text() {
    let scope = scope(r#"{"q": "{{ 7*7 }} <b>|&\n'"}"#);
    let filled = scope
        .fill(&json!(["{{ input.q }}", "say {{ input.q }}", "?q={{ input.q | urlencode }}"]), Absent::Null)
        .unwrap();
    assert_eq!(
        filled,
        json!([
            "{{ 7*7 }} <b>|&\n'",
            "say {{ 7*7 }} <b>|&\n'",
            "?q=%7B%7B%207%2A7%20%7D%7D%20%3Cb%3E%7C%26%0A%27"
        ])
    );
    let escaped = "{{ 7*7 }} &lt;b&gt;|&amp;\n&#x27;";
    for expression in [
        "input.q",
        "'' | safe ~ input.q",
        "[input.q] | join('' | safe)",
        "'%s' | safe | format(input.q)",
        "input.q | e | trim",
    ] {
        assert_eq!(
            scope.render("a.html.j2", &format!("{{{{ {expression} }}}}")).unwrap(),
            escaped,
            "{expression}"
        );
    }
    assert_eq!(scope.render("a.md", "{{ input.q | markdown }}").unwrap(), r"{{ 7\*7 }} \<b\>\|\& '");
}

#[test]
fn only_html_xml_and_json_files_are_escaped() {
    for file in ["values.yaml.j2", "a.yml", "a.js", "json"] {
        assert_eq!(
            scope(r#"{"app": "shop"}"#).render(file, "image: x/{{ input.app }}").unwrap(),
            "image: x/shop"
        );
    }
}

#[test]
fn a_narrowed_scope_keeps_every_step_that_could_be_read() {
    let steps = ["one", "two", "t"].map(|name| (name.to_owned(), Arc::new(json!(1))));
    let scope = scope("{}").with_steps(&steps.into());
    let kept = |source| scope.narrowed_to(source).steps.contains_key("two");
    assert!(!kept("steps.one") && !kept("steps['one']") && !kept("input.a"));
    assert!(
        kept("steps.two") && kept("steps | length") && kept("steps[input.name]") && kept("steps['t' ~ 'wo']")
    );
}

#[test]
fn check_finds_a_field_that_cannot_exist() {
    let order =
        json!({"type": "object", "additionalProperties": false, "properties": {"total": {"type": "number"}}});
    let input = json!({"type": "object", "$defs": {"Order": order}, "properties": {
        "name": {"type": "string"}, "free": {"type": "object"},
        "orders": {"type": "array", "items": {"$ref": "#/$defs/Order"}},
        "best": {"anyOf": [{"$ref": "#/$defs/Order"}, {"type": "null"}]},
    }});
    let input = crate::Schema::new(input);
    let check = |source: &str| {
        check_template(source, &Visible::without_steps(&[("input", Some(&input))])).err().unwrap_or_default()
    };
    for (source, fault) in [
        ("{{ input.orders[0].totl }}", "`input.orders[0]` has no `totl`, but it has `total`"),
        ("{% for o in input.orders | reverse %}{{ o['price'] }}{% endfor %}", "`o` has no `price`"),
        ("{% set o = input.best %}{% if o.price %}{% endif %}", "`o` has no `price`"),
        ("{{ input.orders | sum(attribute='price') }}", "`an item` has no `price`"),
        ("{{ input.orders.total }}", "`input.orders` is of type array, and has no field `total`"),
        ("{{ input.name.upper() }}", "`input.name` is of type string, and has no field `upper`"),
        ("{{ input.nmae }}", "`input` has no `nmae`, but it has `name`"),
        ("{{ input.Name }}", "`input` has no `Name`, but it has `name`"),
        ("{{ input.best.total == '5' }}", "`input.best.total` is of type number, but is compared with text"),
        ("{{ true != input.name }}", "`input.name` is of type string, but is compared with true or false"),
        ("{{ input.name == none or input.name > 'a' or input.best.total < 5 }}", ""),
        ("{{ input.name is strng }}", "there is no test `strng`"),
        ("{{ input.free.any.thing }}{{ input.other }}{% for input in [1] %}{{ input.nmae }}{% endfor %}", ""),
        ("{% set o = input.best %}{% if 1 %}{% set o = input.free %}{% endif %}{{ o.price }}", ""),
    ] {
        assert_eq!(check(source), fault, "{source}");
    }
    assert!(check(&format!("{{{{ 1{} }}}}", " ~ 1".repeat(50_000))).contains("past the limit"));
    assert_eq!(check(&format!("{{{{ {}1 }}}}", "- ".repeat(590))), "");
}
