//! Runs a skill's case in the real sandbox, with stand-ins for all that its manifest asks for.

use std::{collections::BTreeMap, collections::BTreeSet, fs, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use jiff::Timestamp;
use serde_json::{Map, Value};
use skillet_database::{Databases, Query};
use skillet_engine::{Ending, InvocationId};
use skillet_isolate::skills as isolated;
use skillet_sandbox::{Grants, Mocks, Volume};
use skillet_skill::{
    Code, Failure, Grant, Name, Plan, Problem, Retry, Schema, State,
    arguments::Sent,
    cases::{Case, Given, Observed},
};
use tempfile::TempDir;
use tokio::time::Instant;

use crate::Local;

/// For a secret that the case does not give.
const ANY_SECRET: &str = "secret-for-a-test";
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// A file that a run has grown past this is not read back.
const READ_BACK_BYTES: u64 = 4 << 20;

/// The world of one case. Its folders and databases go when it is dropped.
pub(crate) struct Set {
    pub stage: Arc<Mocks>,
    pub databases: Databases,
    llm: BTreeMap<String, Value>,
    files: Vec<(String, PathBuf)>,
    _folder: TempDir,
}

impl Local {
    /// What a case marked `real` needs, and was not granted.
    pub fn missing_grants(&self) -> Vec<Grant> {
        self.plan().needs().difference(&self.tools.granted).cloned().collect()
    }

    /// An error means that the case's world could not be set up.
    pub async fn rehearse(&self, case: &Case) -> anyhow::Result<Observed> {
        let plan = self.plan();
        let fitted = async {
            isolated::fit(plan.root.name.as_str(), Sent::parse(&case.arguments)?, &plan.root, plan.effects())
                .await
        };
        let arguments = match fitted.await {
            Ok(arguments) => arguments.json,
            Err(problem) => return Ok(Observed::without_a_run(State::Rejected, Some(problem))),
        };
        let set = if case.real { None } else { Some(Set::build(plan, case.given()).await?) };
        // A real server would take a repeated key for the same call.
        let id = InvocationId::of(
            "test",
            &if case.real { uuid::Uuid::new_v4().to_string() } else { case.name.clone() },
        );
        let (started, started_at) = (Instant::now(), Timestamp::now());
        let ran = self.run_on(set.as_ref(), &id, &arguments).await?;
        let played = set.as_ref().map(|set| set.stage.log()).unwrap_or_default();
        let (time, ending) = (started.elapsed() + played.skipped, &ran.outcome.ending);
        let first_fallback =
            ran.progress.fallbacks.first().map(|taken| taken.at.duration_since(started_at).unsigned_abs());
        let first_fault = played.first_fault.or(first_fallback).filter(|_| ending.state().has_a_result());
        let output = ran.whole_output.as_ref().or(ending.output().map(|output| &output.json));
        Ok(Observed {
            state: if ran.needs_a_person { State::AwaitingHuman } else { ending.state() },
            input: arguments.to_value().into(),
            output: output.map(|json| json.to_value()).unwrap_or_default().into(),
            summary: match ending {
                Ending::Succeeded { summary, .. } | Ending::Degraded { summary, .. } => summary.clone(),
                _ => String::new(),
            },
            problem: ending.cause().cloned(),
            logs: ran.outcome.logs,
            requests: Value::from(played.requests).into(),
            files: set.map(|set| set.read_back()).unwrap_or_default().into(),
            unscripted: played.unscripted,
            time,
            recovery: first_fault.map(|fault| time.saturating_sub(fault)),
        })
    }
}

impl Set {
    async fn build(plan: &Plan, given: Given) -> anyhow::Result<Self> {
        let (folder, mut grants, mut databases) =
            (tempfile::tempdir()?, Grants::default(), Databases::default());
        let required: BTreeSet<_> = plan.members().flat_map(|skill| skill.required_needs()).collect();
        for need in plan.members().flat_map(|skill| &skill.needs) {
            match need {
                Grant::Http(origin) => drop(grants.http.insert(origin.clone(), origin.clone())),
                Grant::Secret(name) if !required.contains(need) && !given.secrets.contains_key(name) => {}
                Grant::Secret(name) => {
                    grants.secrets.insert(
                        name.clone(),
                        given.secrets.get(name).map_or(ANY_SECRET.into(), Clone::clone),
                    );
                }
                Grant::Volume(name) => {
                    let path = folder.path().join(name.as_str());
                    fs::create_dir_all(&path)?;
                    grants.volumes.insert(name.clone(), Volume { path, writable: true });
                }
                Grant::Database(name) => {
                    let path = folder.path().join(format!("{name}.sqlite"));
                    fs::write(&path, "")?;
                    databases.add(name.clone(), &format!("sqlite:{}", path.display()))?;
                }
                Grant::Llm => {}
            }
        }
        let undeclared = |key: &str, name: &Name| {
            format!("`given.{key}` has `{name}`, which is not under the skill's `dependencies`")
        };
        let mut files = Vec::new();
        for ((volume, inside), content) in &given.files {
            let path =
                grants.volumes.get(volume).with_context(|| undeclared("files", volume))?.path.join(inside);
            let written =
                path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
            written.with_context(|| format!("cannot make the file {volume}/{inside}"))?;
            files.push((format!("{volume}/{inside}"), path));
        }
        for (name, statements) in &given.databases {
            databases.names().find(|known| *known == name).with_context(|| undeclared("databases", name))?;
            for sql in statements {
                let query = Query {
                    skill: "cases".into(),
                    sql: sql.clone(),
                    params: Vec::new(),
                    max_rows: 1,
                    may_write: true,
                    timeout: STATEMENT_TIMEOUT,
                    lease: None,
                };
                databases.run(name, query).await.map_err(|failure| {
                    let has_several = sql.trim_end().trim_end_matches(';').contains(';');
                    let hint = if has_several { " Give each statement as an item of a list." } else { "" };
                    anyhow::anyhow!("in `given.databases`: {}{hint}", failure.problem.message)
                })?;
            }
        }
        let now = given.now.map(|now| now.as_duration().try_into().unwrap_or_default());
        Ok(Self {
            stage: Mocks::new(grants, given.http, now).into(),
            databases,
            llm: given.llm,
            files,
            _folder: folder,
        })
    }

    pub async fn llm(&self, step: &str, schema: Option<&Schema>) -> Result<Vec<u8>, Failure> {
        let refused = |code, message| {
            Failure::permanent(Problem::new(code, message, "Correct the case.", Retry::Never))
        };
        let answer = self.llm.get(step);
        let answer = answer.ok_or_else(|| {
            refused(Code::LLM_FAILED, format!("`given.llm` has no answer for the step `{step}`."))
        })?;
        let fits = match schema {
            Some(schema) => isolated::conform(step, schema, answer).await,
            None => Ok(()),
        };
        fits.map_err(|why| {
            refused(
                Code::INVALID_RESULT,
                format!("The answer for the step `{step}` breaks its schema: {why}."),
            )
        })?;
        Ok(answer.to_string().into_bytes())
    }

    fn read_back(&self) -> Value {
        let small = self
            .files
            .iter()
            .filter(|(_, path)| fs::metadata(path).is_ok_and(|file| file.len() <= READ_BACK_BYTES));
        Map::from_iter(small.map(|(name, path)| (name.clone(), fs::read_to_string(path).ok().into()))).into()
    }
}
