//! The key `once`: a business key, under which a skill does its work only once.

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    JsonText,
    json::is_modest,
    limits,
    text::duration,
    yaml::{Fields, Parser, any, cannot_be, text},
};

pub(super) const SAMPLE: &str = "\"refund/{{ input.order_id }}\"";
/// A number with more zeros than this keeps an exponent, so that its one spelling is never much longer than another.
const MAX_SPELT_ZEROS: u64 = 40;

/// A skill's rule for its business keys. Records store it, so its serde names are a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Once {
    /// A template over `input` and `call`.
    pub key: String,
    /// How long the key is held after its call has ended.
    pub seconds: u64,
}

impl Once {
    pub const DEFAULT_SECONDS: u64 = 365 * 24 * 3600;

    /// The arguments as the key's template reads them. Equal values have one spelling there: `42.0` is `42`, and a
    /// map's fields are sorted.
    pub fn input(arguments: &JsonText) -> Value {
        let mut input = arguments.to_value();
        input.sort_all_objects();
        respell_numbers(&mut input);
        input
    }

    /// Turns the value of the key's template into a key. The error is a clause that says why the value is none.
    pub fn key_of(value: Value) -> Result<String, String> {
        let key = match value {
            Value::Null => return Err("its value is absent".into()),
            Value::String(text) => text.trim().to_owned(),
            other => other.to_string(),
        };
        match key.len() {
            0 => Err("it is empty".into()),
            bytes if bytes > limits::ONCE_KEY_BYTES => {
                Err(format!("it is {bytes} bytes, over the limit of {}", limits::ONCE_KEY_BYTES))
            }
            _ if key.contains(char::is_control) => Err("it has a control character".into()),
            _ => Ok(key),
        }
    }

    /// Says how the rule `new` would let work run again that this rule has kept to once.
    pub(super) fn weakened_by(&self, new: Option<&Self>) -> Option<String> {
        match new {
            None => Some("`once` is gone".into()),
            Some(new) if new.key != self.key => {
                Some("`once` has another key, so the keys of earlier calls may no longer match".into())
            }
            Some(new) => (new.seconds < self.seconds).then(|| "`once` holds its keys for less time".into()),
        }
    }
}

pub(super) fn read(fields: &mut Fields) -> Option<Once> {
    let in_full = |section: &mut Fields| {
        let key = section.required("key", SAMPLE, key().about("A template over `input` and `call.subject`."));
        let about = "How long the key is held, such as `90d`. By default `365d`.";
        let seconds = section.optional("for", lifetime().about(about));
        Some(Once { key: key?, seconds: seconds.unwrap_or(Once::DEFAULT_SECONDS) })
    };
    let schema = json!({"anyOf": [{"type": "string"}, fields.define("Once", in_full), {"type": "null"}]});
    let about = "A business key. Of all the calls with the same key, only one does the work.";
    match fields.optional("once", any().with_schema(schema).about(about))? {
        Value::Object(section) => fields.nested("once", section, in_full),
        other => fields
            .or_report("once", key().parse(other))
            .map(|key| Once { key, seconds: Once::DEFAULT_SECONDS }),
    }
}

fn key() -> Parser<String> {
    text().ensure(|key| key.len() <= limits::ONCE_KEY_BYTES, "is longer than 1024 bytes", "Shorten it.")
}

/// A bare number is refused, because whoever writes `for: 90` hardly means seconds.
fn lifetime() -> Parser<u64> {
    Parser::new(json!({"type": "string"}), |value| {
        let with_unit = value.as_str().filter(|written| written.parse::<f64>().is_err());
        match with_unit.and_then(|written| duration(written).ok()).map(|time| time.as_secs()) {
            Some(seconds @ 1..) => Ok(seconds),
            _ => cannot_be(
                &value.to_string(),
                "Write a time with its unit, from `1s` to `3650d`, such as `90d`.",
            ),
        }
    })
}

