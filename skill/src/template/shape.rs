//! What is known of a value before a call runs, from the JSON Schema that describes it.

use serde_json::Value;

use crate::{schema::is_closed, text::nearest};

const MAX_REFERENCES: usize = 16;
/// With one of these, a schema may allow fields that its `properties` does not list.
const COMBINATORS: [&str; 7] =
    ["allOf", "anyOf", "oneOf", "if", "dependentSchemas", "patternProperties", "$dynamicRef"];

#[derive(Clone, Copy)]
pub(super) struct Shape<'a> {
    schema: &'a Value,
    /// What a `$ref` points into.
    root: &'a Value,
}

impl<'a> Shape<'a> {
    pub const UNKNOWN: Self = Self { schema: &Value::Null, root: &Value::Null };

    pub fn of(root: &'a Value) -> Self {
        Self { schema: root, root }.resolved(root)
    }

    pub fn item(self) -> Self {
        if self.schema.get("prefixItems").is_some() {
            Self::UNKNOWN
        } else {
            self.resolved(&self.schema["items"])
        }
    }

    /// Fails if the value that the template calls `parent` cannot have this field.
    pub fn field(self, parent: &str, name: &str) -> Result<Self, String> {
        let declared = self.schema["properties"].as_object();
        if let Some(schema) = declared.and_then(|declared| declared.get(name)) {
            return Ok(self.resolved(schema));
        }
        let types: Vec<&str> = match &self.schema["type"] {
            Value::Array(types) => types.iter().filter_map(Value::as_str).collect(),
            one => one.as_str().into_iter().collect(),
        };
        if !types.is_empty() && !types.contains(&"object") {
            return Err(format!("`{parent}` is of type {}, and has no field `{name}`", types.join(" or ")));
        }
        if COMBINATORS.iter().any(|keyword| self.schema.get(keyword).is_some()) {
            return Ok(Self::UNKNOWN);
        }
        let known = || declared.into_iter().flatten().map(|(known, _)| known.as_str());
        if is_closed(self.schema) {
            let near = nearest(name, known()).first().map(|near| format!(", but it has `{near}`"));
            return Err(format!("`{parent}` has no `{name}`{}", near.unwrap_or_default()));
        }
        // An open schema lets any field through, so there only a likely slip is refused.
        match known().find(|known| (3..64).contains(&name.len()) && strsim::osa_distance(known, name) == 1) {
            Some(near) => Err(format!("`{parent}` has no `{name}`, but it has `{near}`")),
            None => Ok(self.resolved(&self.schema["additionalProperties"])),
        }
    }

    /// Follows references, and looks through a union with null, which is how generators write an optional value.
    fn resolved(self, mut schema: &'a Value) -> Self {
        for _ in 0..MAX_REFERENCES {
            let union = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).into_iter().flatten();
            let next = match (
                schema["$ref"].as_str(),
                &union.filter(|one| one["type"] != "null").collect::<Vec<_>>()[..],
            ) {
                (None, []) => return Self { schema, ..self },
                _ if schema.get("properties").is_some() => None,
                (Some(reference), _) => {
                    reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer))
                }
                (None, [only]) => Some(*only),
                (None, _) => None,
            };
            let Some(next) = next else { break };
            schema = next;
        }
        Self::UNKNOWN
    }
}
