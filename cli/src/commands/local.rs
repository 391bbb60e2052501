//! `run`, and `route` and `invoke` with `--skills`: the same code as the fleet's, in this process.

use std::{path::Path, sync::Arc};

use skillet_engine::InvocationId;
use skillet_isolate::skills as isolated;
use skillet_proto::v1::Invocation;
use skillet_router::{
    ANONYMOUS,
    grpc::{invocation, routing},
    internal_skill, unknown_skill,
};
use skillet_routing::{Chooser, Query};
use skillet_skill::{
    Code, Confirm, Faults, Manifest, Package, Plan, Problem, Retry, SkillRef, arguments::Sent,
};
use skillet_worker::{Local, Tools};

use crate::{
    args::{Invoke, Route, Run, Scope, Where},
    folders::{self, Located},
    report::Report,
    views,
};

pub(super) const CANDIDATES: usize = 5;

struct Call<'a> {
    package: Package,
    /// Where the skills that it calls are looked for.
    others: &'a [Located],
    sent: Sent,
    request_id: &'a str,
    confirmed: bool,
}

pub async fn run(flags: Run) -> anyhow::Result<Report> {
    let request_id = uuid::Uuid::new_v4().to_string();
    let called = async {
        let folder = folders::skill_folder(&flags.folder);
        let package = Package::load(folder)?;
        let others = match &flags.skills {
            Some(root) => load(root)?,
            None if package.manifest.references().next().is_some() => folders::nearby(folder),
            None => Vec::new(),
        };
        let sent = Sent::parse(&flags.arguments.text()?)?;
        let call = Call { package, others: &others, sent, request_id: &request_id, confirmed: flags.yes };
        call.run(flags.tools.open(&flags.cache, &flags.llm, 1)?).await
    };
    Ok(report(&request_id, called.await))
}

pub async fn route(skills: &Path, flags: &Route) -> anyhow::Result<Report> {
    let query = query(&flags.query, &flags.scope, flags.limit as usize)?;
    let chooser =
        chooser(folders::catalogue(skills, folders::usable)?.into_iter().map(Arc::new), &flags.place).await?;
    let (routed, filled) = chooser.route_and_extract(&query, flags.extract).await?;
    Ok(views::routing::report(&routing::response(routed, filled, false)))
}

pub async fn invoke(root: &Path, flags: &Invoke) -> anyhow::Result<Report> {
    let request_id = uuid::Uuid::new_v4().to_string();
    let mut decided = None;
    let invoked = async {
        let skills = load(root)?;
        let mut sent = Sent::parse(&flags.arguments.text()?)?;
        let mut wanted = flags.name.clone().unwrap_or_default();
        if let Some(text) = &flags.query {
            let query = query(text, &flags.scope, CANDIDATES)?;
            let chooser = chooser(skills.iter().map(|(_, skill)| skill.clone()), &flags.place).await?;
            let routed = decided.insert(chooser.route(&query).await?);
            wanted = routed.chosen()?.name.to_string();
            sent = chooser.fill(&query, routed, sent).await.arguments;
        }
        let found = offered(&skills, &wanted);
        // A skill that was left out for its faults is refused with them, and not as unknown.
        if found.is_err()
            && let Some(folder) =
                folders::discover(&[root.into()]).iter().find(|folder| folder.ends_with(&wanted))
        {
            Package::load_manifest(folder)?;
        }
        let (folder, _) = found?;
        let call = Call {
            package: Package::load(folder)?,
            others: &skills,
            sent,
            request_id: &request_id,
            confirmed: flags.yes,
        };
        call.run(flags.tools.open(&flags.place.cache, &flags.place.routing.llm, 1)?).await
    };
    let mut invoked = invoked.await;
    if let Some((routed, problem)) =
        decided.zip(invoked.as_ref().err().and_then(|error| error.downcast_ref::<Problem>()))
    {
        invoked = Ok(routing::explained(invocation::rejected(request_id.clone(), problem.clone()), routed));
    }
    Ok(report(&request_id, invoked))
}

