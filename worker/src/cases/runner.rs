//! Runs one test case in the real sandbox, and reports what the case did.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use jiff::Timestamp;
use serde_json::Value;
use skillet_engine::{AttemptOutcome, Ending, Host, InvocationId, Progress};
use skillet_isolate::skills as isolated;
use skillet_skill::{
    Confirmations, Demand, Grant, JsonText, Package, Plan, Settings, State, StoredFile, UserToken,
    UserTokens,
    cases::{Case, Observed},
    template::Scope,
};
use skillet_store::{Owner, Store};
use tokio::time::Instant;

use super::{confirmation, files, fixtures::Fixtures};
use crate::{
    executors::{
        AttemptContext, CallFiles, Capabilities, LoadedPackage, LoadedPlan, MemoryJournal, MeteredAttempt,
    },
    store::time_between,
};

/// The token for a credential that the case does not give.
const DEFAULT_TOKEN: &str = "token-for-a-test";
/// The subject of a case that gives none, if its skill needs one.
const DEFAULT_SUBJECT: &str = "subject-for-a-test";

/// A skill that is loaded in this process, so that its cases can run.
pub struct CaseRunner {
    pub(super) capabilities: Arc<Capabilities>,
    pub(super) skills: LoadedPlan,
    /// The end user's tokens for the cases that are marked `real`.
    pub real_tokens: UserTokens,
    /// The values of the settings that a case does not give.
    pub default_settings: Settings,
}

struct CaseRun {
    ending: Ending,
    /// Present when the ending holds only a shortened form of the output.
    whole_output: Option<JsonText>,
    progress: Progress,
    logs: String,
    files: Vec<StoredFile>,
    /// Set if the run stopped where the call would have waited for a person.
    waiting: Option<State>,
    /// The confirmations that were asked for, taken together.
    asked: Demand,
}

impl CaseRun {
    fn unconfirmed(asked: Demand, progress: Progress, logs: String) -> Self {
        let waiting = Some(State::NeedsConfirmation);
        Self {
            ending: Ending::Cancelled,
            whole_output: None,
            progress,
            logs,
            files: Vec::new(),
            waiting,
            asked,
        }
    }
}

impl CaseRunner {
    /// `packages` must hold every skill of the plan.
    pub async fn load(
        capabilities: Arc<Capabilities>,
        plan: Plan,
        packages: &[Package],
    ) -> anyhow::Result<Self> {
        let mut skills = LoadedPlan { plan, packages: Vec::new() };
        for package in packages {
            let read = |path: String| std::future::ready(Ok(package.files()[&path].clone()));
            let manifest = package.manifest.clone();
            let loaded =
                LoadedPackage::load(&capabilities.sandbox, manifest, &package.reference(), read).await?;
            skills.packages.push(loaded.into());
        }
        Ok(Self { capabilities, skills, real_tokens: UserTokens::new(), default_settings: Settings::new() })
    }

    pub fn plan(&self) -> &Plan {
        &self.skills.plan
    }

    /// The flags that a case marked `real` needs, and that this process lacks.
    pub fn missing_flags(&self) -> Vec<String> {
        let needs = self.plan().needs();
        let grants = needs.difference(&self.capabilities.granted).map(Grant::to_string);
        let credentials =
            self.plan().root.credentials.iter().filter(|name| !self.real_tokens.contains_key(*name));
        grants.chain(credentials.map(|name| format!("--credential {name}=@FILE"))).collect()
    }

