//! The settings with which every schema is compiled.

use std::collections::HashMap;

use bigdecimal::BigDecimal;
use jsonschema::{Draft, Keyword, ValidationError, ValidationOptions};
use serde_json::{Number, Value};

use crate::{FileId, call_files, json};

/// `jsonschema` is built without its retrievers, so a `$ref` can reach neither files nor the network.
pub(crate) fn options<'a>() -> ValidationOptions<'a> {
    jsonschema::options()
        .with_draft(Draft::Draft202012)
        .should_validate_formats(true)
        .with_format(call_files::FORMAT, |text| FileId::parse(text).is_some())
        .with_keyword("uniqueItems", |_, value, _| Ok(Box::new(UniqueItems(*value == true))))
}

/// The keyword `uniqueItems`. The library's version hashes numbers as floats, so it takes quadratic time on long ids.
struct UniqueItems(bool);

impl<'i> Keyword<'i> for UniqueItems {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        let mut seen = HashMap::new();
        for (index, item) in value.as_array().filter(|_| self.0).into_iter().flatten().enumerate() {
            if let Some(earlier) = seen.insert(json::canonical(&by_value(item)), index) {
                let message = format!("items {earlier} and {index} are equal, but all must be unique");
                return Err(ValidationError::custom(message));
            }
        }
        Ok(())
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        self.validate(value).is_ok()
    }
}

/// Spells each number in one way, since `1` and `1.0` are the same item.
fn by_value(value: &Value) -> Value {
    let respelt = |number: &Number| {
        let (digits, scale) =
            number.as_str().parse::<BigDecimal>().ok()?.normalized().into_bigint_and_exponent();
        format!("{digits}e{}", -scale).parse::<Number>().ok()
    };
    match value {
        Value::Number(number) => respelt(number).unwrap_or_else(|| number.clone()).into(),
        Value::Array(items) => items.iter().map(by_value).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), by_value(item))).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn items_are_equal_by_their_exact_value() {
        let schema = crate::Schema::new(serde_json::json!({"uniqueItems": true}));
        let error =
            |items: &str| crate::output::conform(&schema, &serde_json::from_str(items).unwrap()).err();
        assert_eq!(
            error(r#"[100000000000000000000001, 100000000000000000000002, "1e0", 1, true, [1], {"a": 1}]"#),
            None
        );
        for items in
            ["[1, 1.0]", "[0, -0.0]", "[1e2, 100]", r#"[{"a": [1.50], "b": 2}, {"b": 2, "a": [1.5]}]"#]
        {
            assert!(error(items).unwrap().contains("items 0 and 1 are equal"), "{items}");
        }
    }
}
