use serde_json::{Value, json};

use crate::{Manifest, output::conform};

fn source(field: &str) -> String {
    format!(
        "name: a\nversion: 1.0.0\ndescription: d\ninput_schema:\n  type: object\n  $defs: {{id: {{type: integer}}}}\n  properties:\n    x: {field}"
    )
}

fn validate(field: &str, value: Value) -> Result<(), String> {
    conform(&Manifest::check(source(field).as_bytes()).unwrap().input_schema, &json!({"x": value}))
}

#[test]
fn other_dialects_keep_their_meaning() {
    for (field, valid, invalid) in [
        ("{items: [{type: string}], additionalItems: false}", json!(["a"]), json!(["a", "b"])),
        ("{items: [{type: string}, {$ref: '#/properties/x/items/0'}]}", json!(["a", "b"]), json!(["a", 1])),
        ("{maximum: 5, exclusiveMaximum: true}", json!(4.9), json!(5)),
        ("{maximum: 5, exclusiveMaximum: false}", json!(5), json!(5.1)),
        ("{type: string, enum: [a], nullable: true}", json!(null), json!("b")),
        ("{allOf: [{$ref: '#/$defs/id'}], nullable: true}", json!(null), json!("b")),
        ("{type: string, nullable: false}", json!("a"), json!(null)),
        ("{$id: '#/properties/x', properties: {n: {required: true}}}", json!({"n": 1}), json!({})),
        (r"{pattern: '\A[a-c]+\z'}", json!("abc"), json!("abc\nd")),
        (r"{pattern: '^[+-\d\s-/]+$'}", json!("+1 -/"), json!("1,")),
        (r"{pattern: '^(?P<year>\d{4})\\A$'}", json!(r"2026\A"), json!("2026")),
    ] {
        assert_eq!(validate(field, valid), Ok(()), "{field}");
        assert!(validate(field, invalid).is_err(), "{field}");
    }
    let data = "{default: {nullable: true, items: [1]}, properties: {nullable: {type: boolean}}}";
    let schema = Manifest::check(source(data).as_bytes()).unwrap().input_schema;
    assert_eq!(schema.as_value()["properties"]["x"]["default"], json!({"nullable": true, "items": [1]}));
}

#[test]
fn a_rule_that_would_be_lost_is_refused_by_check_but_a_stored_manifest_still_loads() {
    for (field, place, remedy) in [
        ("{type: integer, default: 25,000}", "x.000", "without commas"),
        ("{type: string, description: Red, or blue}", "x.or blue", "in quotes"),
        ("{type: integer, max: 3}", "x.max", "`maximum`"),
        ("{anyOf: [{max_length: 3}]}", "x.anyOf[0].max_length", "`maxLength`"),
        ("{additionalProperties: {typ: string}}", "x.additionalProperties.typ", "Remove it"),
        ("{type: object, city: {type: string}}", "x.city", "under `properties`"),
        ("{type: string, maximum: 3}", "x.maximum", "Use `maxLength`"),
        ("{type: string, format: datetime}", "x.format", "`date-time`"),
        ("{type: string, enum: [1, 2]}", "x.enum", "in quotes"),
        ("{minimum: 9, maximum: 1}", "x.minimum", "Swap"),
        ("{type: integer, clamp: true}", "x.clamp", "Add a `minimum`"),
        ("{required: [naem], properties: {name: {}}}", "x.required", "`name`"),
        ("{properties: {n: {type: integer, default: a}}}", "x.n.default", "a default that fits"),
        ("{allOf: [{type: string}], nullable: true}", "x.nullable", "`anyOf`"),
        ("{exclusiveMinimum: true}", "x.exclusiveMinimum", "the bound itself"),
        ("{pattern: '^a[z-b]$'}", "x.pattern", "at `z-b`"),
    ] {
        let diagnostics = Manifest::check(source(field).as_bytes()).unwrap_err();
        let said = diagnostics.to_string();
        assert!(said.starts_with("skill.yaml:8:") && diagnostics.0.len() == 1, "{said}");
        assert!(said.contains(&format!("`input_schema.{place}`")) && said.contains(remedy), "{said}");
        assert!(Manifest::parse(source(field).as_bytes()).is_ok(), "{field}");
    }
    assert_eq!(validate("{type: integer, format: int64, example: 1, x-unit: s}", json!(1)), Ok(()));
}

#[test]
fn a_violation_is_placed_whatever_keyword_leads_to_it() {
    for (field, value, said) in [
        ("{anyOf: [{required: [a]}, {required: [b]}]}", json!({}), "`x.a` is required, or `x.b` is required"),
        ("{oneOf: [{type: integer}, {minimum: 0}]}", json!(1), "more than one"),
        ("{if: {required: [a]}, then: {required: [b]}}", json!({"a": 1}), "`x.b` is required"),
        ("{patternProperties: {'^n': {type: integer}}}", json!({"n1": "a"}), "`x.n1`"),
        (
            "{properties: {'a/~ 中%': {$ref: '#/$defs/id'}}}",
            json!({"a/~ 中%": "a"}),
            "`x.a/~ 中%`: \"a\" is not",
        ),
        (
            "{items: {type: integer}}",
            (0..5000).map(|n| if n < 4999 { json!(n) } else { json!("a") }).collect(),
            "`x[4999]`",
        ),
    ] {
        let why = validate(field, value).unwrap_err();
        assert!(why.contains(said), "{why}");
    }
}

#[test]
fn clients_get_a_schema_without_clamp() {
    let field = "{properties: {clamp: {maximum: 3, clamp: true}}}";
    let standard = Manifest::check(source(field).as_bytes()).unwrap().input_schema.to_standard();
    assert_eq!(standard["properties"]["x"], json!({"properties": {"clamp": {"maximum": 3}}}));
}
