//! `run`, and `route` and `invoke` with `--skills`: the same code as the fleet's, in this process.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use skillet_engine::{Ending, InvocationId, Outcome};
use skillet_proto::v1::Invocation;
use skillet_recall::{Chooser, Query};
use skillet_router::{
    ANONYMOUS,
    grpc::{routing, wire},
    unknown_skill,
};
use skillet_sandbox::{LoadError, Sandbox};
use skillet_skill::{Faults, Manifest, Package, Problem, arguments::Sent};
use skillet_worker::{Attempt, Attempted};

use super::check::program;
use crate::{
    args::{Invoke, Route, Run, Scope, Where},
    folders,
    report::Report,
    settings::{Cache, SandboxSettings},
    views,
};

const CANDIDATES: usize = 5;

pub async fn run(flags: Run) -> anyhow::Result<Report> {
    let request_id = uuid::Uuid::new_v4().to_string();
    let called = async {
        let package = Package::load(folders::skill_folder(&flags.folder))?;
        call(package, Sent::parse(&flags.arguments.text()?)?, &request_id, &flags.cache, &flags.sandbox).await
    };
    Ok(report(&request_id, called.await))
}

pub async fn route(skills: &Path, flags: &Route) -> anyhow::Result<Report> {
    let query = query(&flags.query, &flags.scope, flags.limit as usize)?;
    let chooser = chooser(folders::catalogue(skills)?.into_iter().map(Arc::new), &flags.place).await?;
    let (routed, filled) = chooser.route_and_extract(&query, flags.extract).await?;
    Ok(views::routing::report(&routing::response(routed, filled, false)))
}

pub async fn invoke(skills: &Path, flags: &Invoke) -> anyhow::Result<Report> {
    let request_id = flags.request_id.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let mut decided = None;
    let invoked = async {
        let skills = load(skills)?;
        let mut sent = Sent::parse(&flags.arguments.text()?)?;
        let mut wanted = flags.name.clone().unwrap_or_default();
        if let Some(text) = &flags.query {
            let query = query(text, &flags.scope, CANDIDATES)?;
            let chooser = chooser(skills.iter().map(|(_, skill)| skill.clone()), &flags.place).await?;
            let routed = decided.insert(chooser.route(&query).await?);
            wanted = routed.chosen()?.name.to_string();
            sent = chooser.fill(&query, routed, sent).await.arguments;
        }
        let named = |skill: &Manifest| {
            wanted == skill.name.as_str() || wanted == format!("{}@{}", skill.name, skill.version)
        };
        let found = skills.iter().find(|(_, skill)| named(skill));
        let (folder, _) = found
            .ok_or_else(|| unknown_skill(&wanted, skills.iter().map(|(_, skill)| skill.name.as_str())))?;
        call(Package::load(folder)?, sent, &request_id, &flags.place.cache, &flags.sandbox).await
    };
    let mut invoked = invoked.await;
    if let Some((routed, problem)) =
        decided.zip(invoked.as_ref().err().and_then(|error| error.downcast_ref::<Problem>()))
    {
        invoked = Ok(routing::explained(wire::rejected(request_id.clone(), problem.clone()), routed));
    }
    Ok(report(&request_id, invoked))
}

fn load(root: &Path) -> anyhow::Result<Vec<(PathBuf, Arc<Manifest>)>> {
    Ok(folders::manifests(root)?.into_iter().map(|(folder, manifest)| (folder, manifest.into())).collect())
}

/// Checked before the model is loaded.
fn query(text: &str, scope: &Scope, limit: usize) -> Result<Query, Problem> {
    let context = scope.context.clone().unwrap_or_default();
    let query = Query { text: text.into(), domains: scope.domains.clone(), context, limit, answer_by: None };
    query.check().map(|()| query)
}

async fn chooser(skills: impl Iterator<Item = Arc<Manifest>>, place: &Where) -> anyhow::Result<Chooser> {
    place.routing.chooser_over(skills.collect(), &place.cache).await
}

async fn call(
    package: Package,
    sent: Sent,
    request_id: &str,
    cache: &Cache,
    settings: &SandboxSettings,
) -> anyhow::Result<Invocation> {
    let arguments = sent.fit(&package.manifest)?;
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
