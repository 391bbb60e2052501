//! The key `confirm`: a word, or a map that also says when to ask and for how long.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Confirm, SettingName,
    template::lone_expression,
    text::duration,
    yaml::{Fields, Parser, any, cannot_be, text, variant_of},
};

const MAX_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// A manifest's `confirm` that has a `when`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub by: Confirm,
    pub when: String,
    pub expires: Option<Duration>,
    /// The settings that the manifest lists, which are all that `when` can read.
    pub settings: BTreeSet<SettingName>,
}

/// A manifest has either a condition, or what applies to every call.
#[derive(Default)]
pub(super) struct ConfirmKey {
    pub always: Confirm,
    pub expires: Option<Duration>,
    pub condition: Option<Condition>,
}

pub(super) fn read(fields: &mut Fields, settings: &BTreeSet<SettingName>) -> ConfirmKey {
    let in_full = |keys: &mut Fields| {
        let who = variant_of(&[Confirm::Caller, Confirm::Operator]).about("Who must agree.");
        let by = keys.required("by", "operator", who).unwrap_or(Confirm::Operator);
        let about = "An expression over `input`, `settings` and `call`. Nobody is asked if it is false.";
        let when = keys.optional("when", text().about(about));
        let about =
            "How long the confirmation may wait, such as 3d. By default as long as the call may take.";
        let expires = keys.optional("expires", wait().about(about));
        let Some(written) = when else { return ConfirmKey { always: by, expires, condition: None } };
        let when = lone_expression(&written).unwrap_or(&written).trim().into();
        let condition = Some(Condition { by, when, expires, settings: settings.clone() });
        ConfirmKey { condition, ..ConfirmKey::default() }
    };
    let schema =
        json!({"anyOf": [{"enum": Confirm::ALL.map(Confirm::as_str)}, fields.define("Confirm", in_full)]});
    let about = "Who must agree before a call runs. By default `none`.";
    match fields.optional("confirm", any().with_schema(schema).about(about)) {
        None => ConfirmKey::default(),
        Some(Value::Object(keys)) => fields.nested("confirm", keys, in_full),
        Some(word) => {
            let always = fields.or_report("confirm", variant_of(&Confirm::ALL).parse(word));
            ConfirmKey { always: always.unwrap_or_default(), ..ConfirmKey::default() }
        }
    }
}

fn wait() -> Parser<Duration> {
    text().with("type", json!(["string", "integer"])).and_then(|written| {
        match duration(&written).ok().filter(|time| (Duration::from_secs(1)..=MAX_WAIT).contains(time)) {
            Some(time) => Ok(time),
            None => cannot_be(&written, "Use a time from 1s to 365d, such as 30m or 3d."),
        }
    })
}
