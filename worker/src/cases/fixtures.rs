//! The fixtures of one test case: temporary volumes and databases, and mocks of HTTP servers, MCP servers and the LLM.

use std::{collections::BTreeMap, collections::BTreeSet, fs, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use serde_json::{Map, Value};
use skillet_database::{Databases, Query};
use skillet_isolate::skills as isolated;
use skillet_sandbox::{Grants, Mocks, Volume};
use skillet_skill::{Code, Failure, Grant, Name, Plan, Problem, Retry, Schema, cases::Given};
use tempfile::TempDir;

use super::{files::MAX_FILE_BYTES, mcp::McpMocks};

/// The value of a required secret that the case does not give.
const DEFAULT_SECRET: &str = "secret-for-a-test";
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

/// The folders and databases are removed when this is dropped.
pub(crate) struct Fixtures {
    pub mocks: Arc<Mocks>,
    pub databases: Databases,
    pub mcp: McpMocks,
    llm: BTreeMap<String, Value>,
    files: Vec<(String, PathBuf)>,
    _folder: TempDir,
}

impl Fixtures {
    pub(super) async fn build(plan: &Plan, given: Given) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut grants = Grants::default();
        let mut databases = Databases::default();
        let required: BTreeSet<_> = plan.members().flat_map(|skill| skill.required_needs()).collect();
        for need in plan.members().flat_map(|skill| &skill.needs) {
            match need {
                Grant::Http(origin) => drop(grants.http.insert(origin.clone(), origin.clone())),
                Grant::Secret(name) if !required.contains(need) && !given.secrets.contains_key(name) => {}
                Grant::Secret(name) => {
                    let value = given.secrets.get(name).map_or(DEFAULT_SECRET.into(), Clone::clone);
                    grants.secrets.insert(name.clone(), value);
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
                Grant::Mcp(_) | Grant::Llm => {}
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
        let mocks = Mocks::new(grants, given.http, now).into();
        Ok(Self { mocks, databases, mcp: McpMocks(given.mcp.into()), llm: given.llm, files, _folder: folder })
    }

    /// The reply that the case gives for an `llm` step, checked against the step's schema.
    pub async fn llm_reply(&self, step: &str, schema: Option<&Schema>) -> Result<Vec<u8>, Failure> {
        let refused = |code, message| {
            Err(Failure::permanent(Problem::new(code, message, "Correct the case.", Retry::Never)))
        };
        let Some(answer) = self.llm.get(step) else {
            return refused(Code::LLM_FAILED, format!("`given.llm` has no answer for the step `{step}`."));
        };
        if let Some(schema) = schema
            && let Err(why) = isolated::validate_value(step, schema, answer).await
        {
            let message = format!("The answer for the step `{step}` breaks its schema: {why}.");
            return refused(Code::INVALID_RESULT, message);
        }
        Ok(answer.to_string().into_bytes())
    }

    /// The contents, after the run, of the files that the case gave.
    pub(super) fn read_files(&self) -> Map<String, Value> {
        let is_small = |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.len() <= MAX_FILE_BYTES);
        let small = self.files.iter().filter(|(_, path)| is_small(path));
        Map::from_iter(small.map(|(name, path)| (name.clone(), fs::read_to_string(path).ok().into())))
    }
}
