//! The declared types of the columns that a statement uses. SQLite itself takes them only as hints.

use std::collections::{BTreeMap, HashSet};

use rusqlite::{Connection, OptionalExtension, hooks::AuthAction};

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
struct Access {
    read: HashSet<String>,
    updated: HashSet<String>,
    inserted: bool,
}

pub(super) struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    /// The `CREATE VIEW` statement, if this is a view.
    pub view: Option<String>,
    inserted: bool,
}

pub(super) struct Column {
    pub name: String,
    pub declared: DeclaredType,
    pub is_read: bool,
    /// Generated and hidden columns take no value from an `INSERT`.
    pub is_ordinary: bool,
    is_updated: bool,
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
        let mut describe = connection.prepare("SELECT name, type, hidden FROM pragma_table_xinfo(?1)")?;
        let mut define =
            connection.prepare("SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ?1")?;
        let tables = self.tables.into_iter().map(|(name, access)| {
            let view = define.query_one([&name], |row| row.get(0)).optional()?;
            let columns = describe.query_map([&name], |row| {
                let name: String = row.get(0)?;
                Ok(Column {
                    declared: DeclaredType::of(&row.get::<_, String>(1)?),
                    is_read: access.read.contains(&name),
                    is_ordinary: row.get::<_, i64>(2)? == 0,
                    is_updated: access.updated.contains(&name),
                    name,
                })
            });
            Ok(Table { columns: columns?.collect::<Result<_, _>>()?, name, view, inserted: access.inserted })
        });
        tables.collect()
    }
}

impl Table {
    /// Makes the statement fail if it stores in a column of numbers what a `STRICT` table would refuse, however
    /// the value was computed. The triggers last only as long as the connection.
    pub fn guard_numbers(&self, connection: &Connection) -> rusqlite::Result<()> {
        let numbers =
            || self.columns.iter().filter(|column| column.is_ordinary && column.declared.is_number());
        let inserted: Vec<&Column> = numbers().filter(|_| self.inserted).collect();
        let updated: Vec<&Column> = numbers().filter(|column| column.is_updated).collect();
        if inserted.is_empty() && updated.is_empty() {
            return Ok(());
        }
        // Views, virtual tables and SQLite's own tables cannot have such triggers.
        let is_plain = "SELECT 1 FROM pragma_table_list(?1) WHERE type = 'table' AND name NOT LIKE 'sqlite^_%' ESCAPE '^'";
        if !connection.prepare(is_plain)?.exists([&self.name])? {
            return Ok(());
        }
        for (event, columns) in [("INSERT", inserted), ("UPDATE", updated)] {
            let checks: String = columns.iter().map(|column| column.check(event)).collect();
            if !checks.is_empty() {
                let (trigger, table) =
                    (quoted(&format!("skillet {event} {}", self.name), '"'), quoted(&self.name, '"'));
                connection.execute_batch(&format!(
                    "CREATE TEMP TRIGGER {trigger} AFTER {event} ON main.{table} BEGIN {checks} END"
                ))?;
            }
        }
        Ok(())
    }
}

impl Column {
    fn check(&self, event: &str) -> String {
        let name = quoted(&self.name, '"');
        let (wanted, wrong) = match self.declared {
            DeclaredType::Integer => (
                "a whole number of at most 64 bits",
                format!("typeof(new.{name}) NOT IN ('integer', 'null')"),
            ),
            // Texts and blobs sort after every number, and 9e999 is infinity.
            _ => ("a finite number", format!("+new.{name} >= 9e999 OR +new.{name} <= -9e999")),
        };
        let changed =
            if event == "UPDATE" { format!("AND new.{name} IS NOT old.{name}") } else { String::new() };
        let message =
            quoted(&format!("the column `{}` would get a value that is not {wanted}", self.name), '\'');
        format!("SELECT RAISE(ABORT, {message}) WHERE ({wrong}) {changed};")
    }
}

pub(super) fn quoted(text: &str, quote: char) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &format!("{quote}{quote}")))
}
