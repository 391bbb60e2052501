//! Reads from a statement's source text what its syntax tree does not keep.

use sqlite3_parser::ast::Expr;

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
