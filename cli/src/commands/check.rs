//! `check`.

use std::path::Path;

use itertools::Itertools;
use serde_json::json;
use skillet_author::check::{Findings, check_folders};
use skillet_sandbox::{LoadError, Sandbox};
use skillet_skill::{Diagnostic, Diagnostics, Digest, Package};

use crate::{args::Check, report::Report};

pub async fn check(flags: Check) -> anyhow::Result<Report> {
    let sandbox = Sandbox::new(flags.sandbox.options(&flags.cache, 1)?)?;
    let compile = async |package: &Package, folder: &Path| compile(&sandbox, package, folder).await;
    let Findings { skills, mut errors, mut advice } = check_folders(&flags.folders.folders, compile).await?;
    if flags.strict {
        errors.append(&mut advice);
    }
    let passed = skills.iter().map(|skill| {
        let line = format!("ok  {}@{}  {}", skill.name, skill.version, skill.folder.display());
        let others = skill.unchecked_calls.iter().join(", ");
        if others.is_empty() {
            line
        } else {
            format!("{line}  (calls {others}, which `publish` will look for)")
        }
    });
    let advised = advice.iter().map(|advice| format!("advice  {}\n        {}", advice.cause(), advice.fix));
    let text = advised.chain(passed.filter(|_| errors.is_empty())).join("\n");
    let report = Report::done(json!({"skills": skills, "faults": [], "advice": advice}), text);
    Ok(if errors.is_empty() { report } else { report.and_failure(Diagnostics(errors)) })
}

/// Compiles and links the package's components, and returns why the sandbox refuses any.
async fn compile(sandbox: &Sandbox, package: &Package, folder: &Path) -> anyhow::Result<Vec<Diagnostic>> {
    let mut errors = Vec::new();
    for path in package.manifest.components() {
        let component = &package.files()[path];
        if sandbox.load_cached(Digest::of(component)).await.is_some() {
            continue;
        }
        match sandbox.compile(component.clone()).await {
            Err(LoadError::Refused(problem)) => {
                let file = folder.join(path).display().to_string();
                let message = format!("{}: {}", problem.code, problem.message);
                errors.push(Diagnostic::in_file(&file, message, problem.fix));
            }
            compiled => drop(compiled?),
        }
    }
    Ok(errors)
}
