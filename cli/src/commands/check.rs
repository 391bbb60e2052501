use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use skillet_sandbox::{LoadError, Program, Sandbox};
use skillet_skill::{Digest, Fault, Faults, Package};

use crate::{args::Check, folders, report::Report};

#[derive(Serialize)]
pub struct Checked {
    name: String,
    version: String,
    digest: Digest,
    #[serde(serialize_with = "lossy")]
    pub folder: PathBuf,
}

pub async fn check(flags: Check) -> anyhow::Result<Report> {
    let skills = check_all(&flags).await?;
    let lines: Vec<String> = skills
        .iter()
        .map(|skill| format!("ok  {}@{}  {}", skill.name, skill.version, skill.folder.display()))
        .collect();
    Ok(Report::done(json!({"skills": skills, "faults": []}), lines.join("\n")))
}

/// Reads each manifest, and compiles and links each component. Fails with the faults of all.
pub async fn check_all(flags: &Check) -> anyhow::Result<Vec<Checked>> {
    let sandbox = Sandbox::new(flags.sandbox.options(&flags.cache, 1)?)?;
    let (mut skills, mut faults) = (Vec::new(), Vec::new());
    for folder in folders::discover(&flags.folders.folders) {
        let package = match Package::load(&folder) {
            Ok(package) => package,
            Err(more) => {
                faults.extend(more.0);
                continue;
            }
        };
        let manifest = &package.manifest;
        match program(&sandbox, &package).await {
            Ok(_) => skills.push(Checked {
                name: manifest.name.to_string(),
                version: manifest.version.to_string(),
                digest: package.reference().digest(),
                folder,
            }),
            Err(LoadError::Refused(problem)) => {
                let file = folder.join(&manifest.component).display().to_string();
                faults.push(Fault::in_file(
                    &file,
                    format!("{}: {}", problem.code, problem.message),
                    problem.fix,
                ));
            }
            Err(error) => return Err(error.into()),
        }
    }
    if faults.is_empty() { Ok(skills) } else { Err(Faults(faults).into()) }
}

pub async fn program(sandbox: &Sandbox, package: &Package) -> Result<Program, LoadError> {
    match sandbox.load_cached(Digest::of(package.component())).await {
        Some(program) => Ok(program),
        None => sandbox.compile(package.component().clone()).await,
    }
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
