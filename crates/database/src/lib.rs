//! Runs a `database_query` step: one statement, with bound parameters, on a connection that the
//! operator has named. Numbers keep every digit in both directions.

mod error;
mod postgres;
mod query;
mod sqlite;

use std::collections::BTreeMap;

use anyhow::{Context, bail};
pub use query::Query;
use serde_json::Value;
use skillet_skill::{Failure, Name};
pub use sqlite::SqliteQuery;

use crate::{
    error::{QueryError, Result},
    query::Rows,
};

/// The granted databases. Each connects at first use, so one that is down does not stop a worker from starting.
#[derive(Default)]
pub struct Databases(BTreeMap<Name, Database>);

enum Database {
    Postgres(postgres::Server),
    Sqlite(sqlite::File),
}

impl Databases {
    /// Errors never quote the URL, which may hold a password.
    pub fn add(&mut self, name: Name, url: &str) -> anyhow::Result<()> {
        let database = match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => postgres::Server::new(url).map(Database::Postgres),
            Some(("sqlite", path)) => {
                sqlite::File::new(path.strip_prefix("//").unwrap_or(path)).map(Database::Sqlite)
            }
            _ => bail!("write the database {name} as postgres://USER:PASSWORD@HOST/NAME, or as sqlite:PATH"),
        };
        let database = database.with_context(|| format!("the database {name} cannot be used"))?;
        self.0.insert(name, database);
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }

    /// Returns `{columns, rows, row_count, truncated, max_rows, rows_affected}`. Dropping the future stops the query.
    pub async fn run(&self, name: &Name, query: Query) -> Result<Vec<u8>, Failure> {
        let timeout = query.timeout;
        let rows = match self.0.get(name) {
            // Both databases would read U+0000 as the end of the statement or of the value.
            _ if query.sql.contains('\0') => Err(QueryError::Refused("it holds the character U+0000".into())),
            _ if query.params.iter().filter_map(Value::as_str).any(|text| text.contains('\0')) => {
                Err(QueryError::BadValue("a text cannot hold the character U+0000".into()))
            }
            Some(Database::Postgres(server)) => server.run(&query).await,
            Some(Database::Sqlite(file)) => file.run(query).await,
            None => Err(QueryError::Refused("it is not granted".into())),
        };
        rows.map(Rows::into_json).map_err(|error| error.explain(name, timeout))
    }
}
