//! Makes a statement compute as it would on PostgreSQL.
//!
//! SQLite computes decimals in floating point, turns an overflow into floating point, divides by zero to null and
//! reads any text as a number. Its operators cannot be replaced, so the statement is rewritten to call functions.

mod expressions;
mod functions;
mod number;
mod rewriter;
mod scope;
mod stores;
mod tables;
#[cfg(test)]
mod tests;
mod text;

use rusqlite::Connection;
use sqlite3_parser::ast::Cmd;

pub(super) use self::functions::BAD_VALUE;
use self::rewriter::Rewriter;
use super::syntax;
use crate::Result;

/// Returns the statement to run in place of `sql`, if `sql` has any arithmetic. SQLite must have accepted `sql`
/// already, which rules out circular views and direct calls of the replacement functions.
pub(super) fn rewrite(connection: &Connection, sql: &str) -> Result<Option<String>> {
    let Some(mut command) = syntax::command(sql) else {
        return syntax::refuse_arithmetic(sql, "the statement").map(|()| None);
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
