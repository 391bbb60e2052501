//! The names of skills and pools, and references to versions of a skill.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::{Digest, text::clip};

/// The name of a skill or a pool. It matches `[a-z0-9][a-z0-9_-]{0,63}`, and so is safe in a NATS subject or a path.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, derive_more::Display,
)]
#[serde(try_from = "String")]
pub struct Name(Arc<str>);

#[derive(Debug, thiserror::Error)]
#[error("`{}` is not a valid name", clip(.0, 80))]
pub struct InvalidName(String);

impl Name {
    pub const RULE: &str =
        "Use up to 64 lowercase letters, digits, `_` and `-`, starting with a letter or a digit.";

    /// Converts a name from another tool, such as `Files.Read` to `files-read`. A valid name stays as it is, and a
    /// name with letters outside ASCII gives `None`.
    pub fn fold(foreign: &str) -> Option<Self> {
        if foreign.contains(|c: char| c.is_alphanumeric() && !c.is_ascii()) {
            return None;
        }
        let words = foreign.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
        let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_ascii_lowercase();
        match joined.trim_start_matches(['_', '-']) {
            // The digest keeps apart two long names that start alike.
            long if long.len() > 64 => {
                let digest = Digest::of(long.as_bytes()).to_string();
                format!("{}-{}", &long[..55], &digest[digest.len() - 8..]).parse().ok()
            }
            short => short.parse().ok(),
        }
    }

    pub fn default_pool() -> Self {
        Self("default".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        let valid = text.len() <= 64
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'));
        if valid { Ok(Self(text.into())) } else { Err(InvalidName(text)) }
    }
}

impl FromStr for Name {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        text.to_owned().try_into()
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// `name`, which means the live version, or `name@version`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SkillRef {
    pub name: Name,
    pub version: Option<Version>,
}

impl FromStr for SkillRef {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let Some((name, version)) = text.split_once('@') else {
            return Ok(Self { name: text.parse()?, version: None });
        };
        let version = version.parse().map_err(|_| InvalidName(text.into()))?;
        Ok(Self { name: name.parse()?, version: Some(version) })
    }
}

impl TryFrom<String> for SkillRef {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl From<SkillRef> for String {
    fn from(reference: SkillRef) -> Self {
        reference.to_string()
    }
}

impl fmt::Display for SkillRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{}@{version}", self.name),
            None => self.name.fmt(f),
        }
    }
}
