//! The `database_query` step: runs one SQL statement on a database that the skill has declared.

use serde_json::Value;
use skillet_database::Query;
use skillet_skill::{
    Code, Effects, Failure, FailureKind, Grant, Manifest, Name, Problem, Retry, SentRequest,
    manifest::QueryStep, text::clip,
};

use super::{executor::StepExecutor, host::StepContext};

pub(super) struct DatabaseQuery<'a>(pub &'a QueryStep);

pub(super) struct Statement {
    database: String,
    sql: String,
    params: Vec<Value>,
}

impl StepExecutor for DatabaseQuery<'_> {
    type Filled = Statement;

    async fn fill(&self, step: &StepContext<'_>) -> Result<Statement, Failure> {
        let params = match step.fill(&self.0.params).await? {
            Value::Null => Vec::new(),
            Value::Array(params) => params,
            _ => return Err(Failure::of_template("`params` must give a list")),
        };
        let database = text("conn_ref", step.fill(&self.0.connection).await?)?;
        let sql = text("query", step.fill(&self.0.query).await?)?;
        Ok(Statement { database, sql, params })
    }

    fn describe(&self, statement: &Statement, step: &StepContext) -> Result<Option<SentRequest>, Failure> {
        let Statement { database, sql, params } = statement;
        Ok(Some(SentRequest::query(database, sql, params, &step.redactor()?)))
    }

    async fn execute(&self, statement: Statement, step: &StepContext<'_>) -> Result<Vec<u8>, Failure> {
        let StepContext { attempt, work, .. } = step;
        let query = Query {
            skill: work.skill.name.to_string(),
            sql: statement.sql,
            params: statement.params,
            max_rows: self.0.max_rows,
            may_write: work.effects != Effects::None,
            timeout: step.timeout()?,
            lease: step.lease(),
        };
        let databases =
            attempt.fixtures.map_or(&attempt.capabilities.databases, |fixtures| &fixtures.databases);
        databases.run(&declared_database(work.skill, &statement.database)?, query).await
    }
}

fn text(key: &str, filled: Value) -> Result<String, Failure> {
    match filled {
        Value::String(text) => Ok(text),
        _ => Err(Failure::of_template(format!("`{key}` must give a text"))),
    }
}

/// The name is checked at run time, because a step can take it from an argument.
fn declared_database(skill: &Manifest, name: &str) -> Result<Name, Failure> {
    let is_declared = |name: &Name| skill.needs.contains(&Grant::Database(name.clone()));
    name.parse().ok().filter(is_declared).ok_or_else(|| {
        let message = format!("`{}` is not among the databases of `{}`.", clip(name, 80), skill.name);
        let fix = "Name one that its `dependencies.databases` lists.";
        let problem = Problem::new(Code::CAPABILITY_DENIED, message, fix, Retry::NewId);
        // The caller has to correct the name, so no retry or fallback skill may hide the mistake.
        Failure::new(FailureKind::InvalidInput, problem)
    })
}
