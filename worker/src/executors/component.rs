//! Runs a WebAssembly component in the sandbox, either as a whole skill or as a `component` step.

use std::{panic::AssertUnwindSafe, path::PathBuf};

use futures::FutureExt;
use serde::Serialize;
use serde_json::Value;
use skillet_engine::OutputsByStep;
use skillet_sandbox::RunContext;
use skillet_skill::{Code, Failure, FileId, JsonText, Problem, Retry, RunLimits, call_files::mentions_files};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{executor::StepExecutor, guest_files, host::StepContext};

pub(super) struct Component<'a> {
    /// The component's path in its package.
    pub path: &'a str,
    /// A `component` step has params, and its guest gets [`StepArguments`]. The guest of a whole skill gets the skill's
    /// arguments.
    pub params: Option<&'a Value>,
}

#[derive(Serialize)]
struct StepArguments<'a> {
    input: &'a JsonText,
    params: &'a Value,
    steps: &'a OutputsByStep,
}

impl StepExecutor for Component<'_> {
    /// The guest's arguments, and the folder for its `/in`.
    type Filled = (JsonText, Option<PathBuf>);

    async fn fill(&self, step: &StepContext<'_>) -> Result<Self::Filled, Failure> {
        let input = step.work.arguments;
        let has_files = FileId::all_in(input.as_str()).next().is_some()
            && mentions_files(step.work.skill.input_schema.as_value());
        let mut with_files = Vec::from_iter(has_files.then(|| input.to_value()));
        let arguments = match self.params {
            None => input.clone(),
            Some(params) => {
                let params = step.fill(params).await?;
                let arguments =
                    JsonText::new(&StepArguments { input, params: &params, steps: step.work.outputs });
                with_files.push(params);
                arguments
            }
        };
        Ok((arguments, guest_files::inputs(step, &with_files).await?))
    }

    async fn execute(
        &self,
        (arguments, inputs): Self::Filled,
        step: &StepContext<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let StepContext { attempt, work, .. } = step;
        let program = step.package().programs[self.path].clone().map_err(Failure::permanent)?;
        let _permit = tokio::select! {
            biased;
            own = attempt.own_instance.acquire() => own,
            spare = attempt.capabilities.spare_instances.acquire() => spare,
        };
        let instance = attempt.capabilities.all_instances.clone().acquire_owned().await;

        // The run may move to another task, so it owns all that it needs.
        let capabilities = attempt.capabilities.clone();
        let package = step.package().clone();
        let limits = RunLimits { timeout: step.timeout()?, ..work.skill.limits };
        let idempotency_key = work.idempotency_key.clone();
        let step_path = work.path.to_owned();
        let number = work.attempt;
        let subject = attempt.globals.subject().map(String::from);
        let effects = work.effects;
        let mocks = attempt.fixtures.map(|fixtures| fixtures.mocks.clone());
        let outage = step.outage();
        let lease = step.lease();
        let write_log = step.write_log();
        let other_keys = attempt.write_log.clone().filter(|_| work.is_verified_by_key);
        let request_log = step.request_log();
        let run = Box::pin(async move {
            let _instance = instance;
            let context = RunContext {
                arguments: arguments.as_str(),
                idempotency_key: &idempotency_key,
                attempt: number,
                subject: subject.as_deref(),
                limits,
                needs: &package.manifest.needs,
                effects,
                mocks: mocks.as_ref(),
                outage,
                lease,
                write_log,
                other_keys,
                request_log,
                step: &step_path,
            };
            capabilities.sandbox.run(&program, context, inputs.as_deref()).await
        });
        let threads = attempt.guards.map(|guards| guards.threads.clone());
        let run = async move {
            match threads {
                Some(threads) => threads.demote_if_busy(run).await,
                None => Some(run.await),
            }
        };
        // Steps may run in parallel, so each has its own task. The skill that was called needs none.
        let run = match work.path {
            "" => AssertUnwindSafe(run).catch_unwind().await.ok(),
            _ => AbortOnDropHandle::new(tokio::spawn(run.in_current_span())).await.ok(),
        };
        let run = run.flatten().ok_or_else(host_panicked)?;
        metrics::counter!("skillet_fuel_used_total", "skill" => work.skill.name.to_string())
            .increment(run.fuel);
        attempt.meter.lock().add_run(work.path, &run);
        match (run.result, run.outputs) {
            (Ok(output), Some(folder)) => Box::pin(guest_files::store_outputs(step, folder, output))
                .await
                .map_err(|it| it.doubted(true)),
            (result, _) => result,
        }
    }
}

fn host_panicked() -> Failure {
    let message = "The worker failed while running the skill.";
    Failure::permanent(Problem::new(Code::SKILL_CRASHED, message, "Tell an operator.", Retry::Never))
        .doubted(true)
}
