//! Parses a statement into a tree that means the same when it is printed again, and reads and builds parts of such trees.

use std::borrow::Cow;

use itertools::Itertools;
use rusqlite::fallible_iterator::FallibleIterator;
use sqlite3_parser::{
    ast::{As, Cmd, Expr, Literal, OneSelect, ResultColumn, Select, Stmt},
    lexer::{
        Scanner,
        sql::{Parser, TokenType, TokenType::*, Tokenizer},
    },
};

use crate::{QueryError, Result};

type Token<'a> = (TokenType, Cow<'a, str>);

pub(super) fn statement(sql: &str) -> Option<Stmt> {
    let (Cmd::Stmt(statement) | Cmd::Explain(statement) | Cmd::ExplainQueryPlan(statement)) = command(sql)?;
    Some(statement)
}

pub(super) fn command(sql: &str) -> Option<Cmd> {
    let mut tokens = tokens(sql)?;
    for index in 0..tokens.len() {
        if tokens[index].0 == TK_LIMIT {
            spell_offset(&mut tokens[index + 1..]);
        }
    }
    Parser::new(tokens.iter().map(|(_, text)| text).join(" ").as_bytes()).next().ok()?
}

pub(super) fn select(query: &str) -> Result<Box<Select>> {
    match statement(query) {
        Some(Stmt::Select(select)) => Ok(select),
        _ => Err(QueryError::Refused(format!("the arithmetic of `{query}` cannot be checked"))),
    }
}

/// Refuses a statement that has arithmetic. This is for SQL that SQLite accepts but the parser does not, and so
/// cannot be rewritten.
pub(super) fn refuse_arithmetic(sql: &str, what: &str) -> Result<()> {
    let mut scanner = Scanner::new(Tokenizer::new());
    let mut previous = (&[][..], TK_SEMI);
    while let Ok((_, Some((token, kind)), _)) = scanner.scan(sql.as_bytes()) {
        let computes = match kind {
            TK_PLUS | TK_MINUS | TK_SLASH | TK_REM | TK_CAST => true,
            TK_STAR => {
                !matches!(previous.1, TK_SELECT | TK_DISTINCT | TK_RETURNING | TK_COMMA | TK_DOT | TK_LP)
            }
            TK_LP => matches!(&*previous.0.to_ascii_lowercase(), b"sum" | b"total" | b"avg" | b"round"),
            _ => false,
        };
        if computes {
            return Err(QueryError::Refused(format!(
                "{what} has a form in which its arithmetic cannot be checked; write it in a simpler one"
            )));
        }
        previous = (token, kind);
    }
    Ok(())
}

/// Selects `results` from a query whose columns get new `names`. Only a common table expression can name them by
/// position, and the `where` keeps a following `on conflict` from being read as part of a join.
pub(super) fn with_column_names(query: Select, names: &str, results: &str) -> Result<Select> {
    let table = "\"skillet rows\"";
    let mut outer =
        select(&format!("WITH {table}({names}) AS (SELECT * FROM t) SELECT {results} FROM {table} WHERE 1"))?;
    if let Some(table) = outer.with.as_mut().and_then(|with| with.ctes.first_mut()) {
        *table.select = query;
    }
    Ok(*outer)
}

/// The expression of one of a result's columns. After a `*`, a column's position is not known.
pub(super) fn result_column(select: &Select, index: usize) -> Option<&Expr> {
    match &select.body.select {
        OneSelect::Select { columns, .. } => {
            let mut values = columns.iter().map_while(|column| match column {
                ResultColumn::Expr(value, _) => Some(value),
                _ => None,
            });
            values.nth(index)
        }
        OneSelect::Values(rows) => rows.first()?.get(index),
    }
}

pub(super) fn alias_name(alias: &Option<As>) -> Option<&str> {
    alias.as_ref().map(|(As::As(name) | As::Elided(name))| &*name.0)
}

pub(super) fn take(value: &mut Expr) -> Expr {
    std::mem::replace(value, Expr::Literal(Literal::Null))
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

pub(super) fn quoted(text: &str, quote: char) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &format!("{quote}{quote}")))
}

/// Tokenises a statement. Each bare `?` is given its number, because the tree would not record it.
fn tokens(sql: &str) -> Option<Vec<Token<'_>>> {
    let mut scanner = Scanner::new(Tokenizer::new());
    let mut tokens = Vec::new();
    let mut highest = 0_usize;
    while let (start, Some((_, kind)), end) = scanner.scan(sql.as_bytes()).ok()? {
        let mut text = Cow::from(sql.get(start..end)?);
        if text == "?" {
            text = format!("?{}", highest + 1).into();
        }
        highest = highest.max(text.strip_prefix('?').and_then(|number| number.parse().ok()).unwrap_or(0));
        tokens.push((kind, text));
    }
    Some(tokens)
}

/// Turns the `a, b` after a `limit` into `b offset a`, since the parser takes it for `a offset b`.
fn spell_offset(tokens: &mut [Token]) {
    let mut depth = 0_usize;
    let mut comma = None;
    let mut end = tokens.len();
    for (index, (kind, _)) in tokens.iter().enumerate() {
        match kind {
            TK_RP | TK_SEMI | TK_ON | TK_RETURNING if depth == 0 => {
                end = index;
                break;
            }
            TK_COMMA if depth == 0 => comma = Some(index),
            TK_LP => depth += 1,
            TK_RP => depth -= 1,
            _ => {}
        }
    }
    if let Some(comma) = comma {
        tokens[comma] = (TK_OFFSET, "OFFSET".into());
        tokens[..=comma].rotate_right(1);
        tokens[..end].rotate_left(comma + 1);
    }
}
