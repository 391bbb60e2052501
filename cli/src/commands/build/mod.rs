//! `build`, which compiles a skill's source into the components that its manifest names.

mod python_packages;
mod scripts;
mod toolchains;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use serde_json::json;
use skillet_author::folders;
use skillet_skill::{Manifest, Package, manifest::Action, text::size};

use crate::{args::Folders, files, report::Report};

const LANGUAGES: [&str; 4] = ["rs", "py", "js", "ts"];

pub async fn build(flags: Folders) -> anyhow::Result<Report> {
    let mut skills = Vec::new();
    let mut lines = Vec::new();
    for (folder, manifest) in folders::load_all(&folders::discover(&flags.folders), Package::load_manifest)? {
        let mut components = Vec::new();
        for (path, built) in self::components(&folder, &manifest).await? {
            let bytes = fs::metadata(folder.join(path))?.len();
            let path = folder.join(path).display().to_string();
            let verb = if built { "built" } else { "no source, kept" };
            lines.push(format!("{verb}  {path}  {}", size(bytes)));
            components.push(json!({"path": path, "bytes": bytes, "built": built}));
        }
        Package::load(&folder)?;
        if components.is_empty() {
            lines.push(format!("nothing to build  {}", folder.display()));
        }
        skills.push(json!({"name": manifest.name, "version": manifest.version, "components": components}));
    }
    Ok(Report::done(json!({"skills": skills}), lines.join("\n")))
}

/// Builds each of the skill's components. Returns their paths, each with whether it had source to compile.
pub async fn components<'a>(folder: &Path, manifest: &'a Manifest) -> anyhow::Result<Vec<(&'a str, bool)>> {
    let mut components = Vec::new();
    for path in manifest.components() {
        let built = compile(folder, manifest, path).await;
        components.push((path, built.with_context(|| format!("cannot build {}", folder.display()))?));
    }
    Ok(components)
}

/// Builds one component, and returns whether it had source to compile.
async fn compile(folder: &Path, manifest: &Manifest, path: &str) -> anyhow::Result<bool> {
    let component = folder.join(path);
    let scratch = tempfile::tempdir()?;
    let is_only_component = manifest.components().len() == 1;
    let script = manifest.steps().into_iter().find_map(|step| match &step.action {
        Action::Component(config) if config.path == path => Some(folder.join(config.script.as_ref()?)),
        _ => None,
    });
    let is_crate = script.is_none() && folder.join("Cargo.toml").exists();
    let sources: Vec<PathBuf> = match script {
        Some(script) => vec![script],
        None => {
            let stems = [component.clone()].into_iter().chain(is_only_component.then(|| folder.join("main")));
            stems.flat_map(|stem| LANGUAGES.map(|extension| stem.with_extension(extension))).collect()
        }
    };
    let present: Vec<&PathBuf> = sources.iter().filter(|source| source.exists()).collect();
    if let [one, other, ..] = present[..] {
        ensure!(is_crate, "both {} and {} could be its source. Keep one", one.display(), other.display());
    }
    let built = match present.first() {
        _ if is_crate => {
            toolchains::cargo(folder, component.file_stem().filter(|_| !is_only_component)).await?
        }
        Some(source) if source.extension().is_some_and(|extension| extension == "rs") => {
            toolchains::rustc(source, scratch.path()).await?
        }
        Some(source) => scripts::componentize(source, folder, manifest, scratch.path()).await?,
        None if component.exists() => return Ok(false),
        None => {
            let source = match &sources[..] {
                [_, .., last] => format!("a {}.rs, .py, .js or .ts", last.with_extension("").display()),
                _ => sources[0].display().to_string(),
            };
            let fix = format!("Add one, or put a wasm32-wasip2 component at {}", component.display());
            bail!("it has neither a Cargo.toml nor {source}. {fix}")
        }
    };
    files::write(&component, fs::read(built)?)?;
    Ok(true)
}
