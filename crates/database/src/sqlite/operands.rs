//! Walks a statement, and lists each of its operands with the way that it is used.

use sqlite3_parser::ast::{
    As, CreateTableBody, Expr, FromClause, IndexedColumn, InsertBody, JoinConstraint, Limit, Literal,
    OneSelect, Operator, ResultColumn, Select, SelectTable, Set, SortedColumn, Stmt, UnaryOperator, UpsertDo,
    With,
};

use super::schema::{DeclaredType, Table};

#[derive(Clone, Copy)]
pub(super) enum Usage<'a> {
    Equated(&'a Expr),
    Ordered(&'a Expr),
    Arithmetic,
    Stored(DeclaredType),
    Cast(DeclaredType),
    /// The operand is returned, read as JSON or tested for null, which suits any value.
    AnyValue,
    Other,
}

#[derive(Default)]
pub(super) struct Operands<'a> {
    pub all: Vec<(&'a Expr, Usage<'a>)>,
    /// The names that the statement itself gives to columns, with their expressions where those are known.
    pub aliases: Vec<(String, Option<&'a Expr>)>,
    /// The first argument of each `json_each`.
    pub unpacked: Vec<&'a Expr>,
}

impl<'a> Operands<'a> {
    pub fn of(statement: &'a Stmt, tables: &[Table]) -> Self {
        let mut found = Self::default();
        found.statement(statement, tables);
        found
    }

    fn statement(&mut self, statement: &'a Stmt, tables: &[Table]) {
        let columns_of = |name: &str| {
            let name = unquote(name);
            let table = tables.iter().find(|table| table.name.eq_ignore_ascii_case(&name));
            table.map_or(&[][..], |table| &table.columns)
        };
        let stored = |table: &str, name: &str| {
            let name = unquote(name);
            let column = columns_of(table).iter().find(|column| column.name.eq_ignore_ascii_case(&name));
            column.map_or(Usage::Other, |column| Usage::Stored(column.declared))
        };
        let assign = |found: &mut Self, table: &str, sets: &'a [Set]| {
            for set in sets {
                let usage = |index| {
                    set.col_names.get_index(index).map_or(Usage::Other, |name| stored(table, &name.0))
                };
                let values = match &set.expr {
                    Expr::Subquery(select) => {
                        found.select(select, &usage);
                        continue;
                    }
                    Expr::Parenthesized(values) => &values[..],
                    value => std::slice::from_ref(value),
                };
                values.iter().enumerate().for_each(|(index, value)| found.expr(value, usage(index)));
            }
        };
        match statement {
            Stmt::Select(select) | Stmt::CreateTable { body: CreateTableBody::AsSelect(select), .. } => {
                self.select(select, &|_| Usage::AnyValue);
            }
            Stmt::CreateView { columns, select, .. } => self.named(columns.as_deref(), select),
            Stmt::Insert {
                with,
                tbl_name,
                columns,
                body: InsertBody::Select(select, upsert),
                returning,
                ..
            } => {
                let table = &tbl_name.name.0;
                let targets: Vec<Usage> = match columns {
                    Some(names) => names.iter().map(|name| stored(table, &name.0)).collect(),
                    None => columns_of(table)
                        .iter()
                        .filter(|column| column.is_ordinary)
                        .map(|column| Usage::Stored(column.declared))
                        .collect(),
                };
                self.with(with);
                self.select(select, &|index| targets.get(index).copied().unwrap_or(Usage::Other));
                for upsert in std::iter::successors(upsert.as_deref(), |upsert| upsert.next.as_deref()) {
                    if let UpsertDo::Set { sets, where_clause } = &upsert.do_clause {
                        assign(self, table, sets);
                        self.each(where_clause, Usage::Other);
                    }
                }
                self.columns(returning.as_deref().unwrap_or_default(), &|_| Usage::AnyValue);
            }
            Stmt::Update { with, tbl_name, sets, from, where_clause, returning, .. } => {
                self.with(with);
                from.iter().for_each(|from| self.from(from));
                assign(self, &tbl_name.name.0, sets);
                self.each(where_clause, Usage::Other);
                self.columns(returning.as_deref().unwrap_or_default(), &|_| Usage::AnyValue);
            }
            Stmt::Delete { with, where_clause, returning, .. } => {
                self.with(with);
                self.each(where_clause, Usage::Other);
                self.columns(returning.as_deref().unwrap_or_default(), &|_| Usage::AnyValue);
            }
            _ => {}
        }
    }

    fn with(&mut self, with: &'a Option<With>) {
        for table in with.iter().flat_map(|with| &with.ctes) {
            self.named(table.columns.as_deref(), &table.select);
        }
    }

    /// A view or a common table expression, which may give its columns new names.
    fn named(&mut self, names: Option<&[IndexedColumn]>, select: &'a Select) {
        self.select(select, &|_| Usage::Other);
        for (index, name) in names.unwrap_or_default().iter().enumerate() {
            self.aliases.push((unquote(&name.col_name.0).to_lowercase(), column(select, index)));
        }
    }

    /// `usage` says what becomes of each of the result's columns.
    fn select(&mut self, select: &'a Select, usage: &dyn Fn(usize) -> Usage<'a>) {
        self.with(&select.with);
        let compounds = select.body.compounds.iter().flatten().map(|compound| &compound.select);
        for part in std::iter::once(&select.body.select).chain(compounds) {
            match part {
                OneSelect::Select { columns, from, where_clause, group_by, having, .. } => {
                    from.iter().for_each(|from| self.from(from));
                    self.columns(columns, usage);
                    self.each(where_clause.as_deref().into_iter().chain(having.as_deref()), Usage::Other);
                    self.each(group_by.iter().flatten(), Usage::Other);
                }
                OneSelect::Values(rows) => {
                    let values = rows.iter().flat_map(|row| row.iter().enumerate());
                    values.for_each(|(index, value)| self.expr(value, usage(index)));
                }
            }
        }
        self.each(select.order_by.iter().flatten().map(|SortedColumn { expr, .. }| expr), Usage::Other);
        if let Some(Limit { expr, offset }) = &select.limit {
            self.each(std::iter::once(expr).chain(offset), Usage::Arithmetic);
        }
    }

    fn columns(&mut self, columns: &'a [ResultColumn], usage: &dyn Fn(usize) -> Usage<'a>) {
        // After a `*`, a column's position is not known.
        let mut counted = true;
        for (index, column) in columns.iter().enumerate() {
            let ResultColumn::Expr(value, alias) = column else {
                counted = false;
                continue;
            };
            self.expr(value, if counted { usage(index) } else { Usage::Other });
            if let Some(As::As(name) | As::Elided(name)) = alias {
                self.aliases.push((unquote(&name.0).to_lowercase(), Some(value)));
            }
        }
    }

    fn from(&mut self, from: &'a FromClause) {
        let joins = || from.joins.iter().flatten();
        for table in from.select.as_deref().into_iter().chain(joins().map(|join| &join.table)) {
            match table {
                SelectTable::Table(..) => {}
                SelectTable::TableCall(function, arguments, _) => {
                    let name = function.name.0.to_lowercase();
                    self.each(
                        arguments.iter().flatten(),
                        if name.starts_with("json") { Usage::AnyValue } else { Usage::Other },
                    );
                    self.unpacked
                        .extend(arguments.iter().flatten().take(1).filter(|_| name.ends_with("_each")));
                }
                SelectTable::Select(select, _) => self.select(select, &|_| Usage::Other),
                SelectTable::Sub(from, _) => self.from(from),
            }
        }
        for join in joins() {
            if let Some(JoinConstraint::On(condition)) = &join.constraint {
                self.expr(condition, Usage::Other);
            }
        }
    }

    fn each(&mut self, values: impl IntoIterator<Item = &'a Expr>, usage: Usage<'a>) {
        values.into_iter().for_each(|value| self.expr(value, usage));
    }

    fn compare(&mut self, left: &'a Expr, right: &'a Expr, usage: fn(&'a Expr) -> Usage<'a>) {
        match (left, right) {
            (Expr::Parenthesized(left), Expr::Parenthesized(right)) => {
                left.iter().zip(right).for_each(|(left, right)| self.compare(left, right, usage));
            }
            (value, Expr::Literal(Literal::Null)) => self.expr(value, Usage::AnyValue),
            _ => {
                self.expr(left, usage(right));
                self.expr(right, usage(left));
            }
        }
    }

    /// Compares one operand with several. That operand is walked only once, so that nesting takes linear time.
    fn compare_all(
        &mut self,
        left: &'a Expr,
        others: impl Iterator<Item = &'a Expr>,
        usage: fn(&'a Expr) -> Usage<'a>,
    ) {
        let mut others = others.peekable();
        self.expr(left, others.peek().map_or(Usage::Other, |first| usage(first)));
        others.for_each(|other| self.expr(other, usage(left)));
    }

    fn expr(&mut self, value: &'a Expr, usage: Usage<'a>) {
        use Operator::*;
        match value {
            Expr::Parenthesized(values) => return self.each(values, usage),
            Expr::Collate(value, _) => return self.expr(value, usage),
            Expr::Subquery(select) => return self.select(select, &|_| usage),
            Expr::Case { base, when_then_pairs, else_expr } => {
                let conditions = when_then_pairs.iter().map(|(when, _)| when);
                match base {
                    Some(base) => self.compare_all(base, conditions, Usage::Equated),
                    None => self.each(conditions, Usage::Other),
                }
                return self
                    .each(when_then_pairs.iter().map(|(_, then)| then).chain(else_expr.as_deref()), usage);
            }
            Expr::Binary(left, operator, right) => match operator {
                Equals | NotEquals | Is | IsNot => self.compare(left, right, Usage::Equated),
                Less | LessEquals | Greater | GreaterEquals => self.compare(left, right, Usage::Ordered),
                Add | Subtract | Multiply | Divide | Modulus => {
                    self.each([&**left, right], Usage::Arithmetic)
                }
                ArrowRight | ArrowRightShift => self.each([&**left, right], Usage::AnyValue),
                _ => self.each([&**left, right], Usage::Other),
            },
            Expr::Between { lhs, start, end, .. } => {
                self.compare_all(lhs, [&**start, end].into_iter(), Usage::Ordered)
            }
            Expr::InList { lhs, rhs, .. } => self.compare_all(lhs, rhs.iter().flatten(), Usage::Equated),
            Expr::InSelect { lhs, rhs, .. } => {
                self.expr(lhs, column(rhs, 0).map_or(Usage::Other, Usage::Equated));
                self.select(rhs, &|_| Usage::Equated(lhs));
            }
            Expr::InTable { lhs, .. } => self.expr(lhs, Usage::Other),
            Expr::Like { lhs, rhs, .. } => self.each([&**lhs, rhs], Usage::Other),
            Expr::Cast { expr, type_name } => {
                self.expr(
                    expr,
                    Usage::Cast(DeclaredType::of(type_name.as_ref().map_or("", |type_| &type_.name))),
                );
            }
            Expr::Exists(select) => self.select(select, &|_| Usage::AnyValue),
            Expr::IsNull(value) | Expr::NotNull(value) => self.expr(value, Usage::AnyValue),
            // The least integer is written as the negative of one that does not fit.
            Expr::Unary(_, value) if matches!(**value, Expr::Literal(Literal::Numeric(_))) => {}
            Expr::Unary(UnaryOperator::Negative, value) => self.expr(value, Usage::Arithmetic),
            Expr::Unary(_, value) => self.expr(value, Usage::Other),
            Expr::FunctionCall { name, args, filter_over, .. } => {
                let arguments = args.as_deref().unwrap_or_default();
                self.each(filter_over.iter().filter_map(|tail| tail.filter_clause.as_deref()), Usage::Other);
                match (&*name.0.to_lowercase(), arguments) {
                    ("coalesce" | "ifnull", _) => return self.each(arguments, usage),
                    ("iif", [condition, results @ ..]) => {
                        self.expr(condition, Usage::Other);
                        return self.each(results, usage);
                    }
                    ("min" | "max", [first, others @ ..]) => {
                        self.compare_all(first, others.iter(), Usage::Ordered)
                    }
                    ("sum" | "avg" | "total" | "abs" | "round", _) => self.each(arguments, Usage::Arithmetic),
                    (name, _) if name.starts_with("json") => self.each(arguments, Usage::AnyValue),
                    _ => self.each(arguments, Usage::Other),
                }
            }
            Expr::FunctionCallStar { filter_over, .. } => {
                self.each(filter_over.iter().filter_map(|tail| tail.filter_clause.as_deref()), Usage::Other);
            }
            _ => {}
        }
        self.all.push((value, usage));
    }
}

/// The expression of one of a result's columns.
pub(super) fn column(select: &Select, index: usize) -> Option<&Expr> {
    match &select.body.select {
        OneSelect::Select { columns, .. } => {
            let values = columns.iter().map_while(|column| match column {
                ResultColumn::Expr(value, _) => Some(value),
                _ => None,
            });
            values.into_iter().nth(index)
        }
        OneSelect::Values(rows) => rows.first()?.get(index),
    }
}

/// A name or a text without its quotes.
pub(super) fn unquote(token: &str) -> String {
    let inside = || token.get(1..token.len() - 1).unwrap_or_default();
    match token.chars().next() {
        Some('[') => inside().into(),
        Some(quote @ ('"' | '\'' | '`')) => inside().replace(&format!("{quote}{quote}"), &quote.to_string()),
        _ => token.into(),
    }
}
