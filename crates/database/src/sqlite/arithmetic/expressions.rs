//! Replaces the arithmetic in an expression with calls, and works out the expression's type.

use itertools::Itertools;
use sqlite3_parser::ast::{
    Expr, FunctionCallOrder, FunctionTail, Id, Literal, Name, Operator, Over, TypeSize, UnaryOperator, Window,
};

use super::{
    functions::{self, Aggregation, Function},
    number::{Mode, Operation},
    rewriter::Rewriter,
    scope::{Type, key},
};
use crate::{
    Result,
    sqlite::{
        schema::DeclaredType,
        syntax::{self, take},
        values,
    },
};

impl Rewriter<'_> {
    /// Rewrites an expression whose value goes to SQLite, and so must be one of its numbers.
    pub fn expr(&mut self, value: &mut Expr) -> Result<Type> {
        // A cast also decides how SQLite compares the value, so it stays around the call.
        let cast = match &*value {
            Expr::Cast { type_name, .. } => type_name.clone(),
            _ => None,
        };
        let Some(type_) = self.computation(value)? else { return self.other(value) };
        let end =
            if type_.is_rounded || type_.mode == Mode::Real { Function::Nearest } else { Function::Exact };
        *value = call(end, [take(value)]);
        if cast.is_some() {
            *value = Expr::cast(take(value), cast);
        }
        self.changes += 1;
        Ok(type_)
    }

    /// Rewrites each value, and returns the type that they have in common.
    pub fn each<'e>(&mut self, values: impl IntoIterator<Item = &'e mut Expr>) -> Result<Type> {
        values.into_iter().try_fold(Type::default(), |common, value| Ok(common.with(self.expr(value)?)))
    }

    pub fn window(&mut self, window: &mut Window) -> Result<()> {
        self.each(window.partition_by.iter_mut().flatten())?;
        self.each(window.order_by.iter_mut().flatten().map(|sorted| &mut sorted.expr)).map(drop)
    }

    /// Rewrites an expression whose value goes to one of our functions, and so can keep every digit.
    fn operand(&mut self, value: &mut Expr) -> Result<Type> {
        match value {
            Expr::Parenthesized(values) if values.len() == 1 => self.operand(&mut values[0]),
            Expr::Literal(Literal::Numeric(digits)) if values::would_round(digits) => {
                *value = Expr::Literal(Literal::String(format!("'{digits}'").into()));
                Ok(Type::DECIMAL)
            }
            _ => self.computation(value)?.map_or_else(|| self.other(value), Ok),
        }
    }

    /// Rewrites an expression whose outermost operation is arithmetic. Returns `None`, and changes nothing, for any
    /// other.
    fn computation(&mut self, value: &mut Expr) -> Result<Option<Type>> {
        let (rewritten, type_) = match value {
            Expr::Binary(left, operator, right) => {
                let Some(operation) = operation(*operator) else { return Ok(None) };
                let mut type_ = self.operand(left)?.with(self.operand(right)?);
                type_.is_rounded |= operation == Operation::Divide;
                (call(Function::Binary(operation, type_.mode), [take(left), take(right)]), type_)
            }
            // The least integer is written as the negative of one that does not fit.
            Expr::Unary(UnaryOperator::Negative, inner)
                if !matches!(**inner, Expr::Literal(Literal::Numeric(_))) =>
            {
                let type_ = self.operand(inner)?;
                (call(Function::Binary(Operation::Subtract, type_.mode), [zero(), take(inner)]), type_)
            }
            Expr::Cast { expr, type_name: Some(name) } => match DeclaredType::of(&name.name) {
                DeclaredType::Text | DeclaredType::Blob => return Ok(None),
                declared => self.cast(expr, declared, name.size.clone())?,
            },
            Expr::FunctionCall { name, args: Some(arguments), order_by, filter_over, .. } => {
                let type_ = match (&*key(&name.0), &mut arguments[..]) {
                    ("sum", [item]) => self.aggregate(Aggregation::Sum, name, item)?,
                    ("total", [item]) => self.aggregate(Aggregation::Total, name, item)?,
                    ("avg", [item]) => self.aggregate(Aggregation::Average, name, item)?,
                    ("round", [number, places @ ..]) => {
                        let mode = self.operand(number)?.mode.max(Mode::Decimal);
                        self.each(places)?;
                        arguments.resize_with(2, zero);
                        *name = id(Function::Round);
                        Type { mode, is_rounded: false }
                    }
                    _ => return Ok(None),
                };
                self.tail(order_by.as_mut(), filter_over)?;
                return Ok(Some(type_));
            }
            _ => return Ok(None),
        };
        *value = rewritten;
        Ok(Some(type_))
    }

    fn aggregate(&mut self, how: Aggregation, name: &mut Id, item: &mut Expr) -> Result<Type> {
        let type_ = self.operand(item)?;
        if type_.mode == Mode::Real {
            *item = call(Function::ToReal, [take(item)]);
            return Ok(type_);
        }
        *name = id(how);
        Ok(match how {
            Aggregation::Sum => type_,
            Aggregation::Total => type_.with(Type::DECIMAL),
            Aggregation::Average => Type { mode: Mode::Decimal, is_rounded: true },
        })
    }

    fn cast(&mut self, value: &mut Expr, to: DeclaredType, size: Option<TypeSize>) -> Result<(Expr, Type)> {
        use DeclaredType::{Decimal, Integer, Real};
        let from = if matches!(to, Real | Decimal) { self.operand(value)? } else { self.expr(value)? };
        let type_ = Type { is_rounded: from.is_rounded && to == Decimal && size.is_none(), ..Type::of(to) };
        let value = take(value);
        let cast = match (to, size) {
            // A view keeps SQLite's truncation, because it was written for SQLite and a query's author cannot change
            // it.
            (Integer, _) if self.in_view => call(Function::Truncate, [value]),
            (Integer, _) => call(Function::ToInteger, [value]),
            (Real, _) => call(Function::ToReal, [value]),
            (Decimal, Some(TypeSize::MaxSize(precision))) => call(Function::Fit, [value, *precision, zero()]),
            (Decimal, Some(TypeSize::TypeSize(precision, scale))) => {
                call(Function::Fit, [value, *precision, *scale])
            }
            (Decimal, None) => call(Function::Read, [value]),
            _ => call(Function::ToOther, [value]),
        };
        Ok((cast, type_))
    }

    fn tail(&mut self, order: Option<&mut FunctionCallOrder>, tail: &mut Option<FunctionTail>) -> Result<()> {
        if let Some(FunctionCallOrder::SortList(sorted)) = order {
            self.each(sorted.iter_mut().map(|sorted| &mut sorted.expr))?;
        }
        let Some(FunctionTail { filter_clause, over_clause }) = tail else { return Ok(()) };
        self.each(filter_clause.as_deref_mut())?;
        match over_clause.as_deref_mut() {
            Some(Over::Window(window)) => self.window(window),
            _ => Ok(()),
        }
    }

    /// Rewrites what is inside an expression that computes nothing itself.
    fn other(&mut self, value: &mut Expr) -> Result<Type> {
        match value {
            Expr::Id(Id(name)) | Expr::Name(Name(name)) => return Ok(self.scope.column(None, name)),
            Expr::Qualified(table, name) => return Ok(self.scope.column(Some(&table.0), &name.0)),
            // There is only one database, and a view that has become a subquery is no longer in it.
            Expr::DoublyQualified(_, table, name) => {
                *value = Expr::Qualified(table.clone(), name.clone());
                return self.other(value);
            }
            Expr::Literal(Literal::Numeric(digits)) if digits.contains('.') => return Ok(Type::DECIMAL),
            Expr::Parenthesized(values) => return self.each(values),
            Expr::Collate(inner, _)
            | Expr::Unary(UnaryOperator::Negative | UnaryOperator::Positive, inner) => {
                return self.expr(inner);
            }
            Expr::Subquery(select) => {
                return Ok(self.select(select)?.first().map(|column| column.type_).unwrap_or_default());
            }
            Expr::Case { base, when_then_pairs, else_expr } => {
                self.each(when_then_pairs.iter_mut().map(|(when, _)| when).chain(base.as_deref_mut()))?;
                let results =
                    when_then_pairs.iter_mut().map(|(_, then)| then).chain(else_expr.as_deref_mut());
                return self.each(results);
            }
            Expr::FunctionCall { name, args, order_by, filter_over, .. } => {
                self.tail(order_by.as_mut(), filter_over)?;
                return self.function(&key(&name.0), args.as_deref_mut().unwrap_or_default());
            }
            Expr::FunctionCallStar { filter_over, .. } => self.tail(None, filter_over)?,
            Expr::Binary(left, _, right) => self.each([&mut **left, right]).map(drop)?,
            Expr::Between { lhs, start, end, .. } => self.each([&mut **lhs, start, end]).map(drop)?,
            Expr::Like { lhs, rhs, escape, .. } => {
                self.each([&mut **lhs, rhs].into_iter().chain(escape.as_deref_mut()))?;
            }
            Expr::InList { lhs, rhs, .. } => {
                self.each(rhs.iter_mut().flatten().chain([&mut **lhs])).map(drop)?
            }
            // `in TABLE` is short for a query, and only in a query can a view be replaced.
            Expr::InTable { lhs, not, rhs, args } => {
                let schema = rhs.db_name.as_ref().map(|schema| format!("{}.", schema.0)).unwrap_or_default();
                let arguments = args.as_ref().map(|values| format!("({})", values.iter().join(", ")));
                let query = format!("SELECT * FROM {schema}{}{}", rhs.name.0, arguments.unwrap_or_default());
                *value = Expr::in_select(take(lhs), *not, *syntax::select(&query)?);
                return self.other(value);
            }
            Expr::InSelect { lhs, rhs, .. } => self.expr(lhs).and_then(|_| self.select(rhs)).map(drop)?,
            Expr::Exists(select) => self.select(select).map(drop)?,
            Expr::Cast { expr: inner, .. } | Expr::Unary(_, inner) => self.expr(inner).map(drop)?,
            Expr::IsNull(inner) | Expr::NotNull(inner) => self.expr(inner).map(drop)?,
            Expr::Literal(_) | Expr::Variable(_) | Expr::Raise(..) => {}
        }
        Ok(Type::default())
    }

    fn function(&mut self, name: &str, arguments: &mut [Expr]) -> Result<Type> {
        match (name, arguments) {
            ("abs" | "sign", [number]) => {
                *number = Expr::Binary(Box::new(take(number)), Operator::Add, Box::new(zero()));
                self.expr(number)
            }
            ("iif" | "if", [condition, results @ ..]) => {
                self.expr(condition).and_then(|_| self.each(results))
            }
            (_, arguments) => self.each(arguments).map(|common| match name {
                "coalesce" | "ifnull" | "nullif" | "min" | "max" | "lag" | "lead" | "first_value"
                | "last_value" | "nth_value" | "likely" | "unlikely" => common,
                "julianday" | "percent_rank" | "cume_dist" | "bm25" => Type::REAL,
                _ => Type::default(),
            }),
        }
    }
}

fn operation(operator: Operator) -> Option<Operation> {
    Some(match operator {
        Operator::Add => Operation::Add,
        Operator::Subtract => Operation::Subtract,
        Operator::Multiply => Operation::Multiply,
        Operator::Divide => Operation::Divide,
        Operator::Modulus => Operation::Modulus,
        _ => return None,
    })
}

fn call<const N: usize>(function: Function, arguments: [Expr; N]) -> Expr {
    let (name, args) = (id(function), Some(arguments.into()));
    Expr::FunctionCall { name, distinctness: None, args, order_by: None, filter_over: None }
}

fn id(function: impl std::fmt::Debug) -> Id {
    Id(syntax::quoted(&functions::name(function), '"').into())
}

fn zero() -> Expr {
    Expr::Literal(Literal::Numeric("0".into()))
}
