//! Resolves a name to its column's type as SQLite resolves it, since two tables may use one name for different
//! types.

use super::number::Mode;
use crate::sqlite::{schema::DeclaredType, syntax::unquote};

#[derive(Clone, Copy, Default)]
pub(super) struct Type {
    pub mode: Mode,
    /// Whether the value comes from a quotient, in which case losing its last digits is not an error.
    pub is_rounded: bool,
}

#[derive(Clone)]
pub(super) struct Column {
    /// The name, normalised by [`key`].
    pub name: String,
    pub type_: Type,
    /// Whether `*` omits the column, as it does the second column of a `using`.
    pub is_hidden: bool,
}

/// A table, a view or a subquery that a query reads, or the query's own result.
pub(super) struct Source {
    pub name: Option<String>,
    pub columns: Vec<Column>,
}

#[derive(Default)]
pub(super) struct Scope {
    /// The sources of each enclosing query, the innermost last.
    pub queries: Vec<Vec<Source>>,
    /// The common table expressions, the innermost last.
    pub common: Vec<Source>,
}

impl Type {
    pub const DECIMAL: Self = Self { mode: Mode::Decimal, is_rounded: false };
    pub const REAL: Self = Self { mode: Mode::Real, is_rounded: false };

    pub fn of(declared: DeclaredType) -> Self {
        match declared {
            DeclaredType::Decimal => Self::DECIMAL,
            DeclaredType::Real => Self::REAL,
            _ => Self::default(),
        }
    }

    pub fn with(self, other: Self) -> Self {
        Self { mode: self.mode.max(other.mode), is_rounded: self.is_rounded || other.is_rounded }
    }
}

impl Column {
    pub fn new(name: String, type_: Type) -> Self {
        Self { name, type_, is_hidden: false }
    }
}

impl Scope {
    pub fn sources(&self) -> &[Source] {
        self.queries.last().map_or(&[], |sources| sources)
    }

    pub fn add(&mut self, source: Source) {
        if let Some(sources) = self.queries.last_mut() {
            sources.push(source);
        }
    }

    pub fn column(&self, table: Option<&str>, name: &str) -> Type {
        let (table, name) = (table.map(key), key(name));
        let sources =
            self.queries.iter().rev().flatten().filter(|source| table.is_none() || source.name == table);
        let found = sources.flat_map(|source| &source.columns).find(|column| column.name == name);
        found.map(|column| column.type_).unwrap_or_default()
    }

    pub fn common_table(&self, name: &str) -> Option<Vec<Column>> {
        let name = Some(key(name));
        self.common.iter().rfind(|table| table.name == name).map(|table| table.columns.clone())
    }
}

/// A name from a statement, in the form in which SQLite compares it.
pub(super) fn key(name: &str) -> String {
    unquote(name).to_ascii_lowercase()
}

/// Gives the columns new names, by position.
pub(super) fn renamed(columns: &[Column], names: impl Iterator<Item = String>) -> Vec<Column> {
    let type_ = |index| columns.get(index).map(|column: &Column| column.type_).unwrap_or_default();
    names.enumerate().map(|(index, name)| Column::new(name, type_(index))).collect()
}
