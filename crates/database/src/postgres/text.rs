//! Reads the few facts that are needed from a statement's text. The server does all the parsing.

/// How many semicolons are examined from the end. Trailing comments rarely hold more, and the statement still runs
/// if they do.
const LAST_SEMICOLONS: usize = 16;

/// Returns the statement's first keyword in lower case, or an empty string if the statement starts with a
/// parenthesis.
pub(super) fn first_word(sql: &str) -> String {
    skip_blanks(sql).chars().take_while(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect()
}

/// Whether the statement only acts on the statements that follow it in a session.
pub(super) fn is_session_statement(sql: &str) -> bool {
    let words =
        "abort begin commit declare end listen lock prepare release reset rollback savepoint set start";
    let first = first_word(sql);
    words.split(' ').any(|word| word == first)
}

/// Drops a final semicolon and the comments after it. A cut inside a string literal leaves the literal open, which
/// the server refuses.
pub(super) fn without_terminator(sql: &str) -> &str {
    let ends = sql.rmatch_indices(';').take(LAST_SEMICOLONS).map(|(at, _)| at);
    &sql[..ends.filter(|at| skip_blanks(&sql[*at..]).is_empty()).min().unwrap_or(sql.len())]
}

/// Skips spaces, semicolons and comments. PostgreSQL's block comments nest.
fn skip_blanks(mut sql: &str) -> &str {
    let mut depth = 0_usize;
    loop {
        if let Some(rest) = sql.strip_prefix("/*") {
            (sql, depth) = (rest, depth + 1);
        } else if let Some(rest) = sql.strip_prefix("*/").filter(|_| depth > 0) {
            (sql, depth) = (rest, depth - 1);
        } else if depth == 0 && sql.starts_with("--") {
            sql = sql.split_once(['\n', '\r']).map_or("", |(_, rest)| rest);
        } else {
            match sql.strip_prefix(|c: char| depth > 0 || c == ';' || c.is_ascii_whitespace()) {
                Some(rest) => sql = rest,
                None => return sql,
            }
        }
    }
}
