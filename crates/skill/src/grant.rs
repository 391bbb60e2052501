//! The capabilities that a manifest asks for and an operator grants. A skill has only those that both name.

use std::{fmt, str::FromStr};

use url::Url;

use crate::Name;

/// One capability. It is displayed as the worker's flag that grants it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    Http(Origin),
    Volume(Name),
    Secret(SecretName),
    Database(Name),
    Llm,
}

/// A scheme, host and port, in normalised form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin(String);

/// The name of an environment variable that is not one of Skillet's own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretName(String);

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(origin) => write!(f, "--allow-http {origin}"),
            Self::Volume(name) => write!(f, "--volume {name}=PATH"),
            Self::Secret(name) => write!(f, "--secret {}", name.0),
            Self::Database(name) => write!(f, "--database {name}=URL"),
            Self::Llm => f.write_str("--llm URL"),
        }
    }
}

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

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
