//! Checks a statement's types, and binds each parameter as its use needs.
//!
//! SQLite converts or compares any two values without complaint: every text is greater than every number, `'abc'`
//! adds as 0, and a list is only its JSON text. What PostgreSQL would refuse for its types is refused here,
//! wherever the declared columns, the parameters and the functions tell the types.

use std::collections::HashMap;

use itertools::Itertools;
use rusqlite::{Statement, types::Value as Sql};
use serde_json::Value;
use skillet_skill::text::clip;
use sqlite3_parser::ast::{Expr, Id, Literal, Name, Operator, Stmt, UnaryOperator};

use super::{
    operands::{Operands, Usage},
    schema::{DeclaredType, Table},
    syntax::{self, result_column, unquote},
    values::{self, Kind, Place},
};
use crate::{QueryError, Result};

struct Checker<'a> {
    params: &'a [Value],
    /// Each column's kind, by lower-case name. A name that refers to columns of different kinds is `Unknown`.
    columns: HashMap<String, Kind>,
}

/// Checks the statement, and returns the values to pass to [`bind`].
pub(super) fn check(
    statement: &Statement,
    sql: &str,
    params: &[Value],
    tables: &[Table],
) -> Result<Vec<Sql>> {
    let wanted = numbers(statement)?.into_iter().max().unwrap_or(0);
    if wanted != params.len() {
        return Err(QueryError::wrong_count(wanted, params.len()));
    }
    // SQLite has accepted the statement. If the parser does not, no parameter's use is known.
    let parsed = syntax::statement(sql);
    let operands = parsed.as_ref().map(|parsed| Operands::of(parsed, tables)).unwrap_or_default();
    // SQLite gives `?1` the place of the first parameter that it met, which may be `$2`.
    let mut styles = operands.all.iter().filter_map(|(value, _)| Some(variable(value)?.starts_with('$')));
    if !styles.all_equal() {
        let why = "write parameters as $1, $2 and so on, with no `?` among them";
        return Err(QueryError::Refused(why.into()));
    }
    let checker = Checker::new(params, tables, &operands);

    let mut places = vec![Vec::new(); params.len()];
    for (value, usage) in operands.all {
        let place = match usage {
            Usage::Equated(other) => Place::Equated(checker.kind(other)),
            Usage::Ordered(other) => Place::Ordered(checker.kind(other)),
            Usage::Arithmetic => Place::Arithmetic,
            Usage::Stored(declared) => Place::Stored(declared),
            Usage::Cast(declared) => Place::Cast(declared),
            Usage::AnyValue => Place::AnyValue,
            Usage::Other => Place::Other,
        };
        match index(value).and_then(|index| places.get_mut(index)) {
            Some(places) => places.push(place),
            None => checker.check(value, usage, place)?,
        }
    }
    let uses = params.iter().zip(&places);
    (1..).zip(uses).map(|(number, (value, places))| values::bind(number, value, places)).collect()
}

pub(super) fn bind(statement: &mut Statement, values: &[Sql]) -> Result<()> {
    for (index, number) in (1_usize..).zip(numbers(statement)?) {
        let value = values.get(number - 1).ok_or_else(|| QueryError::wrong_count(number, values.len()))?;
        statement.raw_bind_parameter(index, value)?;
    }
    Ok(())
}

/// The number of the value for each of SQLite's parameters. To SQLite, `$2` is only a name.
fn numbers(statement: &Statement) -> Result<Vec<usize>> {
    let names = (1..=statement.parameter_count()).map(|index| statement.parameter_name(index).unwrap_or("?"));
    if names.clone().all(|name| name.starts_with('?')) {
        return Ok((1..=statement.parameter_count()).collect());
    }
    let number = |name: &str| match name.strip_prefix('$').map(str::parse) {
        Some(Ok(number @ 1..)) => Ok(number),
        _ => Err(QueryError::Refused(format!(
            "write parameters as $1, $2 and so on, and casts as cast($1 as TYPE), not `{name}`"
        ))),
    };
    names.map(number).collect()
}

fn variable(value: &Expr) -> Option<&str> {
    if let Expr::Variable(name) = value { Some(name) } else { None }
}

/// The position in `params` of a parameter.
fn index(value: &Expr) -> Option<usize> {
    variable(value)?.trim_start_matches('$').parse::<usize>().ok()?.checked_sub(1)
}

