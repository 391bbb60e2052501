//! Installs the packages that a Python skill lists, for bundling.

use std::{fs, path::Path};

use anyhow::Context;
use serde::Deserialize;
use tokio::process::Command;

use super::toolchains::output;
use crate::files;

/// A package that came with compiled modules. Many such packages work without them, as PyYAML does.
pub struct NativePackage {
    pub name: String,
    /// The first segment of each compiled module's path.
    roots: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Project {
    project: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    dependencies: Vec<String>,
}

/// Installs what `requirements.txt` and `pyproject.toml` list into `target`, without any compiled module.
pub async fn install(folder: &Path, target: &Path) -> anyhow::Result<Vec<NativePackage>> {
    let mut wanted = Vec::new();
    if folder.join("requirements.txt").exists() {
        wanted.push("--requirement=requirements.txt".into());
    }
    let project = folder.join("pyproject.toml");
    if project.exists() {
        let read = toml::from_str::<Project>(&files::read(&project)?);
        wanted
            .extend(read.with_context(|| format!("cannot read {}", project.display()))?.project.dependencies);
    }
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let mut command = Command::new("python3");
    let flags = "-m pip install --quiet --disable-pip-version-check --prefer-binary --no-compile --target";
    command.args(flags.split(' ')).arg(target).args(wanted).env("PIP_ROOT_USER_ACTION", "ignore");
    output(command.current_dir(folder), "install Python 3, with pip").await?;

    let mut native = Vec::new();
    for entry in fs::read_dir(target)? {
        let path = entry?.path();
        let Ok(record) = fs::read_to_string(path.join("RECORD")) else { continue };
        let installed = record.lines().filter_map(|line| line.split(',').next());
        let compiled = Vec::from_iter(installed.filter(|file| file.ends_with(".so") && !file.contains("..")));
        compiled.iter().try_for_each(|file| fs::remove_file(target.join(file)))?;
        let roots =
            Vec::from_iter(compiled.iter().filter_map(|file| file.split(['/', '.']).next().map(Into::into)));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        native.push(NativePackage { name: name.split('-').next().unwrap_or_default().into(), roots });
    }
    Ok(native)
}

impl NativePackage {
    /// Whether a traceback leads into the package, or names one of its modules as missing.
    pub fn failed_to_import(&self, traceback: &str) -> bool {
        let is_named = |root: &String| {
            [format!("/2/{root}/"), format!("'{root}")].iter().any(|it| traceback.contains(it))
        };
        (traceback.contains("ImportError") || traceback.contains("ModuleNotFoundError"))
            && self.roots.iter().any(is_named)
    }
}
