//! Checks what a publisher uploads, before a router parses any of it itself.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use skillet_skill::{
    Code, Diagnostics, MANIFEST_FILE, Manifest, Package, Plan, Problem, Retry,
    cases::{self, CASES_FILE},
    manifest::CalledOutputs,
};
use tokio::task::spawn_blocking;

use super::{
    manifests::SharedManifest,
    pool::{POOL, TEMPLATE_LIMITS, unavailable},
};
use crate::{JobError, job::job};

/// Checks the uploaded files, and `cases` if there are any.
pub async fn check_package(
    owner: &str,
    files: BTreeMap<String, Bytes>,
    cases: Option<&Bytes>,
) -> Result<Package, Problem> {
    if let Some(source) = files.get(MANIFEST_FILE) {
        POOL.run(owner, CheckManifest { source: Base64(source.clone()) }).await.map_err(too_costly)??;
    }
    let read = spawn_blocking(|| {
        Package::from_stored(files).and_then(|package| Ok((package.without_code()?, package)))
    });
    let (mut sent, package) =
        read.await.map_err(|error| unavailable(&error.into()))?.map_err(|found| found.to_problem())?;
    sent.extend(cases.map(|source| (CASES_FILE.to_owned(), source.clone())));
    let files = sent.into_iter().map(|(path, content)| (path, Base64(content))).collect();
    POOL.run(owner, CheckPackage { files }).await.map_err(too_costly)?.map(|()| package)
}

/// Refuses a composite skill whose templates read a field that a called skill cannot return.
pub async fn check_against(package: &Package, plan: &Plan) -> Result<(), Problem> {
    let called = plan.called_outputs();
    if called.is_empty() {
        return Ok(());
    }
    let job = CheckAgainst { skill: (&package.manifest).into(), called, templates: package.templates() };
    POOL.run(package.manifest.name.as_str(), job).await.map_err(too_costly)?
}

/// Says how `new` would break the callers of `old`.
pub async fn breaking_changes(new: &Arc<Manifest>, old: &Arc<Manifest>) -> Result<Vec<String>, Problem> {
    match POOL.run(new.name.as_str(), BreakingChanges { new: new.into(), old: old.into() }).await {
        Ok(breaks) => Ok(breaks),
        Err(JobError::Unavailable(error)) => Err(unavailable(&error)),
        Err(error) => Ok(vec![format!("comparing the schemas of the two versions {error}")]),
    }
}

fn too_costly(error: JobError) -> Problem {
    if let JobError::Unavailable(error) = error {
        return unavailable(&error);
    }
    let fix = "Simplify its schemas and templates.";
    Problem::new(Code::PACKAGE_INVALID, format!("Checking the package {error}."), fix, Retry::Never)
}

/// A file's content. It is sent as Base64, since a file need not be text.
#[derive(Clone, Deserialize, Serialize)]
#[serde(into = "String", try_from = "String")]
struct Base64(Bytes);

impl From<Base64> for String {
    fn from(file: Base64) -> Self {
        BASE64_STANDARD.encode(file.0)
    }
}

impl TryFrom<String> for Base64 {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(BASE64_STANDARD.decode(text)?.into()))
    }
}

job! {
    CheckManifest(source: Base64) -> Result<(), Problem>,
    TEMPLATE_LIMITS,
    Manifest::check(&source.0).map(drop).map_err(|found| found.to_problem()),
}

job! {
    CheckPackage(files: BTreeMap<String, Base64>) -> Result<(), Problem>,
    TEMPLATE_LIMITS,
    check_files(files).map_err(|found| found.to_problem()),
}

job! {
    CheckAgainst(skill: SharedManifest, called: CalledOutputs, templates: BTreeMap<String, String>)
        -> Result<(), Problem>,
    TEMPLATE_LIMITS,
    match skill.check_against(&called, &templates) {
        found if found.is_empty() => Ok(()),
        found => Err(Diagnostics(found).to_problem()),
    },
}

job! {
    BreakingChanges(new: SharedManifest, old: SharedManifest) -> Vec<String>,
    TEMPLATE_LIMITS,
    new.breaks_callers_of(&old),
}

fn check_files(files: BTreeMap<String, Base64>) -> Result<(), Diagnostics> {
    let mut files: BTreeMap<_, _> = files.into_iter().map(|(path, file)| (path, file.0)).collect();
    files.remove(CASES_FILE).as_deref().map(cases::parse).transpose()?;
    Package::from_files(files).map(drop)
}
