//! What the registry stores: each thing that was done to it, by whom and why.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};
use skillet_engine::Pin;
use skillet_skill::{Digest, FileRef, Name, SkillRef};

use crate::{Error, stream::decode};

pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    format: u32,
    pub at: Timestamp,
    pub by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// So that a request that is sent again is not carried out again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// Of the request with that id, to tell a repeat from another request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Digest>,
    /// Whether `by` was an operator at the time, where that was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_operator: Option<bool>,
    /// Of a canary, a rollback or an enable. A publish and a promotion hold their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Published(Box<Release>),
    Canary {
        skill: Name,
        version: Version,
        audience: Audience,
    },
    Promoted {
        skill: Name,
        version: Version,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        overrides: Vec<Override>,
    },
    /// `from` was the canary or the live version, and `to` is live afterwards.
    RolledBack {
        skill: Name,
        from: Version,
        to: Version,
    },
    Disabled(SkillRef),
    Enabled(SkillRef),
    GoldenSet {
        file: FileRef,
        requests: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub pin: Pin,
    /// Whether calls that name no version get this one from now on.
    pub live: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary: Option<Audience>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cases: Option<FileRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// This and `impact` are the manifest's `change`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
}

/// Who gets a canary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audience {
    /// Sessions in ten thousand.
    pub basis_points: u16,
    pub callers: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    /// The skill's folder had changes that were not committed.
    pub dirty: bool,
}

/// A gate that was passed over, with what it had found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub gate: String,
    pub findings: Vec<String>,
}

impl Event {
    pub fn new(by: &str, reason: Option<String>, change: Change) -> Self {
        Self {
            format: FORMAT,
            at: Timestamp::now(),
            by: by.into(),
            reason,
            request_id: None,
            fingerprint: None,
            by_operator: None,
            overrides: Vec::new(),
            change,
        }
    }

    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        decode("an event", json, FORMAT)
    }

    /// The same event, with the gates that were passed over for it.
    pub fn overriding(mut self, gates: Vec<Override>) -> Self {
        match &mut self.change {
            Change::Published(release) => release.overrides = gates,
            Change::Promoted { overrides, .. } => *overrides = gates,
            _ => self.overrides = gates,
        }
        self
    }

    /// The blobs that it names.
    pub fn files(&self) -> Vec<FileRef> {
        match &self.change {
            Change::Published(release) => {
                release.pin.package.files.values().copied().chain(release.cases).collect()
            }
            Change::GoldenSet { file, .. } => vec![*file],
            _ => Vec::new(),
        }
    }
}

impl Change {
    /// `None` for the golden set, which belongs to the whole registry.
    pub fn skill(&self) -> Option<&Name> {
        match self {
            Self::Published(release) => Some(&release.pin.name),
            Self::Canary { skill, .. } | Self::Promoted { skill, .. } | Self::RolledBack { skill, .. } => {
                Some(skill)
            }
            Self::Disabled(target) | Self::Enabled(target) => Some(&target.name),
            Self::GoldenSet { .. } => None,
        }
    }
}

impl fmt::Display for Audience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = format!("{}% of sessions", f64::from(self.basis_points) / 100.0);
        let share = (self.basis_points > 0 || self.callers.is_empty()).then_some(share);
        f.write_str(&share.into_iter().chain(self.callers.iter().cloned()).collect::<Vec<_>>().join(", "))
    }
}
