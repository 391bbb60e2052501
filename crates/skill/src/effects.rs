//! What a skill may change, and who must agree first. [`crate::Plan`] works out both for a call.

use serde::{Deserialize, Serialize};

/// Whether work changes anything, and whether it may be repeated. The variants go from mildest to strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effects {
    #[default]
    None,
    Idempotent,
    Irreversible,
}

/// Who must agree before a call runs. The variants go from mildest to strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confirm {
    #[default]
    None,
    Caller,
    Operator,
}

impl Effects {
    pub(crate) const ALL: [Self; 3] = [Self::None, Self::Idempotent, Self::Irreversible];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Idempotent => "idempotent",
            Self::Irreversible => "irreversible",
        }
    }
}

impl Confirm {
    pub(crate) const ALL: [Self; 3] = [Self::None, Self::Caller, Self::Operator];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Caller => "caller",
            Self::Operator => "operator",
        }
    }
}
