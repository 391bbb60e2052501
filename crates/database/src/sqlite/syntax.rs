//! Parses a statement into a tree that means the same when it is printed again.

use std::borrow::Cow;

use rusqlite::fallible_iterator::FallibleIterator;
use sqlite3_parser::{
    ast::{Cmd, Stmt},
    lexer::{
        Scanner,
        sql::{Parser, TokenType, TokenType::*, Tokenizer},
    },
};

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
    let words: Vec<_> = tokens.into_iter().map(|(_, text)| text).collect();
    Parser::new(words.join(" ").as_bytes()).next().ok()?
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
