//! What a skill may change, and who must agree first. [`crate::Plan`] works out both for a call.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// Whether work changes anything, and whether it may be repeated. The variants go from mildest to strictest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effects {
    #[default]
    None,
    Idempotent,
    Irreversible,
}

/// Who must agree before a call runs. The variants go from mildest to strictest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Confirm {
    #[default]
    None,
    Caller,
    Operator,
}

impl Effects {
    pub(crate) const ALL: [Self; 3] = [Self::None, Self::Idempotent, Self::Irreversible];

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl Confirm {
    pub(crate) const ALL: [Self; 3] = [Self::None, Self::Caller, Self::Operator];

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
