//! Walks the clauses of a statement, with the right tables in scope for each expression. Sibling modules add the
//! methods for tables and expressions.

use rusqlite::Connection;
use sqlite3_parser::ast::{
    As, CommonTableExpr, CreateTableBody, Expr, InsertBody, Limit, Name, OneSelect, QualifiedName,
    ResultColumn, Select, SortedColumn, Stmt, UpsertDo, With,
};

use super::{
    scope::{Column, Scope, Source, Type, key, renamed},
    stores::{cast_assigned, cast_inserted},
    text::SourceText,
};
use crate::{Result, sqlite::syntax};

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

    /// Schema definitions are not rewritten, since other programs lack the replacement functions and could not use
    /// them.
    pub fn statement(&mut self, statement: &mut Stmt) -> Result<()> {
        let returning = match statement {
            Stmt::Select(select) | Stmt::CreateTable { body: CreateTableBody::AsSelect(select), .. } => {
                return self.select(select).map(drop);
            }
            Stmt::Insert { with, tbl_name, columns, body, returning, .. } => {
                self.with(with)?;
                let table = self.describe(&tbl_name.name)?;
                let mut next = None;
                if let InsertBody::Select(select, upsert) = body {
                    cast_inserted(&table, columns.as_ref(), select)?;
                    self.select(select)?;
                    next = upsert.as_deref_mut();
                }
                self.target(tbl_name)?;
                let columns = self.declared(&tbl_name.name)?;
                self.scope.add(Source { name: Some("excluded".into()), columns });
                // The target of a conflict must be spelt as its index is, so only the action is rewritten.
                while let Some(upsert) = next {
                    if let UpsertDo::Set { sets, where_clause } = &mut upsert.do_clause {
                        cast_assigned(&table, sets)?;
                        self.each(sets.iter_mut().map(|set| &mut set.expr).chain(where_clause))?;
                    }
                    next = upsert.next.as_deref_mut();
                }
                returning
            }
            Stmt::Update { with, tbl_name, sets, from, where_clause, returning, .. } => {
                self.with(with)?;
                self.target(tbl_name)?;
                cast_assigned(&self.describe(&tbl_name.name)?, sets)?;
                from.iter_mut().try_for_each(|from| self.from(from))?;
                self.each(sets.iter_mut().map(|set| &mut set.expr).chain(where_clause))?;
                returning
            }
            Stmt::Delete { with, tbl_name, where_clause, returning, .. } => {
                self.with(with)?;
                self.target(tbl_name)?;
                self.each(where_clause)?;
                returning
            }
            _ => return Ok(()),
        };
        self.results(returning.as_deref_mut().unwrap_or_default()).map(drop)
    }

    /// `returning` knows the table by its own name even if it has an alias.
    fn target(&mut self, table: &QualifiedName) -> Result<()> {
        let columns = self.declared(&table.name)?;
        let source = |name: &Name| Source { name: Some(key(&name.0)), columns: columns.clone() };
        self.scope.queries.push(vec![source(&table.name)]);
        self.scope.queries.push(vec![source(table.alias.as_ref().unwrap_or(&table.name))]);
        Ok(())
    }

    pub fn select(&mut self, select: &mut Select) -> Result<Vec<Column>> {
        let outer = self.scope.common.len();
        self.with(&mut select.with)?;
        let mut columns =
            self.part(&mut select.body.select, select.order_by.as_deref_mut().unwrap_or_default())?;
        for compound in select.body.compounds.iter_mut().flatten() {
            for (column, other) in columns.iter_mut().zip(self.part(&mut compound.select, &mut [])?) {
                column.type_ = column.type_.with(other.type_);
            }
        }
        if let Some(Limit { expr, offset }) = &mut select.limit {
            self.each(std::iter::once(expr).chain(offset))?;
        }
        self.scope.common.truncate(outer);
        Ok(columns)
    }

    fn with(&mut self, with: &mut Option<With>) -> Result<()> {
        let Some(With { ctes: tables, .. }) = with else { return Ok(()) };
        let first = self.scope.common.len();
        let named =
            |table: &CommonTableExpr| Source { name: Some(key(&table.tbl_name.0)), columns: Vec::new() };
        self.scope.common.extend(tables.iter().map(named));
        // A table may read itself or a later one, whose types a first pass over a copy finds out.
        let may_look_ahead =
            tables.len() > 1 || tables.iter().any(|table| table.select.body.compounds.is_some());
        let mut copy = if may_look_ahead { tables.clone() } else { Vec::new() };
        for (index, table) in copy.iter_mut().enumerate().chain(tables.iter_mut().enumerate()) {
            let columns = self.select(&mut table.select)?;
            self.scope.common[first + index].columns = match &table.columns {
                Some(names) => renamed(&columns, names.iter().map(|name| key(&name.col_name.0))),
                None => columns,
            };
        }
        Ok(())
    }

    fn part(&mut self, part: &mut OneSelect, order: &mut [SortedColumn]) -> Result<Vec<Column>> {
        match part {
            OneSelect::Select { columns, from, where_clause, group_by, having, window_clause, .. } => {
                self.scope.queries.push(Vec::new());
                from.iter_mut().try_for_each(|from| self.from(from))?;
                let columns = self.results(columns)?;
                // The other clauses may use a result's name, where no table has a column of that name.
                self.scope.add(Source { name: None, columns: columns.clone() });
                self.each(where_clause.as_deref_mut().into_iter().chain(having.as_deref_mut()))?;
                self.each(group_by.iter_mut().flatten())?;
                self.each(order.iter_mut().map(|sorted| &mut sorted.expr))?;
                window_clause.iter_mut().flatten().try_for_each(|named| self.window(&mut named.window))?;
                self.scope.queries.pop();
                Ok(columns)
            }
            OneSelect::Values(rows) => {
                let names = (1..=rows.first().map_or(0, Vec::len)).map(|number| format!("column{number}"));
                let mut columns: Vec<Column> = names.map(|name| Column::new(name, Type::default())).collect();
                for row in rows {
                    for (column, value) in columns.iter_mut().zip(row) {
                        column.type_ = column.type_.with(self.expr(value)?);
                    }
                }
                Ok(columns)
            }
        }
    }

    fn results(&mut self, results: &mut [ResultColumn]) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for result in results {
            let sources = self.scope.sources().iter();
            match result {
                ResultColumn::Star => {
                    let all = sources.flat_map(|source| &source.columns);
                    columns.extend(all.filter(|column| !column.is_hidden).cloned());
                }
                ResultColumn::TableStar(table) => {
                    let named = sources.filter(|source| source.name == Some(key(&table.0)));
                    let all = named.flat_map(|source| &source.columns);
                    columns.extend(all.map(|column| Column::new(column.name.clone(), column.type_)));
                }
                ResultColumn::Expr(value, alias) => {
                    // SQLite names a computed column by its text, which the rewrite changes.
                    if alias.is_none() && column_name(value).is_none() {
                        *alias = Some(As::As(Name(syntax::quoted(&self.text.spelling(value), '"').into())));
                    }
                    let name = key(syntax::alias_name(alias).or(column_name(value)).unwrap_or_default());
                    columns.push(Column::new(name, self.expr(value)?));
                }
            }
        }
        Ok(columns)
    }
}

fn column_name(value: &Expr) -> Option<&str> {
    match value {
        Expr::Id(name) => Some(&name.0),
        Expr::Name(name) | Expr::Qualified(_, name) | Expr::DoublyQualified(_, _, name) => Some(&name.0),
        Expr::Collate(inner, _) => column_name(inner),
        Expr::Parenthesized(values) => column_name(values.first()?),
        _ => None,
    }
}
