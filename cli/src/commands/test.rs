//! `test`: a skill's own cases and hostile ones, on its folder and perhaps on the live version.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, ensure};
use skillet_author::{
    Status, Suite, Tested,
    hostile::{self, Base, Hostile},
};
use skillet_client::Client;
use skillet_isolate::skills as isolated;
use skillet_proto::v1;
use skillet_skill::{
    Code, Package, Plan, Problem, SkillRef,
    cases::{self, Case, Tier},
};
use skillet_worker::{Capabilities, CaseRunner};

use crate::{
    args::Test,
    folders::{self, Located},
    local,
    report::Report,
    views::{self, suites::Tried},
};

pub async fn test(flags: Test) -> anyhow::Result<Report> {
    let read = |folder: &Path| Ok((Package::load(folder)?.manifest, cases::load(folder)?));
    let skills = folders::load_all(&folders::discover(&flags.folders.folders), read)?;
    let mut others: Vec<Located> =
        skills.iter().map(|(folder, (skill, _))| (folder.clone(), skill.clone())).collect();
    others.extend(flags.skills.as_deref().map(local::load).transpose()?.into_iter().flatten());
    let client = if flags.live { Some(flags.server.connect().await?) } else { None };
    let (tools, mut tried) = (Arc::new(flags.tools.open(&flags.cache, &flags.llm, 1)?), Vec::new());
    for (folder, (manifest, written)) in skills {
        let mut others = others.clone();
        if flags.skills.is_none() && manifest.references().next().is_some() {
            let beside = folders::nearby(&folder);
            others.extend(
                beside
                    .into_iter()
                    .filter(|(_, near)| others.iter().all(|(_, known)| known.name != near.name))
                    .collect::<Vec<_>>(),
            );
        }
        let (plan, packages) = local::link(Package::load(&folder)?, &others).await?;
        let skill = CaseRunner::load(tools.clone(), plan, &packages).await?;
        let wanted = |name: &str| flags.case.as_ref().is_none_or(|part| name.contains(part));
        // Hostile cases are derived from those that pass, so all must run if none of them is the one wanted.
        let narrowed =
            flags.no_hostile || (flags.case.is_some() && written.iter().any(|case| wanted(&case.name)));
        let written: Vec<Case> = written.into_iter().filter(|case| !narrowed || wanted(&case.name)).collect();
        let mut here = run_written(&skill, &written).await;
        let mut derived = if narrowed { Vec::new() } else { derive(skill.plan(), &written, &here.cases) };
        derived.retain(|hostile| wanted(&hostile.case.name));
        here.cases.extend(run_derived(&skill, &derived).await);
        here.cases.retain(|case| wanted(&case.name));
        let mut live = None;
        if let Some(client) = &client
            && let Some(skill) = load_live(client, manifest.name.as_str(), &tools).await?
        {
            // Their effects would be doubled.
            let scripted: Vec<Case> =
                written.into_iter().filter(|case| !case.real && wanted(&case.name)).collect();
            let suite = live.insert(run_written(&skill, &scripted).await);
            suite.cases.extend(run_derived(&skill, &derived).await);
        }
        tried.push(Tried { folder, here, live });
    }
    if let Some(part) = &flags.case {
        tried.retain(|skill| !skill.here.cases.is_empty());
        ensure!(!tried.is_empty(), "no case has `{part}` in its name. Leave --case out to run all");
    }
    let report = views::suites::report(&tried, flags.live, flags.case.is_some());
    let written = flags.junit.iter().try_for_each(|path| {
        let xml = skillet_author::junit(tried.iter().map(|skill| &skill.here))?;
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, xml));
        written.with_context(|| format!("cannot write {}", path.display()))
    });
    Ok(written.err().map(Report::from).into_iter().fold(report, Report::and_failure))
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

async fn run_derived(skill: &CaseRunner, derived: &[Hostile]) -> Vec<Tested> {
    let mut tested = Vec::new();
    for hostile in derived {
        tested.push(run(skill, &hostile.case, Some(hostile)).await);
    }
    tested
}

async fn run(skill: &CaseRunner, case: &Case, hostile: Option<&Hostile>) -> Tested {
    let missing: Vec<String> = skill.missing_grants().iter().map(ToString::to_string).collect();
    let (status, seen) = if case.real && !missing.is_empty() {
        (Status::Skipped(format!("it is marked `real`, and needs {}", missing.join(" "))), None)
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
    Tested { name: case.name.clone(), tier: case.tier, arguments: case.arguments.clone(), status, seen }
}

fn derive(plan: &Plan, written: &[Case], tested: &[Tested]) -> Vec<Hostile> {
    let passed =
        written.iter().zip(tested).filter(|(case, tested)| !case.real && tested.status == Status::Passed);
    let mut bases: Vec<Base> =
        passed.map(|(case, tested)| Base { case, seen: tested.seen.as_ref() }).collect();
    bases.retain(|base| base.seen.is_some_and(|seen| seen.state == skillet_skill::State::Succeeded));
    bases.sort_by_key(|base| base.case.tier != Tier::Happy);
    let stand_ins = if bases.is_empty() { hostile::stand_ins(&plan.root) } else { Vec::new() };
    bases.extend(stand_ins.iter().map(|case| Base { case, seen: None }));
    hostile::derive(plan, &bases)
}

/// With the live versions of the skills that it calls. Absent if the skill is not published.
async fn load_live(
    client: &Client,
    name: &str,
    tools: &Arc<Capabilities>,
) -> anyhow::Result<Option<CaseRunner>> {
    let root = match download(client, name).await {
        Err(problem) if problem.code == Code::SKILL_NOT_FOUND => return Ok(None),
        root => root?,
    };
    let (manifest, packages) = (root.manifest.clone(), parking_lot::Mutex::new(vec![root]));
    let find = |wanted: SkillRef| {
        let packages = &packages;
        async move {
            let package = download(client, &wanted.to_string()).await?;
            let manifest = package.manifest.clone();
            packages.lock().push(package);
            Ok::<_, Problem>(manifest)
        }
    };
    let plan = Plan::link(manifest, find).await?;
    CaseRunner::load(tools.clone(), plan, &packages.into_inner()).await.map(Some)
}

async fn download(client: &Client, skill: &str) -> Result<Package, Problem> {
    let files = client.send(v1::GetPackageRequest { skill: skill.into() }).await?;
    Package::from_stored(files).map_err(|faults| faults.to_problem())
}
