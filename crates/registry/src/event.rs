//! The entries of the registry's log: what was changed, by whom and why. Their serde names are a stored format.

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};
use skillet_engine::Pin;
use skillet_skill::{Digest, FileRef, Name, Problem, SkillRef};

use crate::{Audience, problems::invalid};

/// The newest format of an event that this code reads, and the one that it writes.
pub const FORMAT: u32 = 1;
/// The longest reason of an event, and the longest `why` or `impact` of a release.
pub const NOTE_CHARS: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    format: u32,
    pub at: Timestamp,
    pub by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The idempotency key of the request that made this event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// A digest of that request, which tells a retry from a different request with the same key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Digest>,
    /// Whether `by` was an operator at the time, if that was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_operator: Option<bool>,
    /// A publish and a promotion store their overrides inside `change`. [`Self::overrides`] reads either place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<Override>,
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

/// A newly published version, and the role that it starts in.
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
    /// The manifest's `change.why`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// The manifest's `change.impact`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impact: Option<String>,
    /// The new versions of this skill's callers that were published together with it, and are stored next.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adapted_callers: Vec<SkillRef>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
}

/// The Git commit that a version was published from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    /// The skill's folder had changes that were not committed.
    pub dirty: bool,
}

/// A failed gate that an operator overrode, with the gate's findings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub gate: String,
    pub findings: Vec<String>,
}

/// Who is changing a skill, when and why.
pub struct Actor<'a> {
    pub name: &'a str,
    pub is_operator: bool,
    pub at: Timestamp,
    pub reason: Option<String>,
}

impl Actor<'_> {
    pub fn event(self, change: Change) -> Event {
        Event { by_operator: Some(self.is_operator), ..Event::new(self.at, self.name, self.reason, change) }
    }
}

impl Event {
    pub fn new(at: Timestamp, by: &str, reason: Option<String>, change: Change) -> Self {
        Self {
            format: FORMAT,
            at,
            by: by.into(),
            reason,
            request_id: None,
            fingerprint: None,
            by_operator: None,
            overrides: Vec::new(),
            change,
        }
    }

    /// Returns the gates that were overridden to store this event.
    pub fn overrides(&self) -> &[Override] {
        match &self.change {
            Change::Published(release) => &release.overrides,
            Change::Promoted { overrides, .. } => overrides,
            _ => &self.overrides,
        }
    }

    pub fn overrides_mut(&mut self) -> &mut Vec<Override> {
        match &mut self.change {
            Change::Published(release) => &mut release.overrides,
            Change::Promoted { overrides, .. } => overrides,
            _ => &mut self.overrides,
        }
    }

    /// Returns the blobs that the event refers to.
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
    /// Returns `None` for the golden set, which belongs to the whole registry.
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

    /// Returns the version that the change acts on. For a rollback, that is the version which is withdrawn.
    pub fn version(&self) -> Option<&Version> {
        match self {
            Self::Published(release) => Some(&release.pin.version),
            Self::Canary { version, .. }
            | Self::Promoted { version, .. }
            | Self::RolledBack { from: version, .. } => Some(version),
            Self::Disabled(target) | Self::Enabled(target) => target.version.as_ref(),
            Self::GoldenSet { .. } => None,
        }
    }
}

/// Checks the reason that a caller gave for a change. Blank text is no reason.
pub fn parse_reason(text: &str) -> Result<Option<String>, Problem> {
    if text.chars().count() > NOTE_CHARS {
        return Err(invalid(format!("The reason is over {NOTE_CHARS} characters."), "Say it in fewer."));
    }
    Ok(Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into))
}
