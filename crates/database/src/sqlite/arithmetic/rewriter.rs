//! The state of one rewrite, and the queries that a rewrite builds. Sibling modules add a method for each kind of syntax.

use rusqlite::Connection;
use sqlite3_parser::ast::{Expr, QualifiedName, Select, Stmt};

use super::{scope::Scope, text::SourceText};
use crate::{QueryError, sqlite::syntax};

pub(super) struct Rewriter<'a> {
    pub connection: &'a Connection,
    pub text: SourceText<'a>,
    pub scope: Scope,
    pub in_view: bool,
    pub changes: usize,
}

impl<'a> Rewriter<'a> {
    pub fn new(connection: &'a Connection, sql: &'a str) -> Self {
        Self { connection, text: SourceText::new(sql), scope: Scope::default(), in_view: false, changes: 0 }
    }
}

/// Builds the query that `in TABLE` is short for.
pub(super) fn select_all(
    table: &QualifiedName,
    arguments: Option<&[Expr]>,
) -> Result<Box<Select>, QueryError> {
    let schema = table.db_name.as_ref().map(|schema| format!("{}.", schema.0)).unwrap_or_default();
    let arguments = arguments.map(|values| values.iter().map(Expr::to_string).collect::<Vec<_>>().join(", "));
    let arguments = arguments.map(|list| format!("({list})")).unwrap_or_default();
    parse_select(&format!("SELECT * FROM {schema}{}{arguments}", table.name.0))
}

/// Selects `results` from a query whose columns get new `names`. Only a common table expression can name them by
/// position, and the `where` keeps a following `on conflict` from being read as part of a join.
pub(super) fn with_column_names(
    query: Select,
    names: &[String],
    results: &str,
) -> Result<Box<Select>, QueryError> {
    let (table, names) = ("\"skillet rows\"", names.join(", "));
    let mut outer = parse_select(&format!(
        "WITH {table}({names}) AS (SELECT * FROM t) SELECT {results} FROM {table} WHERE 1"
    ))?;
    if let Some(table) = outer.with.as_mut().and_then(|with| with.ctes.first_mut()) {
        *table.select = query;
    }
    Ok(outer)
}

pub(super) fn parse_select(query: &str) -> Result<Box<Select>, QueryError> {
    match syntax::statement(query) {
        Some(Stmt::Select(select)) => Ok(select),
        _ => Err(QueryError::Refused(format!("the arithmetic of `{query}` cannot be checked"))),
    }
}
