//! Brings the tables of a `from` into scope, and inlines each view that has arithmetic as a subquery.

use itertools::Itertools;
use rusqlite::OptionalExtension;
use sqlite3_parser::ast::{
    As, FromClause, JoinConstraint, JoinOperator, JoinType, Name, QualifiedName, Select, SelectTable, Stmt,
};

use super::{
    rewriter::Rewriter,
    scope::{Column, Source, Type, key, renamed},
};
use crate::{
    Result,
    sqlite::{schema, syntax},
};

impl Rewriter<'_> {
    pub fn from(&mut self, from: &mut FromClause) -> Result<()> {
        if let Some(table) = &mut from.select {
            self.table(table)?.into_iter().for_each(|source| self.scope.add(source));
        }
        for join in from.joins.iter_mut().flatten() {
            let is_natural = matches!(join.operator, JoinOperator::TypedJoin(Some(type_)) if type_.contains(JoinType::NATURAL));
            for mut source in self.table(&mut join.table)? {
                for Column { name, is_hidden, .. } in &mut source.columns {
                    let mut earlier = self.scope.sources().iter().flat_map(|source| &source.columns);
                    *is_hidden |= match &join.constraint {
                        Some(JoinConstraint::Using(names)) => names.iter().any(|used| key(&used.0) == *name),
                        _ => is_natural && earlier.any(|other| other.name == *name),
                    };
                }
                self.scope.add(source);
            }
        }
        for join in from.joins.iter_mut().flatten() {
            if let Some(JoinConstraint::On(condition)) = &mut join.constraint {
                self.expr(condition)?;
            }
        }
        Ok(())
    }

    fn table(&mut self, table: &mut SelectTable) -> Result<Vec<Source>> {
        let named = |alias: &Option<As>| syntax::alias_name(alias).map(key);
        Ok(match table {
            SelectTable::Table(name, alias, _) => {
                let known_as = named(alias).or_else(|| Some(key(&name.name.0)));
                let common = self.scope.common_table(&name.name.0).filter(|_| name.db_name.is_none());
                let (columns, subquery) =
                    common.map_or_else(|| self.stored(name), |columns| Ok((columns, None)))?;
                if let Some(subquery) = subquery {
                    let alias = alias.take().unwrap_or_else(|| As::As(name.name.clone()));
                    *table = SelectTable::Select(subquery.into(), Some(alias));
                }
                vec![Source { name: known_as, columns }]
            }
            SelectTable::TableCall(name, arguments, alias) => {
                self.each(arguments.iter_mut().flatten())?;
                let columns = self.declared(&name.name)?;
                vec![Source { name: named(alias).or_else(|| Some(key(&name.name.0))), columns }]
            }
            SelectTable::Select(select, alias) => {
                // A subquery sees the enclosing queries, but not the tables beside it.
                let beside = self.scope.queries.pop();
                let columns = self.select(select)?;
                self.scope.queries.extend(beside);
                vec![Source { name: named(alias), columns }]
            }
            SelectTable::Sub(from, alias) => {
                self.scope.queries.push(Vec::new());
                self.from(from)?;
                let sources = self.scope.queries.pop().unwrap_or_default().into_iter();
                sources.map(|source| Source { name: named(alias).or(source.name), ..source }).collect()
            }
        })
    }

    /// Returns the columns of a stored table or view, and the subquery that replaces a view with arithmetic.
    fn stored(&mut self, name: &mut QualifiedName) -> Result<(Vec<Column>, Option<Select>)> {
        let columns = self.declared(&name.name)?;
        if self.in_view {
            // Otherwise a common table expression of the statement could take the place of a view's table.
            name.db_name.get_or_insert_with(|| Name("main".into()));
        }
        let find = "SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ?1 COLLATE NOCASE";
        let view = syntax::unquote(&name.name.0);
        let definition = self.connection.query_one(find, [&view], |row| row.get::<_, String>(0));
        let Some(sql) = definition.optional()? else { return Ok((columns, None)) };
        let Some(Stmt::CreateView { mut select, .. }) = syntax::statement(&sql) else {
            return syntax::refuse_arithmetic(&sql, &format!("the view `{view}`")).map(|()| (columns, None));
        };
        let mut inner = Rewriter { in_view: true, ..Rewriter::new(self.connection, &sql) };
        let columns = renamed(&inner.select(&mut select)?, columns.into_iter().map(|column| column.name));
        if inner.changes == 0 {
            return Ok((columns, None));
        }
        self.changes += 1;
        let names =
            self.describe(&name.name)?.iter().map(|column| syntax::quoted(&column.name, '"')).join(", ");
        Ok((columns, Some(syntax::with_column_names(*select, &names, "*")?)))
    }

    pub fn describe(&self, table: &Name) -> rusqlite::Result<Vec<schema::Column>> {
        schema::columns(self.connection, &syntax::unquote(&table.0))
    }

    pub fn declared(&self, table: &Name) -> Result<Vec<Column>> {
        let columns = self.describe(table)?.into_iter().map(|column| {
            let (name, is_hidden) = (column.name.to_ascii_lowercase(), column.is_hidden);
            // The rank of a full-text search is floating point, but has no declared type.
            let type_ = if is_hidden && name == "rank" { Type::REAL } else { Type::of(column.declared) };
            Column { name, type_, is_hidden }
        });
        Ok(columns.collect())
    }
}
