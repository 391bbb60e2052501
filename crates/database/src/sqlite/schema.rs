//! The declared types of the columns that a statement uses. SQLite itself takes them only as hints.

use std::collections::{BTreeMap, HashSet};

use rusqlite::{Connection, OptionalExtension, hooks::AuthAction};
use sqlite3_parser::ast::{DistinctNames, Name};

use super::syntax::{quoted, unquote};

/// The kind of value that a column's declared type names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DeclaredType {
    Integer,
    Real,
    Decimal,
    Text,
    Json,
    Blob,
    Untyped,
    /// Any other type, such as `date` or `boolean`, which some programs store as text and others as numbers.
    Other,
}

/// The tables and columns that a statement uses, also through views and triggers, as reported to SQLite's
/// authorizer.
#[derive(Default)]
pub(super) struct TableUsage {
    tables: BTreeMap<String, Access>,
    pub controls_transaction: bool,
}

#[derive(Default)]
pub(super) struct Access {
    pub read: HashSet<String>,
    updated: HashSet<String>,
    inserted: bool,
}

pub(super) struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    /// The `CREATE VIEW` statement, if this is a view.
    pub view: Option<String>,
    pub access: Access,
}

pub(super) struct Column {
    pub name: String,
    pub type_name: String,
    pub declared: DeclaredType,
    /// Generated and hidden columns take no value from an `INSERT`.
    pub is_ordinary: bool,
    pub is_hidden: bool,
}

/// Reads the columns of a table or a view.
pub(super) fn columns(connection: &Connection, table: &str) -> rusqlite::Result<Vec<Column>> {
    let mut describe =
        connection.prepare("SELECT name, type, hidden = 0, hidden = 1 FROM pragma_table_xinfo(?1)")?;
    let columns = describe.query_map([table], |row| {
        let (name, type_name, is_ordinary, is_hidden): (_, String, _, _) = row.try_into()?;
        Ok(Column { name, declared: DeclaredType::of(&type_name), type_name, is_ordinary, is_hidden })
    });
    columns?.collect()
}

/// The column that takes each value of an `INSERT` or a `SET`. With no names, every ordinary column takes one.
pub(super) fn targets<'a>(table: &'a [Column], names: Option<&DistinctNames>) -> Vec<Option<&'a Column>> {
    let find = |name: &Name| table.iter().find(|column| column.name.eq_ignore_ascii_case(&unquote(&name.0)));
    match names {
        Some(names) => names.iter().map(find).collect(),
        None => table.iter().filter(|column| column.is_ordinary).map(Some).collect(),
    }
}

impl DeclaredType {
    /// The first five tests are SQLite's rules of affinity, in their order.
    pub fn of(type_name: &str) -> Self {
        let name = type_name.to_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        match &*name {
            _ if has(&["point", "interval"]) => Self::Other,
            _ if has(&["int"]) => Self::Integer,
            _ if has(&["char", "clob", "text"]) => Self::Text,
            _ if has(&["blob"]) => Self::Blob,
            _ if has(&["real", "floa", "doub"]) => Self::Real,
            _ if has(&["numeric", "decimal"]) => Self::Decimal,
            "json" | "jsonb" => Self::Json,
            "" | "any" => Self::Untyped,
            _ => Self::Other,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Real | Self::Decimal)
    }
}

impl TableUsage {
    pub fn record(&mut self, action: &AuthAction) {
        match *action {
            AuthAction::Read { table_name, column_name } => {
                self.of(table_name).read.insert(column_name.into());
            }
            AuthAction::Update { table_name, column_name } => {
                self.of(table_name).updated.insert(column_name.into());
            }
            AuthAction::Insert { table_name } => self.of(table_name).inserted = true,
            AuthAction::Transaction { .. } | AuthAction::Savepoint { .. } => self.controls_transaction = true,
            _ => {}
        }
    }

    fn of(&mut self, table: &str) -> &mut Access {
        self.tables.entry(table.into()).or_default()
    }

    pub fn tables(self, connection: &Connection) -> rusqlite::Result<Vec<Table>> {
        let define = "SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ?1";
        let tables = self.tables.into_iter().map(|(name, access)| {
            let view = connection.query_one(define, [&name], |row| row.get(0)).optional()?;
            Ok(Table { columns: columns(connection, &name)?, name, view, access })
        });
        tables.collect()
    }
}

impl Table {
    /// Makes the statement fail if it stores in a column of numbers what a `STRICT` table would refuse, however
    /// the value was computed. The triggers last only as long as the connection.
    pub fn guard_numbers(&self, connection: &Connection) -> rusqlite::Result<()> {
        let numbers = self.columns.iter().filter(|column| column.is_ordinary && column.declared.is_number());
        let inserted: Vec<&Column> = numbers.clone().filter(|_| self.access.inserted).collect();
        let updated = numbers.filter(|column| self.access.updated.contains(&column.name)).collect();
        // Views, virtual tables and SQLite's own tables cannot have such triggers.
        let is_plain = "SELECT 1 FROM pragma_table_list(?1) WHERE type = 'table' AND name NOT LIKE 'sqlite^_%' ESCAPE '^'";
        for (event, columns) in [("INSERT", inserted), ("UPDATE", updated)] {
            if !columns.is_empty() && connection.prepare(is_plain)?.exists([&self.name])? {
                let trigger = quoted(&format!("skillet {event} {}", self.name), '"');
                let table = quoted(&self.name, '"');
                let checks: String = columns.iter().map(|column| column.check(event)).collect();
                let create =
                    format!("CREATE TEMP TRIGGER {trigger} AFTER {event} ON main.{table} BEGIN {checks} END");
                connection.execute_batch(&create)?;
            }
        }
        Ok(())
    }
}

impl Column {
    fn check(&self, event: &str) -> String {
        let name = quoted(&self.name, '"');
        let (wanted, wrong) = if self.declared == DeclaredType::Integer {
            ("a whole number of at most 64 bits", format!("typeof(new.{name}) NOT IN ('integer', 'null')"))
        } else {
            // Texts and blobs sort after every number, and 9e999 is infinity.
            ("a finite number", format!("+new.{name} >= 9e999 OR +new.{name} <= -9e999"))
        };
        let changed =
            if event == "UPDATE" { format!("AND new.{name} IS NOT old.{name}") } else { String::new() };
        let message =
            quoted(&format!("the column `{}` would get a value that is not {wanted}", self.name), '\'');
        format!("SELECT RAISE(ABORT, {message}) WHERE ({wrong}) {changed};")
    }
}
