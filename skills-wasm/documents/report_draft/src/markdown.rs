//! Escapes callers' text so that Markdown does not read it as markup.

/// Escapes text for a heading or a table cell, as a single line.
pub fn inline(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let chars: Vec<char> = line.chars().collect();
    let digits = chars.iter().take_while(|c| c.is_ascii_digit()).count();
    let mut escaped = String::with_capacity(line.len());
    for (at, &c) in chars.iter().enumerate() {
        let (before, after) = (at.checked_sub(1).map(|at| chars[at]), chars.get(at + 1).copied());
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '~' | '&' => true,
            '_' => !(before.is_some_and(char::is_alphanumeric) && after.is_some_and(char::is_alphanumeric)),
            '#' => at == 0 || after.is_none_or(|after| after == '#'),
            '-' | '+' | '=' => at == 0 && !after.is_some_and(char::is_alphanumeric),
            '.' | ')' => at == digits && at > 0 && after.is_none_or(|after| after == ' '),
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Escapes text, and keeps its line breaks.
pub fn paragraphs(text: &str) -> String {
    text.trim().lines().map(inline).collect::<Vec<_>>().join("\n")
}

pub fn table(columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let head =
        [line(columns.iter().map(|name| inline(name)).collect()), line(vec!["---".into(); columns.len()])];
    let body = rows.map(|cells| line(cells.iter().map(|cell| inline(cell)).collect()));
    head.into_iter().chain(body).collect::<Vec<_>>().join("\n")
}
