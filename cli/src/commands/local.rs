//! `run`, and `route` and `invoke` with `--skills`.

use std::{path::Path, sync::Arc, time::Duration};

use skillet_author::{Library, folders};
use skillet_proto::v1::{Invocation, State};
use skillet_router::{
    CallRequest, CallTarget, Caller, Calls, Decision, Invoked, Rejection, RequestId, Wait, candidate_limit,
    messages::{invocation, invoke::rejected, routing, wire},
};
use skillet_routing::Query;
use skillet_skill::{Code, Diagnostics, Package, Problem, Retry, UserTokens};

use super::transfers::FileStore;
use crate::{
    args::{Invoke, Route, Run, Scope},
    files,
    local::{self, CALLER, Folder},
    report::Report,
    views,
};

pub async fn run(flags: Run) -> Report {
    let request_id = RequestId::or_generated(String::new());
    let called = async {
        let path = folders::skill_folder(&flags.folder);
        let package = Package::load(path)?;
        let others = match &flags.skills {
            Some(root) => Library::under(root)?,
            None if package.manifest.references().next().is_some() => Library::nearby(path),
            None => Library::default(),
        };
        let tokens = flags.credentials.tokens()?;
        let capabilities = flags.capabilities.open(&flags.cache, &flags.llm, 1)?;
        let name = package.manifest.name.to_string();
        let folder = Arc::new(Folder::new(others, None));
        folder.add(&name, package).await?;
        let target = CallTarget::Skill { name, route_id: None };
        let caller = CALLER.clone().acting_for(flags.subject.subject)?;
        let calls = folder.serve(capabilities, &flags.settings.setting).await?;
        let store = FileStore::Local(&calls, &caller);
        let arguments = flags.arguments.text(store).await?;
        let call = call(&calls, caller.clone(), &request_id, target, arguments, tokens, flags.yes).await?;
        Ok(store.save_files(&call, &flags.files, views::invocation::report(&call)).await)
    };
    report(&request_id, called.await)
}

pub async fn invoke(root: &Path, flags: &Invoke) -> Report {
    let request_id = RequestId::or_generated(String::new());
    let source = &flags.source;
    let called = async {
        let library = Library::under(root)?;
        let tokens = flags.credentials.tokens()?;
        let (target, folder) = if let Some(text) = &flags.query {
            let query = query(text, &flags.scope, candidate_limit(0))?;
            let manifests = library.skills.iter().map(|(_, skill)| skill.clone()).collect();
            let selector = source.routing.selector_over(manifests, &source.cache).await?;
            (CallTarget::Query(query), Folder::new(library, Some(selector)))
        } else {
            let name = flags.name.clone().unwrap_or_default();
            let folder = Folder::new(library, None);
            load_named(&folder, root, &name).await?;
            (CallTarget::Skill { name, route_id: None }, folder)
        };
        let capabilities = flags.capabilities.open(&source.cache, &source.routing.llm, 1)?;
        let caller = CALLER.clone().acting_for(flags.subject.subject.clone())?;
        let calls = Arc::new(folder).serve(capabilities, &flags.settings.setting).await?;
        let store = FileStore::Local(&calls, &caller);
        let arguments = flags.arguments.text(store).await?;
        let call = call(&calls, caller.clone(), &request_id, target, arguments, tokens, flags.yes).await?;
        Ok(store.save_files(&call, &flags.result.files, views::invocation::report(&call)).await)
    };
    report(&request_id, called.await)
}

pub async fn route(skills: &Path, flags: &Route) -> anyhow::Result<Report> {
    let query = query(&flags.query, &flags.scope, flags.limit as usize)?;
    let manifests =
        files::with_examples(files::manifests(skills, folders::usable)?, flags.examples.as_deref())?;
    let manifests = manifests.into_iter().map(Arc::new).collect();
    let selector = flags.source.routing.selector_over(manifests, &flags.source.cache).await?;
    let (routed, filled) =
        if flags.extract { selector.extract(&query).await? } else { (selector.route(&query).await?, None) };
    let mut response = routing::response(routed, filled, false);
    if flags.explain || flags.expect.is_some() {
        response.advice = Some(routing::advice(selector.advise(&query, flags.expect.clone()).await?));
    }
    Ok(views::routing::report(&response))
}

