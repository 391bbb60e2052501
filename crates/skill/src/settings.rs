//! Settings: named JSON values that an operator changes without a release, and that templates read as `settings.NAME`.

use std::{collections::BTreeMap, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Code, JsonText, Problem, Retry, json, limits, text::size};

pub type Settings = BTreeMap<SettingName, SettingValue>;

/// A name matches `[A-Za-z][A-Za-z0-9_]{0,63}`, and so is safe in a template and in a NATS subject.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(try_from = "String")]
pub struct SettingName(String);

/// Any small JSON value but null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingValue(JsonText);

impl SettingName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The refusal of a call to `skill`, which needs this setting itself or through a skill that it calls.
    pub fn missing(&self, skill: &crate::Name) -> Problem {
        let message = format!("`{skill}` needs the setting {self}, which has no value. Nothing has run.");
        let fix = format!(
            "Have an operator run `skillet settings set {self} JSON --reason TEXT`. With no server, add --setting {self}=JSON."
        );
        Problem::new(Code::SETTING_MISSING, message, fix, Retry::SameId)
    }
}

impl FromStr for SettingName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_valid = text.len() <= 64
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let rule = "write up to 64 letters, digits and `_`, starting with a letter, such as REFUND_LIMIT";
        is_valid.then(|| Self(text.into())).ok_or(rule)
    }
}

impl TryFrom<String> for SettingName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl SettingValue {
    /// The error completes the sentence "The value …".
    pub fn parse(text: &str) -> Result<Self, String> {
        // The text may be indented, so the exact limit applies to its compact form.
        if text.len() > 8 * limits::SETTING_BYTES {
            return Err(too_large());
        }
        let not_json = |why| format!("is not JSON ({why}). A text needs double quotes, as in '\"EUR\"'");
        Self::of(&json::parse(text.as_bytes()).map_err(not_json)?)
    }

    pub fn of(value: &Value) -> Result<Self, String> {
        if value.is_null() {
            return Err("is null, which a template cannot tell from no value".into());
        }
        json::within_bounds(value, limits::ARGUMENT_DEPTH).map_err(|why| format!("cannot be used: {why}"))?;
        json::size_within(value, limits::SETTING_BYTES).ok_or_else(too_large)?;
        Ok(Self(JsonText::new(value)))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn to_value(&self) -> Value {
        self.0.to_value()
    }

    /// The name of the value's type, as a message would say it.
    pub fn kind(&self) -> &'static str {
        json::kind(&self.to_value())
    }
}

fn too_large() -> String {
    format!("is over the limit of {}", size(limits::SETTING_BYTES as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_keeps_its_digits_and_a_bad_one_says_why() {
        for (text, stored) in
            [("19.90", "19.90"), (" [ 12345678901234567890123 ] ", "[12345678901234567890123]")]
        {
            assert_eq!(SettingValue::parse(text).unwrap().as_str(), stored);
        }
        let long = format!("\"{}\"", "x".repeat(limits::SETTING_BYTES));
        for (text, words) in
            [("EUR", "double quotes"), ("null", "is null"), ("1e9999", "digits"), (&long, "limit")]
        {
            assert!(SettingValue::parse(text).unwrap_err().contains(words), "{words}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_subject() {
        assert!(
            ["", "a.b", "*", ">", "a b", "1a", "限额"]
                .iter()
                .all(|name| name.parse::<SettingName>().is_err())
        );
        assert!("REFUND_LIMIT_2".parse::<SettingName>().is_ok());
    }
}
