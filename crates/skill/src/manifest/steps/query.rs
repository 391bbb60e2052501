//! The step type `database_query`.

use serde_json::{Value, json};

use super::config::{StepCheck, StepConfig};
use crate::{
    Effects, Grant, limits,
    template::{is_expression, is_literal, lone_expression},
    yaml::{Fields, Parser, list, text, whole_number},
};

const WRITE_VERBS: [&str; 9] =
    ["insert", "update", "delete", "merge", "replace", "create", "alter", "drop", "truncate"];

#[derive(Debug)]
pub struct QueryStep {
    pub connection: Value,
    pub query: Value,
    pub params: Value,
    pub max_rows: usize,
}

impl StepConfig for QueryStep {
    fn read(config: &mut Fields) -> Option<Self> {
        let about = "One of `dependencies.databases`.";
        let connection = config.required("conn_ref", "orders", literal_or_expression().about(about));
        let about = "SQL, with $1, $2 and so on for `params`.";
        let sample = "select * from orders where id = $1";
        let query = config.required("query", sample, literal_or_expression().about(about));
        let list_or_expression = Parser::new(json!({"type": ["array", "string"]}), |value| {
            if is_expression(&value) { Ok(value) } else { list().parse(value).map(Into::into) }
        });
        let about = "A list, or one expression that gives a list.";
        let params = config.optional("params", list_or_expression.about(about)).unwrap_or_default();
        let about = "The most rows that the step returns. By default 1000.";
        let max_rows = config.optional("max_rows", whole_number(1..=limits::QUERY_ROWS as i64).about(about));
        Some(Self { connection: connection?, query: query?, params, max_rows: max_rows.unwrap_or(1000) })
    }

    fn can_have_effects() -> bool {
        true
    }

    fn templates(&self) -> Vec<(&'static str, &Value)> {
        vec![("conn_ref", &self.connection), ("query", &self.query), ("params", &self.params)]
    }

    fn output_schema(&self) -> Value {
        json!({"type": "object", "additionalProperties": false, "properties": {
            "row_count": {"type": "integer"}, "truncated": {"type": "boolean"}, "max_rows": {"type": "integer"},
            "rows_affected": {"type": "integer"}, "columns": {"type": "array"}, "rows": {"type": "array"},
        }})
    }

    fn check(&self, step: &mut StepCheck) {
        match self.connection.as_str().filter(|name| is_literal(name)) {
            Some(name) if !name.parse().is_ok_and(|name| step.needs.contains(&Grant::Database(name))) => {
                let message = format!("`{name}` is not among the skill's databases");
                step.report("conn_ref", message, "List it under `dependencies.databases`.");
            }
            None if !step.needs.iter().any(|need| matches!(need, Grant::Database(_))) => {
                let fix = "List each database that it may name under `dependencies.databases`.";
                step.report("conn_ref", "can only name one of the skill's databases, and it has none", fix);
            }
            _ => {}
        }
        let verb = self.query.as_str().and_then(|sql| sql.split_whitespace().next()).unwrap_or_default();
        if step.effects == Some(Effects::None)
            && WRITE_VERBS.iter().any(|write| write.eq_ignore_ascii_case(verb))
        {
            let fix = "Declare `effects: idempotent` or `effects: irreversible`, for the step or the skill.";
            step.report("query", "writes, but a step with no effects can only read", fix);
        }
    }
}

/// Refuses text that mixes the two, since interpolating a value into a query would allow SQL injection.
fn literal_or_expression() -> Parser<Value> {
    let parser = text().ensure(
        |written| is_literal(written) || lone_expression(written).is_some(),
        "has a template spliced into it, which would let a value change the query",
        "Write $1, $2 and so on, and list the values under `params`.",
    );
    parser.and_then(|written| Ok(written.into()))
}
