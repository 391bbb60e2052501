//! Runs the compilers that make a component of a Rust file or crate.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use tokio::process::Command;

const TARGET: &str = "wasm32-wasip2";
const INSTALL: &str = "install Rust from https://rustup.rs, then run `rustup target add wasm32-wasip2`";

pub async fn rustc(source: &Path, scratch: &Path) -> anyhow::Result<PathBuf> {
    let folder = source.parent().context("the source has no folder")?;
    let built = scratch.join("skill.wasm");
    ensure_target(folder).await?;
    // The source's path ends up in the component, so a relative one keeps the build reproducible.
    let relative = Path::new(".").join(source.file_name().context("the source has no name")?);
    let flags = ["--edition=2024", "--crate-name=skill", "-O", "-Cstrip=debuginfo", "--target", TARGET, "-o"];
    output(Command::new("rustc").args(flags).args([&built, &relative]).current_dir(folder), INSTALL).await?;
    Ok(built)
}

/// `named` selects one binary of a crate that builds several components.
pub async fn cargo(folder: &Path, named: Option<&OsStr>) -> anyhow::Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        manifest_path: PathBuf,
        filenames: Vec<PathBuf>,
    }
    ensure_target(folder).await?;
    let arguments = ["build", "--release", "--target", TARGET, "--message-format=json-render-diagnostics"];
    let messages = output(Command::new("cargo").args(arguments).current_dir(folder), INSTALL).await?;
    let ours = folder.join("Cargo.toml").canonicalize()?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let files = artifacts
        .filter(|artifact| artifact.manifest_path.canonicalize().is_ok_and(|path| path == ours))
        .flat_map(|artifact| artifact.filenames)
        .filter(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .filter(|file| named.is_none() || file.file_stem() == named);
    match (files.collect::<Vec<_>>().as_slice(), named) {
        ([component], _) => Ok(component.clone()),
        (_, Some(name)) => {
            bail!("the crate has no binary named {}. Give it one for each component", name.display())
        }
        (other, None) => bail!(
            "the crate gives {} components, not one. Make it one binary, or a library with crate-type = [\"cdylib\"]",
            other.len()
        ),
    }
}

async fn ensure_target(folder: &Path) -> anyhow::Result<()> {
    let arguments = ["--print", "target-libdir", "--target", TARGET];
    let libraries = output(Command::new("rustc").args(arguments).current_dir(folder), INSTALL).await?;
    let is_installed = Path::new(libraries.trim()).is_dir();
    ensure!(is_installed, "Rust's {TARGET} target is missing. Run `rustup target add {TARGET}`");
    Ok(())
}

/// Runs a tool with its messages on this process's stderr, and returns its stdout.
pub async fn output(command: &mut Command, how_to_install: &str) -> anyhow::Result<String> {
    let tool = command.as_std().get_program().to_string_lossy().into_owned();
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
    let output =
        child.with_context(|| format!("cannot run {tool}; {how_to_install}"))?.wait_with_output().await?;
    ensure!(output.status.success(), "{tool} failed; its messages are above");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
