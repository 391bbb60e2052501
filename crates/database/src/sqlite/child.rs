//! Runs one query inside the child process, with access to no file but the granted database.

use std::{
    io::Read,
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rusqlite::{
    Connection, ErrorCode, OpenFlags, Statement,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillet_isolate::{Job, Limits};

use super::{arithmetic, schema::TableUsage, types, values};
use crate::{Query, QueryError, Result, query::Rows};

/// Other pragmas can change the file's settings, or those of the whole process.
const ALLOWED_PRAGMAS: [&str; 6] =
    ["table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list"];
/// How long a commit may run past the query's time limit, since killing a commit leaves its outcome in doubt.
pub(super) const COMMIT_GRACE: Duration = Duration::from_secs(5);
const MEMORY_BYTES: u64 = 512 << 20;
/// A write that fits in this cache touches the file only at its commit, so killing it leaves no journal to roll
/// back.
const WRITE_CACHE_KIB: i64 = 128 << 10;

/// One query, as a job for a child process.
#[derive(Deserialize, Serialize)]
pub struct SqliteQuery {
    pub(super) path: PathBuf,
    pub(super) writable: bool,
    pub(super) query: Query,
    /// The socket on which to ask before a commit. Without one, the query may not write.
    pub(super) commit_gate: Option<PathBuf>,
}

impl Job for SqliteQuery {
    const NAME: &'static str = "sqlite";
    type Output = Result<Rows>;

    fn limits(&self) -> Limits {
        Limits { cpu: self.query.timeout + COMMIT_GRACE, memory_bytes: MEMORY_BYTES }
    }

    fn run(self) -> Self::Output {
        let query = &self.query;
        let deadline = Instant::now() + query.timeout;
        let mut connection = self.open()?;
        let table_usage = authorize(&mut connection)?;
        let mut statement = connection.prepare(&query.sql)?;
        let table_usage = std::mem::take(&mut *table_usage.lock());
        if table_usage.controls_transaction {
            return Err(QueryError::session_statement());
        }
        let mut rows = Rows::new(statement.column_names(), query.max_rows)?;
        let tables = table_usage.tables(&connection)?;
        let values = types::check(&statement, &query.sql, &query.params, &tables)?;
        if let Some(rewritten) = arithmetic::rewrite(&connection, &query.sql)? {
            statement = connection.prepare(&rewritten)?;
        }
        types::bind(&mut statement, &values)?;
        if statement.readonly() {
            return fetch(statement, &mut rows).map(|()| rows);
        }
        let gate = self.commit_gate.ok_or_else(|| QueryError::ReadOnly("the statement writes".into()))?;

        // Closing the connection rolls back whatever is not committed.
        connection.execute_batch("BEGIN IMMEDIATE")?;
        for table in &tables {
            table.guard_numbers(&connection)?;
        }
        fetch(statement, &mut rows)?;
        rows.affected = Some(connection.changes());

        let allowed = UnixStream::connect(gate).and_then(|mut parent| parent.read_exact(&mut [0]));
        allowed.map_err(|error| QueryError::Unavailable(format!("the commit was not allowed: {error}")))?;
        connection.busy_timeout(deadline.saturating_duration_since(Instant::now()))?;
        connection.execute_batch("COMMIT").map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::SystemIoFailure | ErrorCode::OutOfMemory) => {
                QueryError::Unconfirmed(error.to_string())
            }
            _ => error.into(),
        })?;
        Ok(rows)
    }
}

impl SqliteQuery {
    fn open(&self) -> rusqlite::Result<Connection> {
        // A reader needs to write too, to roll back what a killed writer has left in the file.
        let access =
            if self.writable { OpenFlags::SQLITE_OPEN_READ_WRITE } else { OpenFlags::SQLITE_OPEN_READ_ONLY };
        let connection = Connection::open_with_flags(&self.path, access)?;
        connection.busy_timeout(self.query.timeout)?;
        connection.pragma_update(None, "query_only", self.commit_gate.is_none())?;
        if self.commit_gate.is_some() {
            connection.pragma_update(None, "cache_size", -WRITE_CACHE_KIB)?;
        }
        // Temporary tables then count against the memory limit, and cannot fill a disk.
        connection.pragma_update(None, "temp_store", "memory")?;
        // This limit stops VACUUM INTO as well as ATTACH.
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        // Otherwise a misspelt name in double quotes is read as a text.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, false)?;
        Ok(connection)
    }
}

/// Refuses what reaches beyond the file's tables, and notes which tables and columns a statement uses.
fn authorize(connection: &mut Connection) -> rusqlite::Result<Arc<Mutex<TableUsage>>> {
    let table_usage = Arc::new(Mutex::new(TableUsage::default()));
    let recorder = table_usage.clone();
    connection.authorizer(Some(move |context: AuthContext| {
        recorder.lock().record(&context.action);
        let is_allowed = match context.action {
            AuthAction::Attach { .. } => false,
            // Full-text indexes read these pragmas.
            AuthAction::Pragma { pragma_name: "data_version" | "page_size", pragma_value: None } => true,
            AuthAction::Pragma { pragma_name, .. } => ALLOWED_PRAGMAS.contains(&&*pragma_name.to_lowercase()),
            _ => true,
        };
        if is_allowed { Authorization::Allow } else { Authorization::Deny }
    }))?;
    Ok(table_usage)
}

/// SQLite makes all of a statement's changes before it returns the first row, so the rest can be left unread.
fn fetch(mut statement: Statement, rows: &mut Rows) -> Result<()> {
    let mut found = statement.raw_query();
    while let Some(row) = found.next()?.filter(|_| rows.admit()) {
        let cells = rows.columns.iter().enumerate();
        let cells = cells.map(|(index, name)| Ok((name.clone(), values::cell(name, row.get_ref(index)?)?)));
        rows.push(&Value::from(cells.collect::<Result<Map<_, _>>>()?).to_string())?;
    }
    Ok(())
}

impl From<rusqlite::Error> for QueryError {
    fn from(error: rusqlite::Error) -> Self {
        // This error's own text quotes the whole statement after the message.
        let why = match &error {
            rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
            other => other.to_string(),
        };
        if let Some(why) = why.strip_prefix(arithmetic::BAD_VALUE) {
            return Self::BadValue(why.into());
        }
        match error.sqlite_error_code() {
            _ if error.sqlite_extended_error_code() == Some(rusqlite::ffi::SQLITE_READONLY_ROLLBACK) => {
                Self::Unavailable("an interrupted write must first be rolled back, by any program that may write to the file".into())
            }
            Some(ErrorCode::ReadOnly | ErrorCode::AuthorizationForStatementDenied) => Self::ReadOnly(why),
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Unavailable(why),
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::Unavailable(why),
            Some(ErrorCode::CannotOpen) => Self::Unavailable("its file cannot be opened".into()),
            Some(ErrorCode::OutOfMemory) => Self::OutOfMemory,
            Some(ErrorCode::TooBig) => Self::TooLarge,
            _ => Self::Refused(why),
        }
    }
}
