//! `check`.

use std::path::Path;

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
        let others: Vec<String> = skill.unchecked_calls.iter().map(ToString::to_string).collect();
        let aside = (!others.is_empty())
            .then(|| format!("  (calls {}, which `publish` will look for)", others.join(", ")));
        format!(
            "ok  {}@{}  {}{}",
            skill.name,
            skill.version,
            skill.folder.display(),
            aside.unwrap_or_default()
        )
    });
    let advised = advice.iter().map(|advice| format!("advice  {}\n        {}", advice.cause(), advice.fix));
    let lines: Vec<String> = advised.chain(passed.filter(|_| errors.is_empty())).collect();
    let report = Report::done(json!({"skills": skills, "faults": [], "advice": advice}), lines.join("\n"));
    Ok(if errors.is_empty() { report } else { report.and_failure(Diagnostics(errors).into()) })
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
                errors.push(Diagnostic::in_file(
                    &file,
                    format!("{}: {}", problem.code, problem.message),
                    problem.fix,
                ));
            }
            compiled => drop(compiled?),
        }
    }
    Ok(errors)
}
