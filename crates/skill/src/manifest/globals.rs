//! The variables that every template of a call can read, as the template checker knows them.

use serde_json::json;

use crate::Schema;

pub(crate) struct Globals {
    call: Schema,
}

impl Globals {
    pub fn new() -> Self {
        let properties = json!({"subject": {"type": "string"}});
        let call = json!({"type": "object", "properties": properties, "additionalProperties": false});
        Self { call: Schema::new(call) }
    }

    /// The global variables, and those that one kind of template has besides.
    pub fn with<'a>(&'a self, own: &[(&'a str, Option<&'a Schema>)]) -> Vec<(&'a str, Option<&'a Schema>)> {
        [&[("call", Some(&self.call))], own].concat()
    }
}