impl<'a> Checker<'a> {
    fn new(params: &'a [Value], tables: &[Table], operands: &Operands) -> Self {
        let mut checker = Self { params, columns: HashMap::new() };
        for table in tables {
            for column in table.columns.iter().filter(|column| table.access.read.contains(&column.name)) {
                let kind = match (&*table.name, &*column.name) {
                    // A view's computed columns have no declared type, and get their kinds from its definition below.
                    _ if table.view.is_some() && column.declared == DeclaredType::Untyped => continue,
                    ("json_each" | "jsonb_each", "value") => checker.items(&operands.unpacked),
                    _ => Kind::Column(column.declared),
                };
                checker.define(column.name.to_lowercase(), kind);
            }
        }
        let views: Vec<Stmt> =
            tables.iter().filter_map(|table| syntax::statement(table.view.as_ref()?)).collect();
        let in_views: Vec<_> = views.iter().flat_map(|view| Operands::of(view, tables).aliases).collect();
        for (name, value) in in_views.iter().chain(&operands.aliases) {
            checker.define(name.clone(), value.map_or(Kind::Unknown, |value| checker.kind(value)));
        }
        checker
    }

    fn define(&mut self, name: String, kind: Kind) {
        let known = self.columns.entry(name).or_insert(kind);
        *known = known.or(kind);
    }

    /// The kind of the items of the lists that `json_each` is given.
    fn items(&self, lists: &[&Expr]) -> Kind {
        let items = lists.iter().flat_map(|list| match self.param(list) {
            Some(Value::Array(items)) => items.iter().filter(|item| !item.is_null()).map(Kind::of).collect(),
            _ => vec![Kind::Unknown],
        });
        items.reduce(Kind::or).unwrap_or(Kind::Unknown)
    }

    fn param(&self, value: &Expr) -> Option<&Value> {
        self.params.get(index(value)?)
    }

    fn kind(&self, value: &Expr) -> Kind {
        use Operator::{Add, Concat, Divide, Modulus, Multiply, Subtract};
        let column = |name| self.columns.get(&unquote(name).to_lowercase()).copied().unwrap_or(Kind::Unknown);
        let kind_of = |value: Option<&Expr>| value.map_or(Kind::Unknown, |value| self.kind(value));
        match value {
            Expr::Id(Id(name)) | Expr::Name(Name(name)) => column(name),
            Expr::Qualified(_, name) | Expr::DoublyQualified(_, _, name) => column(&name.0),
            Expr::Variable(_) => self.param(value).map_or(Kind::Unknown, Kind::of),
            Expr::Literal(Literal::Numeric(_)) | Expr::Unary(UnaryOperator::Negative, _) => Kind::Number,
            Expr::Literal(Literal::String(_)) | Expr::Binary(_, Concat, _) => Kind::Text,
            Expr::Literal(Literal::CurrentDate | Literal::CurrentTime | Literal::CurrentTimestamp) => {
                Kind::Time
            }
            Expr::Binary(_, Add | Subtract | Multiply | Divide | Modulus, _) => Kind::Number,
            Expr::Cast { type_name: Some(type_), .. } => Kind::Column(DeclaredType::of(&type_.name)),
            Expr::Collate(value, _) => self.kind(value),
            Expr::Parenthesized(values) if values.len() == 1 => kind_of(values.first()),
            Expr::Subquery(select) => kind_of(result_column(select, 0)),
            Expr::Case { when_then_pairs, else_expr, .. } => {
                let results = when_then_pairs.iter().map(|(_, then)| then).chain(else_expr.as_deref());
                results.map(|result| self.kind(result).computed()).reduce(Kind::or).unwrap_or(Kind::Unknown)
            }
            Expr::FunctionCallStar { .. } => Kind::Number,
            Expr::FunctionCall { name, args, .. } => match &*name.0.to_lowercase() {
                "min" | "max" | "coalesce" | "ifnull" | "nullif" => {
                    kind_of(args.iter().flatten().next()).computed()
                }
                "date" | "time" | "datetime" => Kind::Time,
                "abs" | "avg" | "count" | "dense_rank" | "instr" | "json_array_length" | "julianday"
                | "length" | "octet_length" | "rank" | "round" | "row_number" | "sign" | "sum" | "total"
                | "unixepoch" => Kind::Number,
                "concat" | "concat_ws" | "format" | "group_concat" | "hex" | "lower" | "ltrim" | "printf"
                | "replace" | "rtrim" | "strftime" | "substr" | "trim" | "upper" => Kind::Text,
                _ => Kind::Unknown,
            },
            _ => Kind::Unknown,
        }
    }

    /// Checks an operand that is not a parameter.
    fn check(&self, value: &Expr, usage: Usage, place: Place) -> Result<()> {
        let has_value = |other: &Expr| {
            matches!(other, Expr::Variable(_) | Expr::Literal(Literal::String(_) | Literal::Numeric(_)))
        };
        let checked = match (value, usage) {
            (Expr::Literal(Literal::String(text)), _) => values::check_text(&unquote(text), place),
            (Expr::Literal(Literal::Numeric(digits)), _) => values::check_number(digits, place),
            // A literal or a parameter on the other side is judged by its value.
            (_, Usage::Equated(other) | Usage::Ordered(other)) if has_value(other) => Ok(()),
            _ => values::check_kind(self.kind(value), place),
        };
        checked.map_err(|why| QueryError::Refused(format!("`{}` {why}", clip(&value.to_string(), 100))))
    }
}
