//! Checks a statement's types, and binds each parameter as its use needs.
//!
//! SQLite converts or compares any two values without complaint: every text is greater than every number, `'abc'`
//! adds as 0, and a list is only its JSON text. What PostgreSQL would refuse for its types is refused here,
//! wherever the declared columns, the parameters and the functions tell the types.

use std::collections::{HashMap, HashSet};

use rusqlite::{Statement, types::Value as Sql};
use serde_json::Value;
use sqlite3_parser::ast::{Expr, Literal, Operator, Stmt, UnaryOperator};

use super::{
    operands::{self, Operands, Usage, unquote},
    schema::{Column, DeclaredType, Table},
    syntax,
    values::{self, Kind, Place},
};
use crate::QueryError;

const NUMBER_FUNCTIONS: [&str; 16] = [
    "abs",
    "avg",
    "count",
    "dense_rank",
    "instr",
    "json_array_length",
    "julianday",
    "length",
    "octet_length",
    "rank",
    "round",
    "row_number",
    "sign",
    "sum",
    "total",
    "unixepoch",
];
const TEXT_FUNCTIONS: [&str; 14] = [
    "concat",
    "concat_ws",
    "format",
    "group_concat",
    "hex",
    "lower",
    "ltrim",
    "printf",
    "replace",
    "rtrim",
    "strftime",
    "substr",
    "trim",
    "upper",
];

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
) -> Result<Vec<Sql>, QueryError> {
    let wanted = numbers(statement)?.into_iter().max().unwrap_or(0);
    if wanted != params.len() {
        return Err(QueryError::wrong_count(wanted, params.len()));
    }
    // SQLite has accepted the statement. If the parser does not, no parameter's use is known.
    let parsed = syntax::statement(sql);
    let operands = parsed.as_ref().map(|parsed| Operands::of(parsed, tables)).unwrap_or_default();
    // SQLite gives `?1` the place of the first parameter that it met, which may be `$2`.
    let styles = operands.all.iter().filter_map(|(value, _)| match value {
        Expr::Variable(name) => Some(name.starts_with('$')),
        _ => None,
    });
    if styles.collect::<HashSet<_>>().len() > 1 {
        return Err(QueryError::Refused(
            "write parameters as $1, $2 and so on, with no `?` among them".into(),
        ));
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
    (1..)
        .zip(params.iter().zip(&places))
        .map(|(number, (value, places))| values::bind(number, value, places))
        .collect()
}

pub(super) fn bind(statement: &mut Statement, values: &[Sql]) -> Result<(), QueryError> {
    for (index, number) in (1_usize..).zip(numbers(statement)?) {
        let value = values.get(number - 1).ok_or_else(|| QueryError::wrong_count(number, values.len()))?;
        statement.raw_bind_parameter(index, value)?;
    }
    Ok(())
}

/// The number of the value for each of SQLite's parameters. To SQLite, `$2` is only a name.
fn numbers(statement: &Statement) -> Result<Vec<usize>, QueryError> {
    let names: Vec<Option<&str>> =
        (1..=statement.parameter_count()).map(|index| statement.parameter_name(index)).collect();
    if names.iter().flatten().all(|name| name.starts_with('?')) {
        return Ok((1..=names.len()).collect());
    }
    let number = |name: Option<&str>| {
        let number = name.and_then(|name| name.strip_prefix('$')?.parse().ok()).filter(|number| *number > 0);
        number.ok_or_else(|| {
            let name = name.unwrap_or("?");
            QueryError::Refused(format!(
                "write parameters as $1, $2 and so on, and casts as cast($1 as TYPE), not `{name}`"
            ))
        })
    };
    names.into_iter().map(number).collect()
}

/// The position in `params` of a parameter.
fn index(value: &Expr) -> Option<usize> {
    let Expr::Variable(name) = value else { return None };
    name.trim_start_matches('$').parse::<usize>().ok()?.checked_sub(1)
}

impl<'a> Checker<'a> {
    fn new(params: &'a [Value], tables: &[Table], operands: &Operands) -> Self {
        let mut checker = Self { params, columns: HashMap::new() };
        for table in tables {
            // A view's computed columns have no declared type, and get their kinds from its definition below.
            let is_typed =
                |column: &&Column| table.view.is_none() || column.declared != DeclaredType::Untyped;
            for column in table.columns.iter().filter(|column| column.is_read).filter(is_typed) {
                let is_item = matches!(&*table.name, "json_each" | "jsonb_each") && column.name == "value";
                let kind =
                    if is_item { checker.items(&operands.unpacked) } else { Kind::Column(column.declared) };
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
        let items =
            lists.iter().flat_map(|list| match index(list).and_then(|index| self.params.get(index)) {
                Some(Value::Array(items)) => {
                    items.iter().filter(|item| !item.is_null()).map(Kind::of).collect()
                }
                _ => vec![Kind::Unknown],
            });
        items.reduce(Kind::or).unwrap_or(Kind::Unknown)
    }

    fn kind(&self, value: &Expr) -> Kind {
        let column =
            |name: &str| self.columns.get(&unquote(name).to_lowercase()).copied().unwrap_or(Kind::Unknown);
        let first = |values: &[Expr]| values.first().map_or(Kind::Unknown, |first| self.kind(first));
        match value {
            Expr::Id(name) => column(&name.0),
            Expr::Name(name) | Expr::Qualified(_, name) | Expr::DoublyQualified(_, _, name) => {
                column(&name.0)
            }
            Expr::Variable(_) => {
                index(value).and_then(|index| self.params.get(index)).map_or(Kind::Unknown, Kind::of)
            }
            Expr::Literal(Literal::Numeric(_)) | Expr::Unary(UnaryOperator::Negative, _) => Kind::Number,
            Expr::Literal(Literal::String(_)) | Expr::Binary(_, Operator::Concat, _) => Kind::Text,
            Expr::Literal(Literal::CurrentDate | Literal::CurrentTime | Literal::CurrentTimestamp) => {
                Kind::Time
            }
            Expr::Binary(
                _,
                Operator::Add
                | Operator::Subtract
                | Operator::Multiply
                | Operator::Divide
                | Operator::Modulus,
                _,
            ) => Kind::Number,
            Expr::Cast { type_name: Some(type_), .. } => Kind::Column(DeclaredType::of(&type_.name)),
            Expr::Collate(value, _) => self.kind(value),
            Expr::Parenthesized(values) if values.len() == 1 => first(values),
            Expr::Subquery(select) => {
                operands::column(select, 0).map_or(Kind::Unknown, |value| self.kind(value))
            }
            Expr::Case { when_then_pairs, else_expr, .. } => {
                let results = when_then_pairs.iter().map(|(_, then)| then).chain(else_expr.as_deref());
                results.map(|result| self.kind(result).computed()).reduce(Kind::or).unwrap_or(Kind::Unknown)
            }
            Expr::FunctionCallStar { .. } => Kind::Number,
            Expr::FunctionCall { name, args, .. } => match &*name.0.to_lowercase() {
                "min" | "max" | "coalesce" | "ifnull" | "nullif" => {
                    first(args.as_deref().unwrap_or_default()).computed()
                }
                "date" | "time" | "datetime" => Kind::Time,
                name if NUMBER_FUNCTIONS.contains(&name) => Kind::Number,
                name if TEXT_FUNCTIONS.contains(&name) => Kind::Text,
                _ => Kind::Unknown,
            },
            _ => Kind::Unknown,
        }
    }

    /// Checks an operand that is not a parameter.
    fn check(&self, value: &Expr, usage: Usage, place: Place) -> Result<(), QueryError> {
        let checked = match (value, usage) {
            (Expr::Literal(Literal::String(text)), _) => values::check_text(&unquote(text), place),
            (Expr::Literal(Literal::Numeric(digits)), _) => values::check_number(digits, place),
            // A literal or a parameter on the other side is judged by its value.
            (_, Usage::Equated(other) | Usage::Ordered(other))
                if matches!(
                    other,
                    Expr::Variable(_) | Expr::Literal(Literal::String(_) | Literal::Numeric(_))
                ) =>
            {
                Ok(())
            }
            _ => values::check_kind(self.kind(value), place),
        };
        checked.map_err(|why| {
            QueryError::Refused(format!("`{}` {why}", skillet_skill::text::clip(&value.to_string(), 100)))
        })
    }
}
