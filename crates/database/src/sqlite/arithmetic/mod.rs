//! Makes a statement compute as it would on PostgreSQL.
//!
//! SQLite computes decimals in floating point, turns an overflow into floating point, divides by zero to null and
//! reads any text as a number. Its operators cannot be replaced, so the statement is rewritten to call functions.

mod expressions;
mod functions;
mod number;
mod queries;
mod scope;
mod stores;
mod tables;
#[cfg(test)]
mod tests;
mod text;

use rusqlite::Connection;
use sqlite3_parser::ast::{Cmd, Expr, QualifiedName, Select, Stmt};

use self::{scope::Scope, text::Text};
use super::syntax;
use crate::Fault;

/// Starts the errors of our functions, of which SQLite passes on only the text.
pub(super) const BAD_VALUE: &str = "bad value: ";

struct Rewriter<'a> {
    connection: &'a Connection,
    text: Text<'a>,
    scope: Scope,
    in_view: bool,
    changes: usize,
}

/// The statement to run in place of `sql`, if that computes anything. SQLite must have accepted `sql` already:
/// that rules out circular views, and calls of our functions, which do not exist until now.
pub(super) fn rewrite(connection: &Connection, sql: &str) -> Result<Option<String>, Fault> {
    let Some(mut command) = syntax::command(sql) else {
        return text::refuse_arithmetic(sql, "the statement").map(|()| None);
    };
    let (Cmd::Stmt(statement) | Cmd::Explain(statement) | Cmd::ExplainQueryPlan(statement)) = &mut command;
    let mut rewriter = Rewriter::new(connection, sql);
    rewriter.statement(statement)?;
    if rewriter.changes == 0 {
        return Ok(None);
    }
    functions::register(connection)?;
    Ok(Some(command.to_string()))
}

impl<'a> Rewriter<'a> {
    fn new(connection: &'a Connection, sql: &'a str) -> Self {
        Self { connection, text: Text::new(sql), scope: Scope::default(), in_view: false, changes: 0 }
    }
}

/// The query that `in TABLE` stands for.
fn select_all(table: &QualifiedName, arguments: Option<&[Expr]>) -> Result<Box<Select>, Fault> {
    let schema = table.db_name.as_ref().map(|schema| format!("{}.", schema.0)).unwrap_or_default();
    let arguments = arguments.map(|values| values.iter().map(Expr::to_string).collect::<Vec<_>>().join(", "));
    let arguments = arguments.map(|list| format!("({list})")).unwrap_or_default();
    parsed(&format!("SELECT * FROM {schema}{}{arguments}", table.name.0))
}

/// Selects `results` from a query whose columns get new `names`. Only a common table expression can name them by
/// position, and the `where` keeps a following `on conflict` from being read as part of a join.
fn enclosed(query: Select, names: &[String], results: &str) -> Result<Box<Select>, Fault> {
    let (table, names) = ("\"skillet rows\"", names.join(", "));
    let mut outer =
        parsed(&format!("WITH {table}({names}) AS (SELECT * FROM t) SELECT {results} FROM {table} WHERE 1"))?;
    if let Some(table) = outer.with.as_mut().and_then(|with| with.ctes.first_mut()) {
        *table.select = query;
    }
    Ok(outer)
}

fn parsed(query: &str) -> Result<Box<Select>, Fault> {
    match syntax::statement(query) {
        Some(Stmt::Select(select)) => Ok(select),
        _ => Err(Fault::Refused(format!("the arithmetic of `{query}` cannot be checked"))),
    }
}
