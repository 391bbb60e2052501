//! Hands single pieces of work to the host, and sees that irreversible ones start at most once.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use skillet_skill::{
    Code, Effects, Failure, JsonText, Manifest,
    manifest::{Action, ComponentStep, LlmStep, QueryStep, Step, TemplateStep},
    output,
};

use super::{
    Done, Place, Run, Stop, Task, Work,
    steps::{Frame, Outputs},
};
use crate::{doubt::ended_with, progress::Marker};

#[derive(Serialize)]
struct StepArguments<'a> {
    input: &'a Value,
    params: Value,
    steps: &'a Outputs,
}

impl Run<'_> {
    pub(super) async fn component(
        &self,
        skill: &Manifest,
        path: &str,
        effects: Effects,
        arguments: &JsonText,
        at: &Place,
    ) -> Result<Vec<u8>, Stop> {
        self.perform(skill, "", effects, Task::Component { path, arguments: arguments.clone() }, at).await
    }

    /// Runs a step that is no group.
    pub(super) async fn act(
        &self,
        frame: &Frame<'_>,
        step: &Step,
        outputs: &Outputs,
        at: &Place,
    ) -> Done<Value> {
        let scope = self.scope(frame, outputs, at);
        let fill = |config| self.attempt.host.fill(&scope, config);
        let text = |key: &str, filled| match filled {
            Value::String(text) => Ok(text),
            _ => Err(Failure::of_template(format!("`{key}` must give a text"))),
        };
        let task = match &step.action {
            Action::Skill { skill, arguments } => {
                let (output, degraded) =
                    self.call(self.attempt.plan.skill(skill), fill(arguments).await?, at.clone()).await?;
                return Ok((output.whole.to_value(), degraded));
            }
            Action::Component(ComponentStep { path, params, .. }) => {
                let arguments =
                    StepArguments { input: &frame.input, params: fill(params).await?, steps: outputs };
                Task::Component { path, arguments: JsonText::new(&arguments) }
            }
            Action::RenderTemplate(TemplateStep { path }) => Task::Template { path, scope: scope.clone() },
            Action::DatabaseQuery(QueryStep { connection, query, params, max_rows }) => {
                let params = match fill(params).await? {
                    Value::Null => Vec::new(),
                    Value::Array(params) => params,
                    _ => return Err(Failure::of_template("`params` must give a list").into()),
                };
                Task::Query {
                    database: text("conn_ref", fill(connection).await?)?,
                    sql: text("query", fill(query).await?)?,
                    params,
                    max_rows: *max_rows,
                }
            }
            Action::Llm(LlmStep { prompt, output_schema }) => {
                let prompt = fill(prompt).await?;
                let prompt = prompt.as_str().map_or_else(|| prompt.to_string(), Into::into);
                Task::Llm { prompt, output_schema: output_schema.as_ref() }
            }
            Action::Parallel { .. } | Action::Choice { .. } => unreachable!("`series` runs groups"),
        };
        let returned =
            self.perform(frame.skill, &step.name, step.effects.unwrap_or_default(), task, at).await?;
        match output::check_size(returned.len()).and_then(|()| output::parse(&returned)) {
            Ok(output) => Ok((output, None)),
            Err(problem) => Err(self.settle(&at.path, Failure::permanent(problem).doubted(true)).await),
        }
    }

    async fn perform(
        &self,
        skill: &Manifest,
        step: &str,
        effects: Effects,
        task: Task<'_>,
        at: &Place,
    ) -> Result<Vec<u8>, Stop> {
        let host = self.attempt.host;
        let once = effects == Effects::Irreversible
            || (at.once && matches!(task, Task::Component { .. } | Task::Query { .. }));
        let mut progress = self.progress.lock().await;
        match progress.markers.get(&at.path) {
            Some(Marker::Failed(failure)) => return Err(failure.clone().into()),
            Some(_) => return Err(Stop::Person(progress.doubt(&at.path, "Its result was not stored."))),
            None => drop(progress),
        }
        let idempotency_key = self.idempotency_key(&at.path);
        let mut work = Work {
            skill,
            step,
            path: &at.path,
            idempotency_key,
            attempt: at.run,
            effects,
            once,
            task,
            until: at.until,
        };
        work.timeout(self.now())?;
        host.admit_work(&work)?;
        if once {
            // Cutting it short for the composite's sake would only leave it in doubt.
            work.until = Timestamp::MAX;
            self.record(|progress| progress.markers.insert(at.path.clone(), Marker::Open)).await?;
        }
        match host.perform(work).await {
            Ok(returned) => Ok(returned),
            Err(failure) => Err(self.settle(&at.path, failure).await),
        }
    }

    /// Closes the marker of irreversible work that failed, unless it may have taken effect.
    pub(super) async fn settle(&self, path: &str, failure: Failure) -> Stop {
        let mut progress = self.progress.lock().await;
        match progress.markers.get_mut(path).filter(|marker| **marker == Marker::Open) {
            Some(_) if failure.in_doubt || failure.problem.code == Code::OUTCOME_UNKNOWN => {
                return Stop::Person(progress.doubt(path, &ended_with(&failure.problem)));
            }
            Some(marker) => *marker = Marker::Failed(failure.brief()),
            None => {}
        }
        failure.into()
    }
}