pub(super) fn load(root: &Path) -> anyhow::Result<Vec<Located>> {
    Ok(folders::usable(root)?.into_iter().map(|(folder, manifest)| (folder, manifest.into())).collect())
}

/// The skill that a caller means by `name` or `name@version`.
pub(super) fn offered<'a>(skills: &'a [Located], wanted: &str) -> Result<&'a Located, Problem> {
    let named = |skill: &Manifest| {
        wanted == skill.name.as_str() || wanted == format!("{}@{}", skill.name, skill.version)
    };
    match skills.iter().find(|(_, skill)| named(skill)) {
        None => Err(unknown_skill(wanted, skills.iter().map(|(_, skill)| skill.name.as_str()))),
        Some((_, skill)) if skill.internal => Err(internal_skill(&skill.name)),
        Some(found) => Ok(found),
    }
}

/// Checked before the model is loaded.
fn query(text: &str, scope: &Scope, limit: usize) -> Result<Query, Problem> {
    let context = scope.context.clone().unwrap_or_default();
    let query =
        Query { text: text.into(), domains: scope.domains.clone(), context, limit, ..Query::default() };
    query.check().map(|()| query)
}

async fn chooser(skills: impl Iterator<Item = Arc<Manifest>>, place: &Where) -> anyhow::Result<Chooser> {
    place.routing.chooser_over(skills.collect(), &place.cache).await
}

/// The skill's plan, with the package of each skill in it.
pub(super) async fn link(package: Package, others: &[Located]) -> Result<(Plan, Vec<Package>), Problem> {
    let (manifest, mut packages) = (package.manifest.clone(), vec![package]);
    let mut find = |wanted: SkillRef| {
        let (folder, _) = folders::find(others, &wanted).ok_or_else(|| {
            let message = format!("`{}` calls `{wanted}`, which was not found.", manifest.name);
            Problem::new(
                Code::SKILL_NOT_FOUND,
                message,
                "Correct the name, or give --skills a folder that holds it.",
                Retry::SameId,
            )
        })?;
        let package = Package::load(folder).map_err(|faults| faults.to_problem())?;
        let manifest = package.manifest.clone();
        packages.push(package);
        Ok::<_, Problem>(manifest)
    };
    let plan = Plan::link(manifest.clone(), |wanted| std::future::ready(find(wanted))).await?;
    plan.check()?;
    Ok((plan, packages))
}

impl Call<'_> {
    async fn run(self, tools: Tools) -> anyhow::Result<Invocation> {
        let (plan, packages) = link(self.package, self.others).await?;
        let manifest = plan.root.clone();
        let arguments = isolated::fit(manifest.name.as_str(), self.sent, &manifest, plan.effects()).await?;
        if plan.confirm() != Confirm::None && !self.confirmed {
            let message = format!(
                "`{}` needs confirmation, and with no server nothing can wait for it.",
                manifest.name
            );
            return Err(Problem::new(
                Code::REQUEST_INVALID,
                message,
                "To confirm, add --yes.",
                Retry::SameId,
            )
            .into());
        }
        let skill = Local::load(tools.into(), plan, &packages).await?;
        let ran = skill.run(&InvocationId::of(ANONYMOUS, self.request_id), &arguments.json).await?;
        let mut call = Invocation {
            request_id: self.request_id.into(),
            skill: manifest.name.to_string(),
            version: manifest.version.to_string(),
            repairs: invocation::repairs(arguments.repairs),
            attempts: ran.attempts,
            ..invocation::finished(ran.outcome, &ran.progress)
        };
        // Nothing is stored to read later, so the output is given whole.
        if let Some(whole) = ran.whole_output {
            (call.output_json, call.shortened) = (whole.as_str().into(), None);
        }
        Ok(call)
    }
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
