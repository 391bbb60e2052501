use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::json;
use skillet_sandbox::{LoadError, Sandbox};
use skillet_skill::{Digest, Fault, Faults, Package, Plan, SkillRef, cases};

use crate::{
    args::{Check, Folders},
    folders::{self, Located},
    report::Report,
};

#[derive(Serialize)]
pub struct Checked {
    name: String,
    version: String,
    digest: Digest,
    #[serde(serialize_with = "lossy")]
    pub folder: PathBuf,
    /// The skills that it calls and that are not among those checked.
    unchecked_calls: BTreeSet<SkillRef>,
}

#[derive(Default)]
pub struct Findings {
    /// Those with no fault. A skill comes after those that it calls.
    pub skills: Vec<Checked>,
    pub faults: Vec<Fault>,
    advice: Vec<Fault>,
}

enum Unlinked {
    Fault(Fault),
    Elsewhere,
}

impl From<Fault> for Unlinked {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub async fn check(flags: Check) -> anyhow::Result<Report> {
    let sandbox = Sandbox::new(flags.sandbox.options(&flags.cache, 1)?)?;
    let Findings { skills, mut faults, mut advice } = examine(&flags.folders, Some(&sandbox)).await?;
    if flags.strict {
        faults.append(&mut advice);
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
    let lines: Vec<String> = advised.chain(passed.filter(|_| faults.is_empty())).collect();
    let report = Report::done(json!({"skills": skills, "faults": [], "advice": advice}), lines.join("\n"));
    Ok(if faults.is_empty() { report } else { report.and_failure(Faults(faults).into()) })
}

/// Reads each package and its cases, and follows its calls. With a sandbox, also compiles and links its components.
pub async fn examine(roots: &Folders, sandbox: Option<&Sandbox>) -> anyhow::Result<Findings> {
    let (mut found, mut loaded, mut digests) = (Findings::default(), Vec::new(), HashMap::new());
    let mut templates = HashMap::new();
    for folder in folders::discover(&roots.folders) {
        let before = found.faults.len();
        match Package::load(&folder) {
            Ok(package) => {
                if let Some(sandbox) = sandbox {
                    found.faults.extend(compile(sandbox, &package, &folder).await?);
                }
                digests.insert(folder.clone(), package.reference().digest());
                templates.insert(folder.clone(), package.templates());
                loaded.push((folder.clone(), package.manifest));
            }
            Err(more) => found.faults.extend(more.0),
        }
        found.faults.extend(cases::load(&folder).err().into_iter().flat_map(|faults| faults.0));
        if found.faults.len() > before {
            digests.remove(&folder);
        }
        if let Ok(manifest) = Package::load_manifest(&folder) {
            found.advice.extend(Package::locate_in(&folder, manifest.advice()));
        }
    }
    let loaded = folders::callees_first(loaded);
    for skill @ (folder, manifest) in &loaded {
        if let Err(Unlinked::Fault(fault)) = link(skill, &loaded, &templates[folder]).await {
            found.faults.extend(Package::locate_in(folder, vec![fault]));
            continue;
        }
        let elsewhere = manifest.references().filter(|wanted| folders::find(&loaded, wanted).is_none());
        let (name, version) = (manifest.name.to_string(), manifest.version.to_string());
        found.skills.extend(digests.get(folder).map(|&digest| Checked {
            name,
            version,
            digest,
            folder: folder.clone(),
            unchecked_calls: elsewhere.cloned().collect(),
        }));
    }
    Ok(found)
}

async fn compile(sandbox: &Sandbox, package: &Package, folder: &Path) -> anyhow::Result<Vec<Fault>> {
    let mut faults = Vec::new();
    for path in package.manifest.components() {
        let component = &package.files()[path];
        if sandbox.load_cached(Digest::of(component)).await.is_some() {
            continue;
        }
        match sandbox.compile(component.clone()).await {
            Err(LoadError::Refused(problem)) => {
                let file = folder.join(path).display().to_string();
                faults.push(Fault::in_file(
                    &file,
                    format!("{}: {}", problem.code, problem.message),
                    problem.fix,
                ));
            }
            compiled => drop(compiled?),
        }
    }
    Ok(faults)
}

async fn link(
    (_, manifest): &Located,
    all: &[Located],
    templates: &BTreeMap<String, String>,
) -> Result<(), Unlinked> {
    let find = |wanted| {
        let found = folders::find(all, &wanted).map(|(_, skill)| skill.clone());
        std::future::ready(found.ok_or(Unlinked::Elsewhere))
    };
    let plan = Plan::link(manifest.clone(), find).await?;
    plan.check()?;
    let unreadable = manifest.check_against(&plan.called_outputs(), templates);
    plan.infeasible_steps().into_iter().chain(unreadable).next().map_or(Ok(()), |fault| Err(fault.into()))
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
