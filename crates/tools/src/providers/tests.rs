use itertools::Itertools;

use super::*;

fn fields(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn with(mut schema: Value, keyword: &str, value: Value) -> Value {
    schema[keyword] = value;
    schema
}

fn closed(required: &[&str], properties: Value) -> Value {
    with(fields(required, properties), "additionalProperties", false.into())
}

fn tools(provider: &str, schemas: &[Value]) -> Vec<Value> {
    let mut writer =
        ToolWriter::new(&ToolOptions { provider: provider.into(), ..Default::default() }).unwrap();
    let skill = |schema: &Value| Skill {
        name: "s".into(),
        description: "Does.".into(),
        input_schema_json: schema.to_string(),
        ..Skill::default()
    };
    schemas.iter().map(|schema| writer.tool(&skill(schema), "")).collect()
}

fn strictness(provider: &str, schemas: &[Value]) -> Vec<bool> {
    tools(provider, schemas).iter().map(|tool| tool["strict"] == true).collect()
}

#[test]
fn rules_that_a_provider_refuses_move_into_descriptions() {
    let text = json!({"type": "string"});
    let days = json!({"type": "integer", "maximum": 3, "description": "Ahead."});
    let schema = fields(&["to"], json!({"to": {"$ref": "#/$defs/place"}, "days": days}));
    let schemas = [with(schema, "$defs", json!({"place": fields(&[], json!({"city": text}))}))];
    let about = r#"Ahead. {"maximum":3}"#;

    let to = closed(&[], json!({"city": text}));
    let expected = closed(&["to"], json!({"to": to, "days": {"type": "integer", "description": about}}));
    let tool = json!({"name": "s", "description": "Does.", "input_schema": expected, "strict": true});
    assert_eq!(tools("anthropic", &schemas), [tool]);

    let to = closed(&["city"], json!({"city": {"anyOf": [text, {"type": "null"}]}}));
    let days = json!({"anyOf": [{"type": "integer"}, {"type": "null"}], "description": about});
    let parameters = closed(&["to", "days"], json!({"to": to, "days": days}));
    let function = json!({"name": "s", "description": "Does.", "parameters": parameters, "strict": true});
    assert_eq!(tools("openai", &schemas), [json!({"type": "function", "function": function})]);
    assert_eq!(tools("openai-responses", &schemas), [with(function, "type", "function".into())]);
}

#[test]
fn a_schema_that_strictness_would_narrow_is_left_as_it_is() {
    for schema in [
        fields(&[], json!({"anything": {}})),
        fields(&[], json!({"free": {"type": "object"}})),
        fields(&[], json!({"list": {"type": "array"}})),
        fields(&[], json!({"again": {"$ref": "#"}})),
        fields(&[], json!({"pair": {"enum": [[1, 2]]}})),
        fields(&["undescribed"], json!({})),
        with(fields(&[], json!({})), "additionalProperties", json!({"type": "string"})),
    ] {
        for (provider, key) in [("openai-responses", "parameters"), ("anthropic", "input_schema")] {
            let tool = tools(provider, std::slice::from_ref(&schema)).remove(0);
            assert_eq!((&tool[key], tool["strict"] == true), (&schema, false));
        }
    }
}

#[test]
fn no_union_is_left_at_the_root() {
    let plain = fields(&[], json!({"a": {"type": "string"}}));
    let tool = tools("anthropic", &[with(plain.clone(), "oneOf", json!([{"required": ["a"]}]))]).remove(0);
    assert_eq!(tool["input_schema"], with(plain, "description", r#"{"oneOf":[{"required":["a"]}]}"#.into()));
}

#[test]
fn a_model_is_not_forced_to_send_a_null_that_would_clear_a_field() {
    let nullable = json!({"type": ["string", "null"]});
    let schemas = [
        fields(&[], json!({"note": nullable})),
        fields(&[], json!({"note": with(nullable.clone(), "default", Value::Null)})),
        fields(&["note"], json!({"note": nullable})),
    ];
    assert_eq!(strictness("openai-responses", &schemas), [false, true, true]);
}

#[test]
fn an_enum_never_stands_beside_a_list_of_types() {
    let low = json!({"type": "string", "enum": ["low"]});
    for (field, expected) in [
        (
            json!({"type": ["string", "null"], "enum": ["low", null]}),
            json!({"anyOf": [low, {"type": "null"}]}),
        ),
        (json!({"enum": ["low", 1]}), json!({"anyOf": [low, {"type": "integer", "enum": [1]}]})),
        (json!({"type": ["string", "null"], "enum": ["low"]}), low.clone()),
        (json!({"type": "number", "enum": [1, 2.5]}), json!({"type": "number", "enum": [1, 2.5]})),
    ] {
        let tool = tools("anthropic", &[fields(&["level"], json!({"level": field}))]).remove(0);
        assert_eq!(
            (&tool["input_schema"]["properties"]["level"], &tool["strict"]),
            (&expected, &true.into())
        );
    }
}

#[test]
fn tools_are_strict_up_to_each_providers_limits() {
    let many = |count: usize, kind: Value| {
        fields(&[], (0..count).map(|n| (format!("f{n}"), json!({"type": kind}))).collect())
    };
    let strict = strictness("anthropic", &vec![many(0, "string".into()); 21]);
    assert_eq!(strict.into_iter().dedup_with_count().collect_vec(), [(20, true), (1, false)]);
    assert_eq!(
        strictness("anthropic", &[20, 5, 4].map(|count| many(count, "string".into()))),
        [true, false, true]
    );
    assert_eq!(
        strictness("anthropic", &[16, 1].map(|n| many(n, json!(["string", "integer"])))),
        [true, false]
    );
    let enums = [1000, 1001].map(|count| fields(&["n"], json!({"n": {"enum": Vec::from_iter(0..count)}})));
    assert_eq!(strictness("openai-responses", &enums), [true, false]);
}

#[test]
fn references_cannot_multiply_a_long_text() {
    let properties = (0..100).map(|n| (format!("f{n}"), json!({"$ref": "#/$defs/long"}))).collect();
    let long = json!({"long": {"type": "string", "description": "x".repeat(100_000)}});
    assert_eq!(strictness("openai-responses", &[with(fields(&[], properties), "$defs", long)]), [false]);
}
