use super::*;
use crate::{Code, Manifest, Problem, Retry, limits};

const SCHEMA: &str = "
input_schema:
  type: object
  additionalProperties: false
  required: [city]
  properties:
    city: {type: string, description: The city's name.}
    days: {type: integer, default: 1, minimum: 1, maximum: 3, clamp: true}
    unit: {enum: [celsius, fahrenheit, kelvin, rankine]}
    hourly: {type: boolean}
    price: {type: number}
    id: {anyOf: [{type: integer}, {type: 'null'}]}
    stops: {type: array, items: {$ref: '#/$defs/stop'}}
  $defs:
    stop: {type: object, properties: {hours: {type: integer}, next: {$ref: '#/$defs/stop'}}}
";

pub(super) fn validate_with(extra: &str, text: &str) -> Result<Arguments, Problem> {
    let manifest =
        Manifest::check(format!("name: weather\nversion: 1.0.0\ndescription: d\n{extra}").as_bytes())
            .unwrap();
    RawArguments::parse(text)?.validate(&manifest, manifest.min_effects())
}

#[test]
fn each_repair_is_made_and_reported() {
    for (sent, repaired, path, change) in [
        (r#"{"city":"上海"}"#, r#"{"city":"上海","days":1}"#, "days", "filled in the default, 1"),
        (r#"{"city":"a","days":"3"}"#, r#"{"city":"a","days":3}"#, "days", r#"read "3" as 3"#),
        (r#"{"city":"a","days":2.0}"#, r#"{"city":"a","days":2}"#, "days", "read 2.0 as 2"),
        (r#"{"city":"a","days":30}"#, r#"{"city":"a","days":3}"#, "days", "clamped 30 to the maximum, 3"),
        (r#"{"city":"a","days":-4}"#, r#"{"city":"a","days":1}"#, "days", "clamped -4 to the minimum, 1"),
        (r#"{"city":10001,"days":1}"#, r#"{"city":"10001","days":1}"#, "city", r#"read 10001 as "10001""#),
        (r#"{"city":"a","days":1,"unit":null}"#, r#"{"city":"a","days":1}"#, "unit", "read null as left out"),
        ("```json\n{\"city\":\"a\",\"days\":1}\n```", r#"{"city":"a","days":1}"#, "", "removed a code fence"),
        (
            r#""{\"city\":\"a\",\"days\":1}""#,
            r#"{"city":"a","days":1}"#,
            "",
            "unwrapped JSON that was sent as a string",
        ),
    ] {
        let arguments = validate_with(SCHEMA, sent).unwrap();
        assert_eq!(arguments.json.as_str(), repaired);
        assert_eq!(arguments.repairs, [Repair { path: path.into(), change: change.into() }]);
    }
}

#[test]
fn repairs_reach_through_references_lists_and_optionals() {
    let sent = r#"{"city":"a","days":1,"unit":" Celsius","hourly":"True","id":"7","stops":"[{\"next\":{\"hours\":\"2\"}}]"}"#;
    let repaired =
        r#"{"city":"a","days":1,"unit":"celsius","hourly":true,"id":7,"stops":[{"next":{"hours":2}}]}"#;
    assert_eq!(validate_with(SCHEMA, sent).unwrap().json.as_str(), repaired);
}

#[test]
fn a_python_literal_is_read_without_touching_its_text() {
    let sent = r#"{'a': 'it\'s True, None,]', "b": (1.50, True, None,), 'c': '\\d\u4e2d\ud83d\ude00"\n',}"#;
    assert_eq!(
        validate_with("", sent).unwrap().json.as_str(),
        r#"{"a":"it's True, None,]","b":[1.50,true,null],"c":"\\d中😀\"\n"}"#
    );
}

#[test]
fn valid_arguments_pass_digit_for_digit() {
    let sent = r#"{"city":"```3```","days":2,"id":9007199254740993,"price":0.10000000000000000001}"#;
    let arguments = validate_with(SCHEMA, sent).unwrap();
    assert_eq!((arguments.json.as_str(), arguments.repairs.len()), (sent, 0));
}

#[test]
fn a_skill_with_effects_is_never_clamped() {
    let problem =
        validate_with(&format!("effects: idempotent{SCHEMA}"), r#"{"city":"a","days":30}"#).unwrap_err();
    assert!(problem.message.contains("`days`: 30 is greater than the maximum of 3"), "{problem}");
}

#[test]
fn a_refusal_names_the_field_and_the_remedy() {
    for (sent, code, expected) in [
        ("", Code::PARAM_MISSING, "Add `city` (string: The city's name)."),
        (r#"{"City":"a"}"#, Code::PARAM_MISSING, "Rename `City` to `city`"),
        (r#"{"city":"a","days":"1,000"}"#, Code::PARAM_INVALID, "Correct `days` (integer)."),
        (r#"{"city":"a","days":2.5}"#, Code::PARAM_INVALID, "`days`: 2.5 is not of type"),
        (r#"{"city":"a","unit":"C"}"#, Code::PARAM_INVALID, "rankine"),
        (r#"{"city":"a","stops":[{},{"hours":"x"}]}"#, Code::PARAM_INVALID, "`stops[1].hours`"),
        (r#"{"city":"a","wind":1}"#, Code::PARAM_INVALID, "arguments are: city, days"),
        (r#"{"city":"cut of"#, Code::PARAM_INVALID, "not JSON: EOF"),
        ("[1]", Code::PARAM_INVALID, "a list, not a JSON object"),
        (r#"{"price":1e999999999}"#, Code::PARAM_INVALID, "exponent"),
    ] {
        let problem = validate_with(SCHEMA, sent).unwrap_err();
        assert!(
            problem.code == code && problem.retry == Retry::SameId && problem.to_string().contains(expected),
            "{problem}"
        );
    }
}

#[test]
fn limits_hold_at_their_edges() {
    let nested = |depth: usize| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    assert!(validate_with("", &nested(64)).is_ok());
    assert!(validate_with("", &nested(65)).unwrap_err().message.contains("limit of 64"));
    let sized = |bytes: usize| format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8));
    assert!(validate_with("", &sized(limits::ARGUMENT_BYTES)).is_ok());
    assert_eq!(
        validate_with("", &sized(limits::ARGUMENT_BYTES + 1)).unwrap_err().code,
        Code::REQUEST_TOO_LARGE
    );
}

#[test]
fn many_repairs_are_counted_and_many_defaults_refused() {
    let schema = "input_schema: {rows: {type: array, items: {type: object, properties: {note: {default: 0123456789abcdef}}}}}";
    let rows = |count: usize| format!(r#"{{"rows":[{}]}}"#, vec!["{}"; count].join(","));
    let repairs = validate_with(schema, &rows(80)).unwrap().repairs;
    assert_eq!((repairs.len(), repairs[50].change.as_str()), (51, "and 30 more repairs"));
    assert_eq!(validate_with(schema, &rows(40_000)).unwrap_err().code, Code::REQUEST_TOO_LARGE);
}

#[test]
fn key_order_spacing_and_escapes_make_no_difference() {
    let canonical = |text| RawArguments::parse(text).unwrap().canonical();
    assert_eq!(
        canonical(r#"{"a":[{"x":1,"y":"中"}],"b":2}"#),
        canonical(r#"{ "b": 2, "a": [{"y":"\u4e2d", "x":1}] }"#)
    );
    assert_ne!(canonical(r#"{"a":[1,2]}"#), canonical(r#"{"a":[2,1]}"#));
    assert_ne!(canonical(r#"{"a":9007199254740993}"#), canonical(r#"{"a":9007199254740992}"#));
}

#[test]
fn any_spelling_of_a_whole_number_becomes_plain_digits() {
    let repaired = |number: &str| {
        validate_with("input_schema: {n: integer}", &format!(r#"{{"n":{number}}}"#))
            .map(|repaired| repaired.json)
    };
    for (written, digits) in [
        ("1e3", "1000"),
        ("-1.25E2", "-125"),
        ("0.05e2", "5"),
        ("1200e-2", "12"),
        ("-0.0", "0"),
        ("9007199254740993.0", "9007199254740993"),
    ] {
        assert_eq!(repaired(written).unwrap().as_str(), format!(r#"{{"n":{digits}}}"#));
    }
    for fraction in ["1e-3", "1.25e1", "12e-9"] {
        assert_eq!(repaired(fraction).unwrap_err().code, Code::PARAM_INVALID, "{fraction}");
    }
}

#[test]
fn bare_keys_and_a_lone_word_are_read_but_a_possible_list_is_not_guessed() {
    let schema = "input_schema: {kinds: {type: array}}";
    assert_eq!(validate_with(schema, r#"{kinds: "email"}"#).unwrap().json.as_str(), r#"{"kinds":["email"]}"#);
    assert!(validate_with(schema, r#"{"kinds": "email, phone"}"#).is_err());
    assert!(validate_with(schema, "{“kinds”：[]}").unwrap_err().message.contains("straight quotes"));
}

#[test]
fn the_parsers_own_keys_are_refused_but_their_text_is_only_text() {
    for sent in [
        r#"{"a":{"$serde_json::private::Number":"1"}}"#,
        r#"{"q\"":1,'a':{'\x24serde_json::private::RawValue':'[1]'}}"#,
    ] {
        assert_eq!(validate_with("", sent).unwrap_err().code, Code::PARAM_INVALID, "{sent}");
    }
    let harmless = r#"{"$ref":"$serde_json::private::Number","b":"\"$serde_json::private::x\":"}"#;
    assert_eq!(validate_with("", harmless).unwrap().json.as_str(), harmless);
}