fn respell_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if is_modest(number.as_str()) => {
            let Ok(exact) = number.as_str().parse::<BigDecimal>().map(|exact| exact.normalized()) else {
                return;
            };
            let spelt = match exact.fractional_digit_count().unsigned_abs() <= MAX_SPELT_ZEROS {
                true => exact.to_plain_string(),
                false => exact.to_scientific_notation(),
            };
            if let Ok(respelt) = spelt.parse() {
                *number = respelt;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(respell_numbers),
        Value::Object(fields) => fields.values_mut().for_each(respell_numbers),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Manifest,
        template::{Absent, Scope},
    };

    fn checked(once: &str) -> Result<Manifest, String> {
        let source =
            format!("name: a\nversion: 1.0.0\ndescription: b\nparameters: {{id: number}}\nonce: {once}");
        Manifest::check(source.as_bytes()).map_err(|faults| faults.to_string())
    }

    fn key_for(template: &str, arguments: &str) -> Result<String, String> {
        let scope =
            Scope::default().with("input", Once::input(&serde_json::from_str(arguments).unwrap()).into());
        Once::key_of(scope.fill(&template.into(), Absent::Null).map_err(|why| why.to_string())?)
    }

    #[test]
    fn a_key_is_held_for_a_year_unless_the_manifest_says_otherwise() {
        let days = |once| checked(once).unwrap().once.unwrap().seconds / 86_400;
        assert_eq!(days("r/{{ input.id }}"), 365);
        assert_eq!(days("{key: 'r/{{ call.subject }}', for: 90d}"), 90);
    }

    #[test]
    fn a_rule_that_cannot_work_is_refused_with_its_cause() {
        for (once, cause) in [
            ("refund", "reads no argument"),
            ("'{{ 1 + 1 }}'", "reads no argument"),
            ("r/{{ input.id.x }}", "has no field `x`"),
            ("r/{{ idempotency_key }}", "is not defined"),
            ("true", "must be text"),
            ("{for: 1d}", "is required"),
            ("{key: '{{ input.id }}', for: 90}", "with its unit"),
            ("{key: '{{ input.id }}', for: 0s}", "with its unit"),
        ] {
            let faults = checked(once).unwrap_err();
            assert!(faults.contains(cause), "{once}: {faults}");
        }
    }

    #[test]
    fn equal_values_give_one_key_and_keep_their_digits() {
        for id in ["4200", "4200.0", "4.2e3", "\"4200\""] {
            for template in ["{{ input.id }}", " {{ input.id }}{{ '' }}"] {
                assert_eq!(key_for(template, &format!("{{\"id\":{id}}}")).unwrap(), "4200");
            }
        }
        let long = "12345678901234567890123456789012345678901234567891";
        assert_eq!(key_for("{{ input.id }}", &format!("{{\"id\":{long}}}")).unwrap(), long);
        assert_eq!(key_for("{{ input }}", r#"{"b":[1.50],"a":-0.0}"#).unwrap(), r#"{"a":0,"b":[1.5]}"#);
    }

    #[test]
    fn an_absent_empty_or_unprintable_value_gives_no_key() {
        let long = format!("{{\"id\":\"{}\"}}", "x".repeat(1025));
        for arguments in ["{}", r#"{"id":null}"#, r#"{"id":" "}"#, r#"{"id":"a\u0000b"}"#, &long] {
            assert!(key_for("{{ input.id }}", arguments).is_err(), "{arguments}");
        }
        assert!(key_for("r/{{ input.id }}", "{}").is_err());
    }

    #[test]
    fn a_version_that_weakens_the_rule_breaks_compatibility() {
        let old = checked("r/{{ input.id }}").unwrap();
        let breaks = |once| checked(once).unwrap().breaks_callers_of(&old).len();
        let weaker = ["", "s/{{ input.id }}", "{key: 'r/{{ input.id }}', for: 1d}"];
        assert_eq!(weaker.map(breaks), [1; 3]);
        assert_eq!(breaks("{key: 'r/{{ input.id }}', for: 400d}"), 0);
    }
}
