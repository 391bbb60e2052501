//! Makes a component of a Python, JavaScript or TypeScript file that defines `run`, together with its packages.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, bail};
use serde_json::json;
use skillet_skill::{Grant, Manifest};
use tokio::process::Command;

use super::{python_packages, toolchains::output};
use crate::files;

macro_rules! adapter_files {
    ($($target:literal <= $source:literal),* $(,)?) => {
        &[$(($target, include_str!(concat!("../../../../skills-wasm/", $source)))),*]
    };
}

const WIT_FILES: &[(&str, &str)] = adapter_files![
    "wit/script.wit" <= "adapters/script.wit",
    "wit/deps/host/host.wit" <= "adapters/host.wit",
    "wit/deps/skill/skill.wit" <= "wit/skill.wit",
];
const PYTHON_FILES: &[(&str, &str)] = adapter_files![
    "skillet.py" <= "adapters/python/skillet.py",
    "skillet_http.py" <= "adapters/python/skillet_http.py",
    "skillet_load.py" <= "adapters/python/skillet_load.py",
    "skillet_main.py" <= "adapters/python/skillet_main.py",
    "skillet_modules.py" <= "adapters/python/skillet_modules.py",
];
const JS_FILES: &[(&str, &str)] = adapter_files![
    "bundle.mjs" <= "adapters/js/bundle.mjs",
    "environment.js" <= "adapters/js/environment.js",
    "fs-promises.js" <= "adapters/js/fs-promises.js",
    "fs.js" <= "adapters/js/fs.js",
    "main.js" <= "adapters/js/main.js",
];

pub async fn componentize(
    source: &Path,
    folder: &Path,
    manifest: &Manifest,
    scratch: &Path,
) -> anyhow::Result<PathBuf> {
    let (source, folder) = (source.canonicalize()?, folder.canonicalize()?);
    let is_python = source.extension().is_some_and(|extension| extension == "py");
    for (name, content) in WIT_FILES.iter().chain(if is_python { PYTHON_FILES } else { JS_FILES }) {
        files::write(&scratch.join(name), content)?;
    }
    let secrets = manifest.needs.iter().filter_map(|need| match need {
        Grant::Secret(name) => Some(name.as_str()),
        _ => None,
    });
    let variables = Vec::from_iter(secrets.chain(["SKILLET_SUBJECT"]));
    let script = source.file_name().unwrap_or_default().to_string_lossy();
    fs::write(scratch.join("build.json"), json!({"variables": variables, "script": script}).to_string())?;
    match is_python {
        true => python(&source, &folder, scratch).await?,
        false => javascript(&source, &folder, scratch).await?,
    }
    Ok(scratch.join("skill.wasm"))
}

async fn python(source: &Path, folder: &Path, scratch: &Path) -> anyhow::Result<()> {
    fs::copy(source, scratch.join("skillet_script.py"))?;
    let packages = tempfile::tempdir()?;
    let native = python_packages::install(folder, packages.path()).await?;
    let mut command = Command::new("componentize-py");
    command.args("-d wit -w script componentize skillet_main -o skill.wasm -p . -p".split(' '));
    command.arg(source.parent().context("the script has no folder")?).arg("-p").arg(packages.path());
    let failure = quietly(command.current_dir(scratch), "run `pip install componentize-py`").await?;
    let Some(messages) = failure else { return Ok(()) };
    eprint!("{}", messages.replace("/0/skillet_script.py", &source.to_string_lossy()));
    match native.iter().find(|package| package.failed_to_import(&messages)) {
        Some(package) => bail!(
            "the package {} needs native code, which a skill cannot run. Use a pure-Python package or the standard \
             library, write the skill in Rust, or run the code behind an `http` or `mcp` step",
            package.name
        ),
        None => bail!("componentize-py failed; its messages are above"),
    }
}

async fn javascript(source: &Path, folder: &Path, scratch: &Path) -> anyhow::Result<()> {
    if folder.join("package.json").exists() {
        // A package's own scripts would run unvetted code on this machine, and mostly build native code.
        let mut command = Command::new("npm");
        command.args("install --ignore-scripts --no-audit --no-fund --loglevel=error".split(' '));
        output(command.current_dir(folder), "install Node.js, with npm").await?;
    }
    fs::write(scratch.join("script.js"), format!("export {{ run }} from {};", json!(source)))?;
    let mut command = Command::new("jco");
    let flags = "componentize main.js --bundle --bundle-config bundle.mjs --wit wit --disable fetch-event \
                 --with-nodejs-vfs-via wasi-filesystem -o skill.wasm";
    command.args(flags.split_whitespace()).env("SKILL_FOLDER", folder);
    let failure =
        quietly(command.current_dir(scratch), "run `npm install --global @bytecodealliance/jco`").await?;
    let Some(messages) = failure else { return Ok(()) };
    eprint!("{messages}");
    bail!("jco failed; its messages are above")
}

/// Runs a tool, and returns its messages if it fails. Otherwise they are about the adapter, and not the author's code.
async fn quietly(command: &mut Command, how_to_install: &str) -> anyhow::Result<Option<String>> {
    let tool = command.as_std().get_program().to_string_lossy().into_owned();
    let ran = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let ran = ran.with_context(|| format!("cannot run {tool}; {how_to_install}"))?;
    Ok((!ran.status.success()).then(|| String::from_utf8_lossy(&ran.stderr).into_owned()))
}