    /// An error means that the case's fixtures could not be set up.
    pub async fn run_case(&self, case: &Case) -> anyhow::Result<Observed> {
        let plan = self.plan();
        // A real case needs a new idempotency key, or its server would take each run for a repeat of the first.
        let request_id = if case.real { uuid::Uuid::new_v4().to_string() } else { case.name.clone() };
        let id = InvocationId::of("test", &request_id);
        let subject = case.given().subject.or_else(|| plan.needs_subject().then(|| DEFAULT_SUBJECT.into()));
        let store = Store::in_memory().files;
        let validate = async {
            let raw =
                files::upload(&store, Owner { caller: "", subject: subject.as_deref() }, &id, case).await?;
            isolated::validate_arguments(plan.root.name.as_str(), raw, &plan.root, plan.effects()).await
        };
        let arguments = match validate.await {
            Ok(arguments) => arguments.json,
            Err(problem) => return Ok(Observed::without_a_run(State::Rejected, Some(problem))),
        };
        let settings = match confirmation::settings(plan, case, &self.default_settings) {
            Ok(settings) => settings,
            Err(problem) => return Ok(Observed::without_a_run(State::Rejected, Some(problem))),
        };
        let fixtures = if case.real { None } else { Some(Fixtures::build(plan, case.given()).await?) };
        let tokens = if case.real { self.real_tokens.clone() } else { given_tokens(plan, case)? };
        let started = Instant::now();
        let started_at = Timestamp::now();
        let context = AttemptContext {
            globals: Scope::of_call(subject.as_deref()).with_settings(&settings),
            conditions: Confirmations::of(plan).conditions,
            fixtures: fixtures.as_ref(),
            tokens: Some(&tokens),
            files: CallFiles::new(Some(&store)),
            ..AttemptContext::new(&self.capabilities, &self.skills, &id)
        };
        let run = run_to_end(context, &arguments, confirmation::stops_when_asked(case)).await?;

        let mock_log = fixtures.as_ref().map(|fixtures| fixtures.mocks.log()).unwrap_or_default();
        let time = started.elapsed() + mock_log.skipped;
        let ending = &run.ending;
        let first_fallback =
            run.progress.fallbacks.first().map(|taken| taken.at.duration_since(started_at).unsigned_abs());
        let first_fault = mock_log.first_fault.or(first_fallback).filter(|_| ending.state().has_a_result());
        let output = run.whole_output.as_ref().or(ending.output().map(|output| &output.json));
        let mut files = fixtures.map(|fixtures| fixtures.read_files()).unwrap_or_default();
        files.extend(files::read(&store, &run.files).await?);
        Ok(Observed {
            state: run.waiting.unwrap_or(ending.state()),
            asked: run.asked,
            input: arguments.to_value().into(),
            output: output.map(|json| json.to_value()).unwrap_or_default().into(),
            summary: match ending {
                Ending::Succeeded { summary, .. } | Ending::Degraded { summary, .. } => summary.clone(),
                _ => String::new(),
            },
            problem: ending.cause().cloned(),
            logs: run.logs,
            requests: Value::from(mock_log.requests).into(),
            files: Value::from(files).into(),
            unscripted: mock_log.unscripted,
            time,
            recovery: first_fault.map(|fault| time.saturating_sub(fault)),
        })
    }
}

fn given_tokens(plan: &Plan, case: &Case) -> anyhow::Result<UserTokens> {
    let listed = &plan.root.credentials;
    let mut tokens = case.given().credentials;
    if let Some(name) = tokens.keys().find(|name| !listed.contains(*name)) {
        bail!("`given.credentials` has `{name}`, which is not under the skill's `dependencies`");
    }
    let default = UserToken::parse(DEFAULT_TOKEN).map_err(|why| anyhow!("the default token {why}"))?;
    for name in listed {
        tokens.entry(name.clone()).or_insert_with(|| default.clone());
    }
    Ok(tokens)
}

/// Runs attempts until the call ends. With fixtures, the pauses before retries and verifications are skipped and only counted.
async fn run_to_end(
    mut context: AttemptContext<'_>,
    arguments: &JsonText,
    stops_when_asked: bool,
) -> anyhow::Result<CaseRun> {
    let journal = Arc::new(MemoryJournal { blobs: Some(Default::default()), ..Default::default() });
    context.write_log = Some(journal.clone());
    let mut so_far = Progress::default();
    let asked = confirmation::demand_at_start(&context.skills.plan, &context.globals, arguments).await;
    let mut asked = asked.map_err(|failure| failure.problem)?;
    if stops_when_asked && !asked.is_none() {
        return Ok(CaseRun::unconfirmed(asked, so_far, String::new()));
    }
    loop {
        let attempt = context.run(arguments, &*journal, so_far).await;
        let MeteredAttempt { outcome, progress, meter } = attempt.ok().context("the run was interrupted")?;
        let half_done = match &outcome {
            AttemptOutcome::Ended { ending, .. } => {
                ending.problem().and_then(|it| progress.left_half_done(&it))
            }
            _ => None,
        };
        let outcome = half_done.map_or(outcome, AttemptOutcome::NeedsHuman);
        let waiting = matches!(outcome, AttemptOutcome::NeedsHuman(_)).then_some(State::AwaitingHuman);
        let (ending, whole_output) = match outcome {
            AttemptOutcome::Ended { ending, whole_output } => (*ending, whole_output),
            AttemptOutcome::NeedsHuman(cause) => {
                let message = format!("{} With a server, this would open a ticket.", cause.message);
                (Ending::Failed(cause.saying(message)), None)
            }
            AttemptOutcome::NeedsConfirmation(request) => {
                let (demand, step) = *request;
                asked = if demand.by > asked.by { demand } else { asked };
                if stops_when_asked {
                    return Ok(CaseRun::unconfirmed(asked, progress, meter.logs));
                }
                context.number += 1;
                so_far = progress;
                so_far.confirm(&step);
                continue;
            }
            AttemptOutcome::RetryAt(due) => {
                let pause = time_between(context.now(), due);
                match context.fixtures {
                    Some(fixtures) => fixtures.mocks.skip(pause),
                    None => tokio::time::sleep(pause).await,
                }
                context.number += 1;
                so_far = progress;
                continue;
            }
        };
        return Ok(CaseRun {
            ending,
            whole_output,
            progress,
            logs: meter.logs,
            files: meter.files,
            waiting,
            asked,
        });
    }
}
