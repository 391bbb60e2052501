//! Walks a statement, and lists each of its operands with the way that it is used.

use sqlite3_parser::ast::{
    CreateTableBody, DistinctNames, Expr, FromClause, IndexedColumn, InsertBody, JoinConstraint, Limit,
    Literal, OneSelect, Operator, QualifiedName, ResultColumn, Select, SelectTable, Set, Stmt, UnaryOperator,
    UpsertDo, With,
};

use super::{
    schema::{self, Column, DeclaredType, Table},
    syntax::{alias_name, result_column, unquote},
    values::Place,
};

/// Where an operand is used. A comparison holds the expression on its other side, whose kind is not yet known.
pub(super) type Usage<'a> = Place<&'a Expr>;
/// Either `Usage::Equated` or `Usage::Ordered`.
type Comparison<'a> = fn(&'a Expr) -> Usage<'a>;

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
        let columns_of = |table: &QualifiedName| {
            let name = unquote(&table.name.0);
            let table = tables.iter().find(|table| table.name.eq_ignore_ascii_case(&name));
            table.map_or(&[][..], |table| &table.columns)
        };
        let returning = match statement {
            Stmt::Select(select) | Stmt::CreateTable { body: CreateTableBody::AsSelect(select), .. } => {
                return self.select(select, &|_| Usage::AnyValue);
            }
            Stmt::CreateView { columns, select, .. } => return self.named(columns.as_deref(), select),
            Stmt::Insert { with, tbl_name, columns, body, returning, .. } => {
                let InsertBody::Select(select, upsert) = body else { return };
                self.with(with);
                self.select(select, &stored(columns_of(tbl_name), columns.as_ref()));
                for upsert in std::iter::successors(upsert.as_deref(), |upsert| upsert.next.as_deref()) {
                    if let UpsertDo::Set { sets, where_clause } = &upsert.do_clause {
                        self.assign(columns_of(tbl_name), sets);
                        self.each(where_clause, Usage::Other);
                    }
                }
                returning
            }
            Stmt::Update { with, tbl_name, sets, from, where_clause, returning, .. } => {
                self.with(with);
                from.iter().for_each(|from| self.from(from));
                self.assign(columns_of(tbl_name), sets);
                self.each(where_clause, Usage::Other);
                returning
            }
            Stmt::Delete { with, where_clause, returning, .. } => {
                self.with(with);
                self.each(where_clause, Usage::Other);
                returning
            }
            _ => return,
        };
        self.columns(returning.as_deref().unwrap_or_default(), &|_| Usage::AnyValue);
    }

    fn assign(&mut self, table: &[Column], sets: &'a [Set]) {
        for Set { col_names, expr } in sets {
            let usage = stored(table, Some(col_names));
            match expr {
                Expr::Subquery(select) => self.select(select, &usage),
                Expr::Parenthesized(values) => self.row(values, &usage),
                value => self.expr(value, usage(0)),
            }
        }
    }

    fn row(&mut self, values: &'a [Expr], usage: &dyn Fn(usize) -> Usage<'a>) {
        values.iter().enumerate().for_each(|(index, value)| self.expr(value, usage(index)));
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
            self.aliases.push((unquote(&name.col_name.0).to_lowercase(), result_column(select, index)));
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
                OneSelect::Values(rows) => rows.iter().for_each(|row| self.row(row, usage)),
            }
        }
        self.each(select.order_by.iter().flatten().map(|sorted| &sorted.expr), Usage::Other);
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
            self.aliases.extend(alias_name(alias).map(|name| (unquote(name).to_lowercase(), Some(value))));
        }
    }

    fn from(&mut self, from: &'a FromClause) {
        let joins = || from.joins.iter().flatten();
        for table in from.select.as_deref().into_iter().chain(joins().map(|join| &join.table)) {
            match table {
                SelectTable::Table(..) => {}
                SelectTable::TableCall(function, arguments, _) => {
                    let name = function.name.0.to_lowercase();
                    let arguments = arguments.as_deref().unwrap_or_default();
                    self.each(
                        arguments,
                        if name.starts_with("json") { Usage::AnyValue } else { Usage::Other },
                    );
                    self.unpacked.extend(arguments.first().filter(|_| name.ends_with("_each")));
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

    fn compare(&mut self, left: &'a Expr, right: &'a Expr, usage: Comparison<'a>) {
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
    fn compare_all(&mut self, left: &'a Expr, others: Vec<&'a Expr>, usage: Comparison<'a>) {
        self.expr(left, others.first().map_or(Usage::Other, |first| usage(first)));
        self.each(others, usage(left));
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
                    Some(base) => self.compare_all(base, conditions.collect(), Usage::Equated),
                    None => self.each(conditions, Usage::Other),
                }
                let results = when_then_pairs.iter().map(|(_, then)| then).chain(else_expr.as_deref());
                return self.each(results, usage);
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
            Expr::Between { lhs, start, end, .. } => self.compare_all(lhs, vec![start, end], Usage::Ordered),
            Expr::InList { lhs, rhs, .. } => {
                self.compare_all(lhs, rhs.iter().flatten().collect(), Usage::Equated)
            }
            Expr::InSelect { lhs, rhs, .. } => {
                self.expr(lhs, result_column(rhs, 0).map_or(Usage::Other, Usage::Equated));
                self.select(rhs, &|_| Usage::Equated(lhs));
            }
            Expr::InTable { lhs, .. } => self.expr(lhs, Usage::Other),
            Expr::Like { lhs, rhs, .. } => self.each([&**lhs, rhs], Usage::Other),
            Expr::Cast { expr, type_name } => {
                let declared = DeclaredType::of(type_name.as_ref().map_or("", |type_| &type_.name));
                self.expr(expr, Usage::Cast(declared));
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
                        self.compare_all(first, others.iter().collect(), Usage::Ordered)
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

/// Says, by position, what becomes of the values that are stored in the named columns of a table.
fn stored<'a>(table: &[Column], names: Option<&DistinctNames>) -> impl Fn(usize) -> Usage<'a> {
    let targets = schema::targets(table, names);
    move |index| match targets.get(index) {
        Some(Some(column)) => Usage::Stored(column.declared),
        _ => Usage::Other,
    }
}
