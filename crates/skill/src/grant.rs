//! The capabilities that a manifest asks for and an operator grants. A skill has only those that both name.

use std::str::FromStr;

use derive_more::Display;
use url::Url;

use crate::Name;

/// One capability. It is displayed as the worker's flag that grants it.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    #[display("--allow-http {_0}")]
    Http(Origin),
    #[display("--volume {_0}=PATH")]
    Volume(Name),
    #[display("--secret {}", _0.as_str())]
    Secret(SecretName),
    #[display("--database {_0}=URL")]
    Database(Name),
    #[display("--mcp-config FILE (with the server {_0})")]
    Mcp(Name),
    #[display("--llm URL")]
    Llm,
}

/// A scheme, host and port, in normalised form.
#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin(String);

/// The name of an environment variable that is not one of Skillet's own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretName(String);

impl Origin {
    pub const RULE: &str = "write http:// or https://, a host and perhaps a port, with no path or wildcard: https://api.example.com";

    pub fn of(url: &Url) -> Self {
        Self(url.origin().ascii_serialization())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Origin {
    type Err = &'static str;

    /// A path is refused, since dropping it would grant more than was meant.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text.trim()).map_err(|_| Self::RULE)?;
        let origin = Self::of(&url);
        let bare = matches!(url.scheme(), "http" | "https") && url.as_str() == format!("{origin}/");
        if bare && !origin.0.contains('*') { Ok(origin) } else { Err(Self::RULE) }
    }
}

impl SecretName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SecretName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let valid = (1..=64).contains(&text.len())
            && !text.starts_with(|c: char| c.is_ascii_digit())
            && !text.starts_with("SKILLET_")
            && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        let rule = "write a variable's name, such as API_KEY, that does not start with SKILLET_";
        valid.then(|| Self(text.into())).ok_or(rule)
    }
}
