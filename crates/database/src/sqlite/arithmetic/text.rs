//! Reads from a statement's source text what its syntax tree does not keep.

use sqlite3_parser::{
    ast::Expr,
    lexer::{
        Scanner,
        sql::{TokenType::*, Tokenizer},
    },
};

use crate::QueryError;

pub(super) struct SourceText<'a> {
    sql: &'a str,
    /// The source in lower case and without spaces, which is all that a printed tree has in common with it.
    squeezed: String,
    /// The position in `sql` of each byte of `squeezed`.
    positions: Vec<usize>,
}

impl<'a> SourceText<'a> {
    pub fn new(sql: &'a str) -> Self {
        let positions = sql.bytes().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace());
        Self { sql, squeezed: squeeze(sql), positions: positions.map(|(position, _)| position).collect() }
    }

    /// An expression as its author wrote it, or else as the parser prints it.
    pub fn spelling(&self, value: &Expr) -> String {
        let printed = value.to_string();
        let wanted = squeeze(&printed);
        let written = self.squeezed.find(&wanted).and_then(|start| {
            let positions = self.positions.get(start..start + wanted.len())?;
            self.sql.get(*positions.first()?..=*positions.last()?)
        });
        written.map_or(printed, Into::into)
    }
}

fn squeeze(sql: &str) -> String {
    sql.split_ascii_whitespace().collect::<String>().to_ascii_lowercase()
}

/// Refuses a statement that has arithmetic. This is for SQL that SQLite accepts but the parser does not, and so
/// cannot be rewritten.
pub(super) fn refuse_arithmetic(sql: &str, what: &str) -> Result<(), QueryError> {
    let mut scanner = Scanner::new(Tokenizer::new());
    let mut previous = (&[][..], TK_SEMI);
    while let Ok((_, Some((token, kind)), _)) = scanner.scan(sql.as_bytes()) {
        let computes = match kind {
            TK_PLUS | TK_MINUS | TK_SLASH | TK_REM | TK_CAST => true,
            TK_STAR => {
                !matches!(previous.1, TK_SELECT | TK_DISTINCT | TK_RETURNING | TK_COMMA | TK_DOT | TK_LP)
            }
            TK_LP => ["sum", "total", "avg", "round"]
                .iter()
                .any(|name| name.as_bytes().eq_ignore_ascii_case(previous.0)),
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
