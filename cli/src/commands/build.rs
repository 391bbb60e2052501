//! Compiles a skill's Rust source into the component that its manifest names.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use skillet_skill::{Package, text::size};
use tokio::process::Command;

use crate::{args::Folders, folders, report::Report};

const TARGET: &str = "wasm32-wasip2";

pub async fn build(flags: Folders) -> anyhow::Result<Report> {
    let (mut skills, mut lines) = (Vec::new(), Vec::new());
    for (folder, manifest) in folders::load_all(&folders::discover(&flags.folders), Package::load_manifest)? {
        let component = folder.join(&manifest.component);
        let built = compile(&folder, &component)
            .await
            .with_context(|| format!("cannot build {}", folder.display()))?;
        let bytes = Package::load(&folder)?.component().len();
        lines.push(format!(
            "{}  {}  {}",
            if built { "built" } else { "no source, kept" },
            component.display(),
            size(bytes as u64)
        ));
        skills.push(json!({"name": manifest.name, "version": manifest.version, "component": component.display().to_string(), "bytes": bytes, "built": built}));
    }
    Ok(Report::done(json!({"skills": skills}), lines.join("\n")))
}

/// Says whether there was source to compile.
async fn compile(folder: &Path, component: &Path) -> anyhow::Result<bool> {
    let is_crate = folder.join("Cargo.toml").exists();
    let lone_file =
        [component.with_extension("rs"), folder.join("main.rs")].into_iter().find(|path| path.exists());
    if !is_crate && lone_file.is_none() {
        ensure!(
            component.exists(),
            "it has neither a Cargo.toml nor a main.rs. Add one, or put a {TARGET} component at {}",
            component.display()
        );
        return Ok(false);
    }
    ensure_target(folder).await?;
    let scratch = tempfile::tempdir()?;
    let built = match lone_file {
        Some(source) if !is_crate => rustc(&source, scratch.path()).await?,
        _ => cargo(folder).await?,
    };
    component.parent().map(fs::create_dir_all).transpose()?;
    fs::write(component, fs::read(built)?)
        .with_context(|| format!("cannot write {}", component.display()))?;
    Ok(true)
}

async fn ensure_target(folder: &Path) -> anyhow::Result<()> {
    let libraries = output(
        Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]).current_dir(folder),
    )
    .await?;
    ensure!(
        Path::new(libraries.trim()).is_dir(),
        "Rust's {TARGET} target is missing. Run `rustup target add {TARGET}`"
    );
    Ok(())
}

async fn rustc(source: &Path, scratch: &Path) -> anyhow::Result<PathBuf> {
    let built = scratch.join("skill.wasm");
    let mut command = Command::new("rustc");
    // From inside the folder, so that the same source gives the same bytes wherever it lies.
    command.current_dir(source.parent().context("the source has no folder")?);
    command
        .args(["--edition=2024", "--crate-name=skill", "-O", "-Cstrip=debuginfo", "--target", TARGET, "-o"])
        .arg(&built);
    output(command.arg(Path::new(".").join(source.file_name().context("the source has no name")?))).await?;
    Ok(built)
}

async fn cargo(folder: &Path) -> anyhow::Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        manifest_path: PathBuf,
        filenames: Vec<PathBuf>,
    }
    let arguments = ["build", "--release", "--target", TARGET, "--message-format=json-render-diagnostics"];
    let messages = output(Command::new("cargo").args(arguments).current_dir(folder)).await?;
    let ours = folder.join("Cargo.toml").canonicalize()?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let files = artifacts
        .filter(|artifact| artifact.manifest_path.canonicalize().is_ok_and(|path| path == ours))
        .flat_map(|artifact| artifact.filenames);
    match files
        .filter(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .collect::<Vec<_>>()
        .as_slice()
    {
        [component] => Ok(component.clone()),
        other => bail!(
            "the crate gives {} components, not one. Make it one binary, or a library with crate-type = [\"cdylib\"]",
            other.len()
        ),
    }
}

/// Runs a tool with its messages on our stderr, and returns its stdout.
async fn output(command: &mut Command) -> anyhow::Result<String> {
    let tool = command.as_std().get_program().to_string_lossy().into_owned();
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let output = child
        .with_context(|| format!("cannot run {tool}; install Rust with rustup"))?
        .wait_with_output()
        .await?;
    ensure!(output.status.success(), "{tool} failed; its messages are above");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
