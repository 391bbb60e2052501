//! `tests/clients/test_types.py` gives the generated code to tsc and mypy.

use serde_json::json;

use super::*;

fn signatures(schema: Value) -> Signatures {
    Signatures::of(&[Skill { name: "s".into(), input_schema_json: schema.to_string(), ..Skill::default() }])
}

#[test]
fn a_schema_that_refers_to_itself_is_one_record() {
    let node =
        json!({"properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}, "required": ["kids"]});
    assert!(signatures(node).typescript().ends_with("export interface SInput {\n  kids: SInput[];\n}\n"));
}

#[test]
fn each_branch_of_a_union_has_the_fields_that_all_share() {
    let schema = json!({
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "oneOf": [{"properties": {"id": {"const": 1}}, "required": ["id"]}, {"required": ["city"]}],
    });
    let code = signatures(schema).typescript();
    for expected in
        ["(input: SInput | SInput2)", "SInput {\n  city?: string;\n  id: 1;", "SInput2 {\n  city: string;"]
    {
        assert!(code.contains(expected), "{code}");
    }
}

#[test]
fn unions_that_multiply_give_code_of_a_bounded_size() {
    let pair = |n: usize| json!({"anyOf": [{"properties": {format!("a{n}"): {}}}, {"properties": {format!("b{n}"): {}}}]});
    let code = signatures(json!({"allOf": Vec::from_iter((0..20).map(pair))})).python();
    assert!(code.len() < 1 << 20, "{} bytes", code.len());
}