/// Builds a query and checks it, so that a bad one is refused before the model is loaded.
fn query(text: &str, scope: &Scope, limit: usize) -> Result<Query, Problem> {
    let context = scope.context();
    let query =
        Query { text: text.into(), domains: scope.domains.clone(), context, limit, ..Query::default() };
    query.check().map(|()| query)
}

/// Loads a skill ahead of its call, so that its faults are reported one by one.
async fn load_named(folder: &Folder, root: &Path, name: &str) -> anyhow::Result<()> {
    let found = folder.find(name);
    // A skill that was left out for its faults is refused with those faults, and not as unknown.
    if found.is_err()
        && let Some(path) = folders::discover(&[root.into()]).iter().find(|path| path.ends_with(name))
    {
        Package::load_manifest(path)?;
    }
    let (path, _) = found?;
    folder.add(name, Package::load(path)?).await?;
    Ok(())
}

/// Makes the call, confirms it if it needs that and `is_confirmed`, and returns the result with its whole output.
async fn call(
    calls: &Arc<Calls>,
    caller: Arc<Caller>,
    request_id: &RequestId,
    target: CallTarget,
    arguments: String,
    tokens: UserTokens,
    is_confirmed: bool,
) -> anyhow::Result<Invocation> {
    let request = CallRequest {
        caller: caller.clone(),
        request_id: request_id.clone(),
        session_id: None,
        target,
        arguments,
        tokens,
        deadline: None,
        wait: Wait::at_most(Duration::MAX),
    };
    let mut call = match calls.invoke(request).await? {
        Invoked::Accepted { record, .. } => invocation::of(record),
        Invoked::Rejected(Rejection { problem, choice: None, .. }) => return Err(problem.into()),
        Invoked::Rejected(rejection) => return Ok(rejected(rejection)),
    };
    let id = local::call_id(&call.request_id);
    while let Some(asked) = &call.confirmation {
        if !is_confirmed {
            call = unconfirmed(call)?;
            break;
        }
        let decision = Decision { number: Some(asked.number), ..Decision::default() };
        call = invocation::of(calls.confirm(&caller, &id, decision, Wait::at_most(Duration::MAX)).await?);
    }
    // The call ends with this process, so its output is given whole, and nothing is shown that suggests a later look.
    if call.shortened.take().is_some() {
        call.output_json.clear();
        let mut next_offset = Some(0);
        while let Some(offset) = next_offset {
            let page = calls.read_output(&caller, &id, offset, u32::MAX).await?;
            call.output_json += &page.text;
            next_offset = page.next_offset;
        }
    }
    Ok(Invocation {
        invocation_id: String::new(),
        caller: String::new(),
        accepted_at: None,
        interventions: Vec::new(),
        ..call
    })
}

/// A call that has not started is refused. One that has paused at a step fails, and shows the steps that did run.
fn unconfirmed(mut call: Invocation) -> Result<Invocation, Problem> {
    let asked = call.confirmation.take().unwrap_or_default();
    let message = format!(
        "`{}` needs confirmation, and with no server nothing can wait for it. {}",
        asked.skill, asked.why
    );
    let problem = |fix, retry| Problem::new(Code::REQUEST_INVALID, message.trim_end(), fix, retry);
    if asked.step.is_empty() {
        return Err(problem("To confirm, add --yes.", Retry::SameId));
    }
    let problem = problem("To confirm, add --yes. That also runs the earlier steps again.", Retry::NewId);
    Ok(Invocation {
        state: State::Failed.into(),
        summary: String::new(),
        problem: Some(wire::problem(problem)),
        ..call
    })
}

fn report(request_id: &RequestId, call: anyhow::Result<Report>) -> Report {
    let refused = |problem| views::invocation::refused(&request_id.text, problem);
    match call.map_err(anyhow::Error::downcast::<Problem>) {
        Ok(report) => report,
        Err(Ok(problem)) => refused(problem),
        Err(Err(other)) => match other.downcast::<Diagnostics>() {
            Ok(faults) => refused(faults.to_problem()).and_failure(faults),
            Err(other) => other.into(),
        },
    }
}
