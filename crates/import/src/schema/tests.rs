use serde_json::{Map, Value, json};
use skillet_skill::Manifest;

use super::{Field, MAX_BYTES, of_fields};

/// Converts the schema `a` of a document as the only argument, and requires that the result passes `check`.
fn converted(document: &Value) -> (Value, Vec<String>) {
    let field = Field { name: "a".into(), schemas: vec![&document["a"]], is_required: false };
    let (schema, notes) = of_fields(document, &[field]).unwrap();
    let manifest = json!({"name": "a", "version": "1.0.0", "description": "A.", "input_schema": schema});
    Manifest::check(format!("{manifest:#}").as_bytes()).unwrap_or_else(|why| panic!("{why}\n{schema}"));
    (schema, notes)
}

#[test]
fn what_check_would_refuse_is_respelt_or_dropped() {
    for (written, wanted) in [
        (
            json!({"format": "date-time", "description": "As YYYY-MM-DD."}),
            json!({"description": "As YYYY-MM-DD."}),
        ),
        (
            json!({"type": "string", "nullable": "true", "enum": [1, "b"]}),
            json!({"type": ["string", "null"], "enum": ["1", "b", null]}),
        ),
        (
            json!({"type": "integer", "minimum": "1", "exclusiveMinimum": true, "maxLength": 3, "format": "int64"}),
            json!({"type": "integer", "exclusiveMinimum": 1}),
        ),
        (
            json!({"type": "integer", "minimum": 9, "maximum": 1, "multipleOf": 0, "min_items": 1}),
            json!({"type": "integer"}),
        ),
        (
            json!({"type": "boolean", "enum": ["true"], "default": false}),
            json!({"type": "boolean", "description": "Default: false.", "enum": [true]}),
        ),
        (
            json!({"type": "string", "pattern": "(", "format": "datetime"}),
            json!({"type": "string", "description": "Format: datetime."}),
        ),
        (
            json!({"type": "String", "pattern": "/^a+$/", "maxLength": 2.0}),
            json!({"type": "string", "pattern": "^a+$", "maxLength": 2}),
        ),
        (
            json!({"type": "array", "enum": ["a"], "items": {"type": "int"}}),
            json!({"type": "array", "items": {}}),
        ),
        (
            json!({"oneOf": [{"type": "number"}, {"type": "integer"}]}),
            json!({"anyOf": [{"type": "number"}, {"type": "integer"}]}),
        ),
        (json!({"anyOf": [{"type": "string"}, {"nullable": true}]}), json!({"type": ["string", "null"]})),
        (
            json!({"oneOf": [{"const": 1, "title": "ONE"}, {"const": 2, "title": "TWO"}]}),
            json!({"description": "1: ONE; 2: TWO.", "enum": [1, 2]}),
        ),
        (
            json!({"allOf": [
                {"properties": {"id": {"readOnly": true}, "b": {"required": true}}, "additionalProperties": false},
                {"required": ["id", "c"]},
            ]}),
            json!({"type": "object", "properties": {"b": {}, "c": {}}, "required": ["b", "c"], "additionalProperties": false}),
        ),
    ] {
        assert_eq!(converted(&json!({"a": written})).0["properties"]["a"], wanted, "{written}");
    }
}

#[test]
fn only_what_is_recursive_or_shared_is_a_definition() {
    let (schema, notes) = converted(&json!({
        "a": {"$ref": "#/node"},
        "node": {"properties": {"next": {"$ref": "#/node"}, "tag": {"$ref": "#/tag"}, "lost": {"$ref": "other.yaml#/x"}}},
        "tag": {"properties": {}},
        "unused": {"properties": {}},
    }));
    let fields = json!({"next": {"$ref": "#/$defs/node"}, "tag": {"type": "object"}, "lost": {}});
    assert_eq!(schema["$defs"], json!({"node": {"type": "object", "properties": fields}}));
    assert!(notes[0].contains("other.yaml#/x"), "{notes:?}");
}

#[test]
fn a_subtype_that_extends_its_own_union_does_not_refer_to_itself() {
    let subtype = |field: &str| json!({"allOf": [{"$ref": "#/pet"}, {"required": [field]}]});
    let (schema, _) = converted(&json!({
        "a": {"$ref": "#/pet"}, "pet": {"oneOf": [{"$ref": "#/cat"}, {"$ref": "#/dog"}]},
        "cat": subtype("purrs"), "dog": subtype("barks"),
    }));
    assert_eq!(schema["properties"]["a"]["anyOf"][1]["required"], json!(["barks"]));
    assert!(!schema.to_string().contains("$ref"), "{schema}");
}

#[test]
fn references_that_multiply_or_go_deep_give_a_small_schema() {
    let shapes: [fn(Value) -> Value; 4] = [
        |next| json!({"properties": {"left": next, "right": next}}),
        |next| json!({"properties": {"only": next}}),
        |next| json!({"allOf": [next, next], "properties": {"both": {"allOf": [next, {"required": ["x"]}]}}}),
        |next| json!({"anyOf": [next, {"items": next}]}),
    ];
    for shape in shapes {
        let level = |at: usize| (format!("n{at}"), shape(json!({"$ref": format!("#/n{}", at + 1)})));
        let mut document: Map<String, Value> = (0..500).map(level).collect();
        document.insert("a".into(), json!({"$ref": "#/n0"}));
        assert!(converted(&document.into()).0.to_string().len() <= MAX_BYTES);
    }
}
