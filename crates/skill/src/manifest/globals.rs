//! The variables that every template of a call can read, as the template checker knows them.

use std::collections::BTreeSet;

use serde_json::{Map, json};

use crate::{Schema, SettingName};

pub(crate) struct Globals {
    call: Schema,
    settings: Schema,
}

impl Globals {
    pub fn new(settings: &BTreeSet<SettingName>) -> Self {
        let properties = json!({"subject": {"type": "string"}});
        let call = json!({"type": "object", "properties": properties, "additionalProperties": false});
        let listed: Map<_, _> = settings.iter().map(|name| (name.to_string(), json!({}))).collect();
        let settings = json!({"type": "object", "properties": listed, "additionalProperties": false});
        Self { call: Schema::new(call), settings: Schema::new(settings) }
    }

    /// The global variables, and those that one kind of template has besides.
    pub fn with<'a>(&'a self, own: &[(&'a str, Option<&'a Schema>)]) -> Vec<(&'a str, Option<&'a Schema>)> {
        [&[("call", Some(&self.call)), ("settings", Some(&self.settings))], own].concat()
    }
}
