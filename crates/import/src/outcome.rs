//! What an import did.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use semver::Version;
use serde::Serialize;
use skillet_skill::{Effects, Grant, Name};

#[derive(Debug, Default)]
pub struct Outcome {
    pub skills: Vec<Imported>,
    pub skipped: Vec<Skipped>,
    pub removed: Vec<Removed>,
    pub grants: BTreeSet<Grant>,
    /// The grants that no skill needs, but that some use if they have them.
    pub optional_grants: BTreeSet<Grant>,
    /// What each secret must hold, by its name.
    pub secrets: BTreeMap<String, String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Imported {
    pub name: Name,
    pub folder: PathBuf,
    pub source: String,
    pub operation_id: Option<String>,
    pub version: Version,
    pub effects: Effects,
    pub status: Status,
    pub changes: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Created,
    Updated,
    Unchanged,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub source: String,
    pub why: String,
}

/// A skill whose operation the source no longer has. Its folder is left as it is.
#[derive(Debug, Serialize)]
pub struct Removed {
    pub name: String,
    pub folder: PathBuf,
    pub source: String,
}
