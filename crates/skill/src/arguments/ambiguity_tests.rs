//! A repair never changes what was asked: where there are two readings, the call is refused.

use serde_json::{Value, json};

use super::tests::validate_with;
use crate::Code;

const EFFECTS: &str = "effects: idempotent\n";

/// What one field becomes, `-` if it is left out, or `refused`.
fn field(extra: &str, schema: &str, sent: &str) -> String {
    match validate_with(&format!("{extra}input_schema: {{x: {schema}}}"), &format!(r#"{{"x": {sent}}}"#)) {
        Ok(repaired) => repaired.json.to_value().get("x").map_or("-".into(), Value::to_string),
        Err(problem) if problem.code == Code::PARAM_INVALID => "refused".into(),
        Err(problem) => panic!("{problem}"),
    }
}

fn assert_fields(extra: &str, rows: &[(&str, &str, &str)]) {
    for (schema, sent, expected) in rows {
        assert_eq!(field(extra, schema, sent), *expected, "{sent} under {schema}");
    }
}

#[test]
fn backslashes_are_all_text_or_all_escapes_or_the_call_is_refused() {
    assert_fields(
        "",
        &[
            ("string", r#""\d+\.\w""#, r#""\\d+\\.\\w""#),
            ("string", r#""D:\users\Ann""#, r#""D:\\users\\Ann""#),
            ("string", r"'one\ntwo\xa0'", "\"one\\ntwo\u{a0}\""),
            ("string", r#""D:\logs\today""#, "refused"),
            ("string", r#""\sum \beta""#, "refused"),
            ("string", r#""\\server\share""#, "refused"),
            ("string", r#""D:\x64""#, "refused"),
            ("string", r"'D:\x64'", "refused"),
            ("array", r#"["\d", "\n"]"#, "refused"),
        ],
    );
}

#[test]
fn a_key_that_is_given_twice_is_refused_however_it_is_written() {
    for sent in [
        r#"{"id": 1, "id": 2}"#,
        r#"{"a": [{"at": "9:00", "id": 1.5, "\u0069d": null}]}"#,
        "{'id': 1, id: 2}",
        r#""{\"id\": 1, \"id\": 2}""#,
    ] {
        assert!(validate_with("", sent).unwrap_err().message.contains("`id` more than once"), "{sent}");
    }
    assert!(validate_with("", r#"{"id": "a:b", "more": [{"id": 1}, {"id": 2}]}"#).is_ok());
    assert_eq!(field("", "object", r#""{\"id\": 1, \"id\": 2}""#), "refused");
}

#[test]
fn a_number_is_clamped_only_where_its_field_asks() {
    assert_fields(
        "",
        &[
            ("{type: integer, maximum: 999}", "1000", "refused"),
            ("{type: number, minimum: 0}", "-0.5", "refused"),
            ("{type: integer, maximum: 7, clamp: true}", r#""10""#, "7"),
            ("{anyOf: [{type: integer, maximum: 7}, {type: 'null'}], clamp: true}", "10", "7"),
        ],
    );
    assert_eq!(field(EFFECTS, "{type: integer, maximum: 7, clamp: true}", "10"), "refused");
}

#[test]
fn letter_case_is_repaired_in_a_word_but_not_in_a_symbol() {
    for (option, sent) in
        [("USD", "usd"), ("zh-CN", "zh-cn"), ("inProgress", "INPROGRESS"), ("gpt-4", "GPT-4")]
    {
        assert_eq!(
            field("", &format!("{{enum: [{option}]}}"), &format!("\"{sent}\"")),
            format!("\"{option}\"")
        );
    }
    for (option, sent) in
        [("5m", "5M"), ("MB", "Mb"), ("mm", "MM"), ("mPa", "MPa"), ("Mbps", "MBps"), ("r", "R")]
    {
        assert_eq!(field("", &format!("{{enum: [{option}]}}"), &format!("\"{sent}\"")), "refused", "{sent}");
    }
}

#[test]
fn a_value_changes_its_type_only_if_it_has_one_reading() {
    assert_fields(
        "",
        &[
            ("integer", r#""2.000""#, "refused"),
            ("integer", r#""2.0""#, "2"),
            ("integer", "9.007199254740993e18", "refused"),
            ("integer", r#""1.23457E+18""#, "refused"),
            ("integer", r#""007""#, "refused"),
            ("string", "3.10", r#""3.10""#),
            ("string", "12e3", "refused"),
            ("array", "(1)", "refused"),
            ("array", "(1,)", "[1]"),
            ("array", r#""[1, 5)""#, "refused"),
            ("array", r#""undefined""#, "refused"),
            ("{enum: [1, 2]}", r#""2""#, "2"),
            ("{anyOf: [{type: integer}, {const: auto}]}", r#""4""#, "4"),
            ("{anyOf: [{type: integer}, {type: string, format: date}]}", r#""2024""#, "refused"),
            ("{anyOf: [{type: integer, maximum: 5}, {type: string}]}", "50", "refused"),
            ("{type: object, additionalProperties: {type: integer}}", r#"{"a": "1"}"#, r#"{"a":1}"#),
        ],
    );
}

#[test]
fn a_blank_is_left_out_unless_it_could_mean_something() {
    assert_fields(
        "",
        &[
            ("boolean", r#""""#, "-"),
            ("{type: string, format: email}", r#"" ""#, "-"),
            ("{type: integer, default: 4}", r#""null""#, "4"),
            ("{type: [integer, 'null'], default: 4}", r#""null""#, "null"),
            ("{type: [integer, 'null'], default: 4}", r#""""#, "refused"),
            ("{type: string, nullable: true, default: a}", "null", "null"),
            ("{type: integer, required: true}", r#""""#, "refused"),
            ("string", r#""null""#, r#""null""#),
            ("string", r#""""#, r#""""#),
        ],
    );
    assert_fields(
        EFFECTS,
        &[("{type: string, format: date}", r#""""#, "refused"), ("integer", r#""""#, "-")],
    );
}

#[test]
fn a_name_that_may_stand_for_a_field_is_refused() {
    let schema = "input_schema: {page_size: {type: integer, default: 9}, \
                  options: {type: object, properties: {keep_files: {type: boolean}}}}";
    for (sent, fix) in [
        (r#"{"PageSize": 1}"#, "Rename `PageSize` to `page_size`"),
        (r#"{"page_szie": 1}"#, "Rename `page_szie` to `page_size`"),
        (r#"{"size": 1}"#, "Rename `size` to `page_size`"),
        (r#"{"page_size": 1, "page-size": 2}"#, "Rename `page-size` to `page_size`"),
        (r#"{"options": {"keepFiles": true}}"#, "Rename `options.keepFiles` to `options.keep_files`"),
        (r#"{"kwargs": {"page_size": 1}}"#, "without `kwargs` around them"),
    ] {
        let problem = validate_with(schema, sent).unwrap_err();
        assert!(problem.code == Code::PARAM_INVALID && problem.fix.contains(fix), "{problem}");
    }
    let unrelated = r#"{"limit": 1}"#;
    assert!(validate_with(schema, unrelated).unwrap().repairs[0].change.contains("may have no effect"));
    let problem = validate_with(&format!("{EFFECTS}{schema}"), unrelated).unwrap_err();
    assert!(problem.fix.contains("one of: options, page_size"), "{problem}");
    let open = "input_schema: {type: object, additionalProperties: true, properties: {page_size: {}}}";
    assert_eq!(validate_with(&format!("{EFFECTS}{open}"), unrelated).unwrap().repairs, []);
}

#[test]
fn a_default_does_not_spoil_the_callers_choice() {
    let schema = "input_schema: {type: object, properties: {all: {default: true}, id: {}}, \
                  oneOf: [{required: [all]}, {required: [id]}]}";
    assert_eq!(validate_with(schema, r#"{"id":4}"#).unwrap().json.as_str(), r#"{"id":4}"#);
    assert_eq!(validate_with(schema, "{}").unwrap().json.as_str(), r#"{"all":true}"#);
}

const TREE: &str = "
input_schema:
  type: object
  properties: {rule: {$ref: '#/$defs/rule'}}
  $defs:
    rule: {anyOf: [{$ref: '#/$defs/all'}, {$ref: '#/$defs/any'}, {$ref: '#/$defs/test'}]}
    all: {type: object, required: [is], properties: {is: {const: all}, of: {type: array, items: {$ref: '#/$defs/rule'}}}}
    any: {type: object, required: [is], properties: {is: {const: any}, of: {type: array, items: {$ref: '#/$defs/rule'}}}}
    test: {type: object, required: [is, above], properties: {is: {const: test}, above: {type: integer}}}
";

#[test]
fn the_branch_of_a_union_is_repaired_and_explained_at_any_depth() {
    let nested = |leaf| json!({"rule": (0..30).fold(leaf, |inner, _| json!({"is": "any", "of": [inner]}))});
    let fit = |leaf| validate_with(TREE, &nested(leaf).to_string());
    let repaired = fit(json!({"is": "Test", "above": "3"})).unwrap();
    assert_eq!(repaired.json.to_value(), nested(json!({"is": "test", "above": 3})));
    for (leaf, said) in [
        (json!({"is": "test", "above": "many"}), r#"of[0].above`: "many" is not of type "integer""#),
        (json!({"is": "test"}), "of[0].above` is required"),
        (json!({"above": 1}), "of[0].is` is required"),
        (json!({"is": "not"}), r#"of[0].is`: "not" is not one of ["all","any","test"]"#),
        (json!(7), r#"no alternative fits: 7 is not of type "object""#),
    ] {
        let problem = fit(leaf).unwrap_err();
        assert!(problem.code == Code::PARAM_INVALID && problem.message.contains(said), "{problem}");
    }
}

#[test]
fn a_blank_field_does_not_let_an_unknown_name_through() {
    let manifest = format!("{EFFECTS}input_schema: {{amount: integer, dry_run: boolean}}");
    for blank in ["null", r#""""#] {
        let problem =
            validate_with(&manifest, &format!(r#"{{"amount": 1, "preview": true, "dry_run": {blank}}}"#))
                .unwrap_err();
        assert!(problem.fix.contains("Remove `preview`, or rename it to one of: dry_run"), "{problem}");
    }
}
