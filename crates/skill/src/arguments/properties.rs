//! Property tests of repair, for any schema and any arguments. The validator is the oracle.

use std::cell::Cell;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::*;
use crate::{
    Manifest,
    fuzz::{awkward_text, damaged, for_each_seed, pick},
};

const NAMES: [&str; 4] = ["amount", "kind", "rows", "when"];

fn schema(rng: &mut Rng, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 9 } else { 15 }) {
        0 => json!({"type": "integer", "minimum": 1, "maximum": 9, "clamp": rng.bool()}),
        1 => json!({"type": "number"}),
        2 => json!({"type": "string", "minLength": rng.u8(..2)}),
        3 => json!({"type": "boolean", "default": false}),
        4 => json!({"enum": ["high", "1m", 3]}),
        5 => json!({"const": pick(rng, &["cat", "dog"])}),
        6 => json!({"type": ["integer", "null"], "default": 5}),
        7 => json!({"type": "string", "nullable": true}),
        8 => json!({"$ref": "#"}),
        9 => json!({"type": "array", "items": schema(rng, depth - 1)}),
        10 => json!({"anyOf": [schema(rng, depth - 1), {"type": "null"}]}),
        11 | 12 => {
            json!({*pick(rng, &["anyOf", "oneOf", "allOf"]): [schema(rng, depth - 1), schema(rng, depth - 1)]})
        }
        _ => object(rng, depth - 1),
    }
}

fn object(rng: &mut Rng, depth: usize) -> Value {
    let properties: Map<_, _> = NAMES.iter().map(|name| (name.to_string(), schema(rng, depth))).collect();
    let required: Vec<_> = NAMES.iter().filter(|_| rng.u8(..12) == 0).collect();
    json!({"type": "object", "properties": properties, "required": required})
}

fn value(rng: &mut Rng, depth: usize) -> Value {
    let plain = json!([3, 30, 2.5, true, null, "3", "", "null", "TRUE", "High", "1M", "dog", "[3]", "{}"]);
    match rng.u8(..if depth == 0 { 7 } else { 10 }) {
        0 => awkward_text(rng).into(),
        1..=6 => plain[rng.usize(..14)].clone(),
        7 => (0..rng.u8(..3)).map(|_| value(rng, depth - 1)).collect(),
        _ => fields(rng, depth - 1),
    }
}

fn fields(rng: &mut Rng, depth: usize) -> Value {
    (0..rng.u8(..3)).map(|_| (*pick(rng, &NAMES), value(rng, depth))).collect()
}

/// Whether `repaired` is `sent` with nothing but fields added.
fn keeps(repaired: &Value, sent: &Value) -> bool {
    match (repaired, sent) {
        (Value::Object(repaired), Value::Object(sent)) => {
            sent.iter().all(|(name, sent)| repaired.get(name).is_some_and(|repaired| keeps(repaired, sent)))
        }
        (Value::Array(repaired), Value::Array(sent)) => {
            repaired.len() == sent.len()
                && repaired.iter().zip(sent).all(|(repaired, sent)| keeps(repaired, sent))
        }
        _ => repaired == sent,
    }
}

#[test]
fn repair_keeps_valid_arguments_gives_only_valid_ones_and_has_nothing_to_do_a_second_time() {
    let [valid, mended, refused] = [(); 3].map(|()| Cell::new(0));
    for_each_seed(200, |rng| {
        let keys =
            json!({"name": "a", "version": "1.0.0", "description": "d", "input_schema": object(rng, 2)});
        // A random schema may have a default that breaks it, which `check` refuses.
        let Ok(manifest) = Manifest::check(keys.to_string().as_bytes()) else { return };
        let validator = manifest.input_schema.compiled().unwrap();
        let fit = |value: &Value| {
            RawArguments::parse(&value.to_string()).unwrap().validate(&manifest, manifest.min_effects())
        };
        for _ in 0..30 {
            let sent = fields(rng, 2);
            let case = format!("{sent} under {}", keys["input_schema"]);
            let Ok(arguments) = fit(&sent).inspect_err(|problem| {
                assert!(!validator.is_valid(&sent), "{problem}: {case}");
                assert!(problem.message.contains(": `") && !problem.fix.is_empty(), "{problem}: {case}");
            }) else {
                refused.update(|count| count + 1);
                continue;
            };
            let repaired = arguments.json.to_value();
            assert!(validator.is_valid(&repaired), "{repaired}: {case}");
            assert_eq!(repaired == sent, arguments.repairs.is_empty(), "{repaired}: {case}");
            assert!(!validator.is_valid(&sent) || keeps(&repaired, &sent), "{repaired}: {case}");
            assert_eq!(fit(&repaired).unwrap().repairs, [], "{repaired}: {case}");
            (if validator.is_valid(&sent) { &valid } else { &mended }).update(|count| count + 1);
        }
    });
    assert!(
        [&valid, &mended, &refused].iter().all(|count| count.get() > 200),
        "{valid:?} {mended:?} {refused:?}"
    );
}

#[test]
fn json_is_read_as_it_is_and_any_other_text_is_refused_or_reported() {
    for_each_seed(5000, |rng| {
        let sent = fields(rng, 3);
        let text = if rng.bool() { sent.to_string() } else { format!("{sent:#}") };
        let read = RawArguments::parse(&text).unwrap();
        assert!(read.value == sent && read.repairs.is_empty(), "{text}");
        assert_eq!(RawArguments::parse(&format!("```json\n{text}\n```")).unwrap().value, sent);
        assert_eq!(RawArguments::parse(&Value::from(text.as_str()).to_string()).unwrap().value, sent);
        if sent != json!({}) {
            assert_eq!(RawArguments::parse(&format!("{},}}", &text[..text.len() - 1])).unwrap().value, sent);
        }
        let cut = text.floor_char_boundary(rng.usize(1..text.len()));
        assert!(RawArguments::parse(&text[..cut]).is_err(), "{}", &text[..cut]);

        let text = damaged(rng, &text);
        let bare = text.trim_start_matches('\u{feff}').trim();
        if let Ok(read) = RawArguments::parse(&text) {
            let is_json = serde_json::from_str::<Value>(bare).is_ok_and(|json| json == read.value);
            assert_eq!(is_json || bare.is_empty(), read.repairs.is_empty(), "{text}");
        }
    });
}
