//! `run`, and `route` and `invoke` with `--skills`: the same code as the fleet's, in this process.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use skillet_engine::{Ending, InvocationId, Outcome};
use skillet_proto::v1::Invocation;
use skillet_recall::{Routing, check_query};
use skillet_router::{ANONYMOUS, grpc::wire, unknown_skill};
use skillet_sandbox::{LoadError, Sandbox};
use skillet_skill::{Faults, Manifest, Package, Problem, arguments::Sent};
use skillet_worker::{Attempt, Attempted};

use super::check::program;
use crate::{
    args::{Arguments, Invoke, Route, Run, Where},
    folders,
    progress::Bars,
    report::Report,
    settings::{Cache, SandboxSettings},
    views,
};

pub async fn run(flags: Run) -> anyhow::Result<Report> {
    let request_id = uuid::Uuid::new_v4().to_string();
    let folder = folders::skill_folder(&flags.folder);
    Ok(report(&request_id, call(folder, &flags.arguments, &request_id, &flags.cache, &flags.sandbox).await))
}

pub async fn route(skills: &Path, flags: &Route) -> anyhow::Result<Report> {
    let routing = rank(&load(skills)?, &flags.query, flags.limit as usize, &flags.place).await?;
    Ok(views::routing::report(&wire::routing(routing, false)))
}

pub async fn invoke(skills: &Path, flags: &Invoke) -> anyhow::Result<Report> {
    let request_id = flags.request_id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let invoked = async {
        let skills = load(skills)?;
        let wanted = match &flags.query {
            Some(query) => rank(&skills, query, 3, &flags.place).await?.chosen()?.name.to_string(),
            None => flags.name.clone().unwrap_or_default(),
        };
        let named = |skill: &Manifest| {
            wanted == skill.name.as_str() || wanted == format!("{}@{}", skill.name, skill.version)
        };
        let found = skills.iter().find(|(_, skill)| named(skill));
        let (folder, _) = found
            .ok_or_else(|| unknown_skill(&wanted, skills.iter().map(|(_, skill)| skill.name.as_str())))?;
        call(folder, &flags.arguments, &request_id, &flags.place.cache, &flags.sandbox).await
    };
    Ok(report(&request_id, invoked.await))
}

fn load(root: &Path) -> anyhow::Result<Vec<(PathBuf, Arc<Manifest>)>> {
    Ok(folders::manifests(root)?.into_iter().map(|(folder, manifest)| (folder, manifest.into())).collect())
}

async fn rank(
    skills: &[(PathBuf, Arc<Manifest>)],
    query: &str,
    limit: usize,
    place: &Where,
) -> anyhow::Result<Routing> {
    check_query(query)?;
    let bars = Bars::default();
    let recall = place.model.recall(&place.cache, &place.cache.dir()?.join("local-index"), &bars).await?;
    for (_, skill) in skills {
        recall.offer(skill.clone());
    }
    recall.embed_offered(&bars)?;
    recall.drop_stale_vectors()?;
    Ok(recall.route(query, limit))
}

async fn call(
    folder: &Path,
    arguments: &Arguments,
    request_id: &str,
    cache: &Cache,
    settings: &SandboxSettings,
) -> anyhow::Result<Invocation> {
    let package = Package::load(folder)?;
    let arguments = Sent::parse(&arguments.text()?)?.fit(&package.manifest)?;
    let sandbox = Sandbox::new(settings.options(cache, 1)?)?;
    let loaded = program(&sandbox, &package).await;
    let manifest = Arc::new(package.manifest);
    let Attempted { outcome, whole_output } = match loaded {
        Ok(program) => {
            let idempotency_key = InvocationId::of(ANONYMOUS, request_id).to_string();
            let attempt = Attempt {
                manifest: manifest.clone(),
                program,
                arguments: arguments.json,
                idempotency_key,
                number: 1,
                queue_wait: Duration::ZERO,
            };
            attempt.run(&sandbox).await
        }
        Err(LoadError::Refused(problem)) => Attempted {
            outcome: Outcome::without_a_run(Ending::Failed(problem), jiff::Timestamp::now()),
            whole_output: None,
        },
        Err(error) => return Err(error.into()),
    };
    let mut call = Invocation {
        request_id: request_id.into(),
        skill: manifest.name.to_string(),
        version: manifest.version.to_string(),
        repairs: wire::repairs(arguments.repairs),
        attempts: 1,
        ..wire::finished(outcome)
    };
    // Nothing is stored to read later, so the output is given whole.
    if let Some(whole) = whole_output {
        (call.output_json, call.shortened) = (String::from_utf8(whole.into())?, None);
    }
    Ok(call)
}

fn report(request_id: &str, call: anyhow::Result<Invocation>) -> Report {
    match call.map_err(anyhow::Error::downcast::<Problem>) {
        Ok(call) => views::invocation::report(&call),
        Err(Ok(problem)) => views::invocation::refused(request_id, problem),
        Err(Err(other)) => match other.downcast::<Faults>() {
            Ok(faults) => {
                views::invocation::refused(request_id, faults.to_problem()).and_failure(faults.into())
            }
            Err(other) => other.into(),
        },
    }
}
