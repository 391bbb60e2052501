//! `build`, which compiles a skill's source into the components that its manifest names.

mod rust;
mod script;
mod tool;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use serde_json::json;
use skillet_author::folders;
use skillet_skill::{Manifest, Package, manifest::Action, text::size};

use crate::{args::Folders, report::Report};

const LANGUAGES: [&str; 3] = ["rs", "py", "js"];

pub async fn build(flags: Folders) -> anyhow::Result<Report> {
    let mut skills = Vec::new();
    let mut lines = Vec::new();
    for (folder, manifest) in folders::load_all(&folders::discover(&flags.folders), Package::load_manifest)? {
        let mut components = Vec::new();
        for (path, built) in self::components(&folder, &manifest).await? {
            let bytes = fs::metadata(folder.join(path))?.len();
            let path = folder.join(path).display().to_string();
            lines.push(format!(
                "{}  {path}  {}",
                if built { "built" } else { "no source, kept" },
                size(bytes)
            ));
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
        let built = compile(folder, manifest, path)
            .await
            .with_context(|| format!("cannot build {}", folder.display()))?;
        components.push((path, built));
    }
    Ok(components)
}

/// Builds one component, and returns whether it had source to compile.
async fn compile(folder: &Path, manifest: &Manifest, path: &str) -> anyhow::Result<bool> {
    let component = folder.join(path);
    let scratch = tempfile::tempdir()?;
    let is_only_component = manifest.components().len() == 1;
    let script = manifest.steps().into_iter().find_map(|step| match &step.action {
        Action::Component(config) if config.path == path => {
            config.script.as_ref().map(|script| folder.join(script))
        }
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
        _ if is_crate => rust::cargo(folder, component.file_stem().filter(|_| !is_only_component)).await?,
        Some(source) if source.extension().is_some_and(|extension| extension == "rs") => {
            rust::rustc(source, scratch.path()).await?
        }
        Some(source) => script::componentize(source, scratch.path()).await?,
        None if component.exists() => return Ok(false),
        None => {
            let source = match &sources[..] {
                [script] => script.display().to_string(),
                _ => format!(
                    "a {}.rs, .py or .js",
                    sources.last().unwrap_or(&component).with_extension("").display()
                ),
            };
            bail!(
                "it has neither a Cargo.toml nor {source}. Add one, or put a wasm32-wasip2 component at {}",
                component.display()
            )
        }
    };
    component.parent().map(fs::create_dir_all).transpose()?;
    fs::write(&component, fs::read(built)?)
        .with_context(|| format!("cannot write {}", component.display()))?;
    Ok(true)
}
