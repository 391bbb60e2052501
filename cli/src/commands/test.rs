//! `test`, which runs a skill's written and generated cases on its folder, and with `--live` on the live version too.

use std::{path::Path, sync::Arc};

use anyhow::ensure;
use skillet_author::{
    CaseResult, Library, Status, Suite, folders,
    hostile::{self, Hostile},
};
use skillet_client::Client;
use skillet_isolate::skills as isolated;
use skillet_proto::v1;
use skillet_skill::{
    Code, Package, Plan, Problem, SkillRef,
    cases::{self, Case},
};
use skillet_worker::{Capabilities, CaseRunner};

use crate::{
    args::Test,
    files,
    local::{self, Linked},
    report::Report,
    views::{self, suites::SkillResults},
};

pub async fn test(flags: Test) -> anyhow::Result<Report> {
    let read = |folder: &Path| Ok((Package::load(folder)?.manifest, cases::load(folder)?));
    let skills = folders::load_all(&folders::discover(&flags.folders.folders), read)?;
    let mut others =
        Library::of(skills.iter().map(|(folder, (skill, _))| (folder.clone(), skill.clone())).collect());
    others.extend(flags.skills.as_deref().map(Library::under).transpose()?.unwrap_or_default());
    let client = if flags.live { Some(flags.server.connect().await?) } else { None };
    let capabilities = Arc::new(flags.capabilities.open(&flags.cache, &flags.llm, 1)?);
    let tokens = flags.credentials.tokens()?;
    let mut results = Vec::new();
    for (folder, (manifest, written)) in skills {
        let mut others = others.clone();
        if flags.skills.is_none() && manifest.references().next().is_some() {
            others.fall_back_on(Library::nearby(&folder));
        }
        let Linked { plan, packages, called } = local::link(Package::load(&folder)?, &others).await?;
        let mut skill = CaseRunner::load(capabilities.clone(), plan, &packages).await?;
        skill.real_tokens = tokens.clone();
        skill.default_settings.extend(flags.settings.setting.iter().cloned());
        let wanted = |name: &str| flags.case.as_ref().is_none_or(|part| name.contains(part));
        // Hostile cases are generated from the written cases that pass. So if `--case` matches no written case, all of
        // them must still run.
        let narrowed =
            flags.no_hostile || (flags.case.is_some() && written.iter().any(|case| wanted(&case.name)));
        let written: Vec<Case> = written.into_iter().filter(|case| !narrowed || wanted(&case.name)).collect();
        let mut local_suite = run_written(&skill, &written).await;
        let mut generated =
            if narrowed { Vec::new() } else { hostile::generate(skill.plan(), &written, &local_suite.cases) };
        generated.retain(|hostile| wanted(&hostile.case.name));
        local_suite.cases.extend(run_generated(&skill, &generated).await);
        local_suite.cases.retain(|case| wanted(&case.name));
        let mut live = None;
        if let Some(client) = &client
            && let Some(mut skill) = load_live(client, manifest.name.as_str(), &capabilities).await?
        {
            skill.default_settings.extend(flags.settings.setting.iter().cloned());
            // Cases marked `real` are not run again, because their effects would happen twice.
            let scripted: Vec<Case> =
                written.into_iter().filter(|case| !case.real && wanted(&case.name)).collect();
            let suite = live.insert(run_written(&skill, &scripted).await);
            suite.cases.extend(run_generated(&skill, &generated).await);
        }
        results.push(SkillResults { folder, called, local: local_suite, live });
    }
    if let Some(part) = &flags.case {
        results.retain(|skill| !skill.local.cases.is_empty());
        ensure!(!results.is_empty(), "no case has `{part}` in its name. Leave --case out to run all");
    }
    let report = views::suites::report(&results, flags.live, flags.case.is_some());
    let suites = || results.iter().map(|skill| &skill.local);
    let written =
        flags.junit.iter().try_for_each(|path| files::write(path, skillet_author::junit(suites())?));
    Ok(written.err().into_iter().fold(report, Report::and_failure))
}

async fn run_written(skill: &CaseRunner, cases: &[Case]) -> Suite {
    let root = &skill.plan().root;
    let mut suite =
        Suite { name: root.name.to_string(), version: root.version.to_string(), cases: Vec::new() };
    for case in cases {
        suite.cases.push(run(skill, case, None).await);
    }
    suite
}

async fn run_generated(skill: &CaseRunner, generated: &[Hostile]) -> Vec<CaseResult> {
    let mut results = Vec::new();
    for hostile in generated {
        results.push(run(skill, &hostile.case, Some(hostile)).await);
    }
    results
}

async fn run(skill: &CaseRunner, case: &Case, hostile: Option<&Hostile>) -> CaseResult {
    let missing = skill.missing_flags().join(" ");
    let (status, seen) = if case.real && !missing.is_empty() {
        (Status::Skipped(format!("it is marked `real`, and needs {missing}")), None)
    } else {
        match skill.run_case(case).await {
            Ok(seen) => {
                let unexpected = isolated::differences(&case.name, &case.expect, &seen);
                let differences = match hostile {
                    Some(hostile) => hostile.differences(&seen, unexpected).await,
                    None => unexpected.await,
                };
                (Status::of(differences), Some(seen))
            }
            Err(error) => (Status::Failed(vec![format!("{error:#}")]), None),
        }
    };
    CaseResult { name: case.name.clone(), tier: case.tier, arguments: case.arguments.clone(), status, seen }
}

/// Loads a skill's live version, with the live versions of the skills that it calls. Returns `None` if it is not published.
async fn load_live(
    client: &Client,
    name: &str,
    capabilities: &Arc<Capabilities>,
) -> anyhow::Result<Option<CaseRunner>> {
    let root = match download(client, name).await {
        Err(problem) if problem.code == Code::SKILL_NOT_FOUND => return Ok(None),
        root => root?,
    };
    let manifest = root.manifest.clone();
    let packages = parking_lot::Mutex::new(vec![root]);
    let find = async |wanted: SkillRef| {
        let package = download(client, &wanted.to_string()).await?;
        let manifest = package.manifest.clone();
        packages.lock().push(package);
        Ok::<_, Problem>(manifest)
    };
    let plan = Plan::link(manifest, find).await?;
    CaseRunner::load(capabilities.clone(), plan, &packages.into_inner()).await.map(Some)
}

async fn download(client: &Client, skill: &str) -> Result<Package, Problem> {
    let files = client.send(v1::GetPackageRequest { skill: skill.into() }).await?;
    Package::from_stored(files).map_err(|faults| faults.to_problem())
}
