//! Begins and ends a query's transaction. The message that ends it also cleans the session, so that both reach
//! the same server process.

use std::pin::pin;

use futures::TryStreamExt;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::{Client, Error, SimpleQueryMessage};

use super::errors::{error_message, is_rollback};
use crate::{Query, QueryError, Result};

/// The savepoint at the start of each transaction.
pub(super) const SAVEPOINT: &str = "skillet";
/// Resets the session state that a rollback does not undo, including the driver's own prepared statements.
const UNDO_ANY: &str = "DEALLOCATE ALL; SELECT pg_catalog.pg_advisory_unlock_all(); DISCARD SEQUENCES";
/// Resets the session state that a committed transaction can leave behind.
const UNDO_COMMITTED: &str =
    "CLOSE ALL; UNLISTEN *; DISCARD TEMP; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL";
/// A pooler applies a client's settings, such as its encoding, with `SET`, and `RESET ALL` would lose them.
const SAVE_SETTINGS: &str = "SELECT pg_catalog.format('SELECT pg_catalog.set_config(%L, %L, false);', name, setting) \
    FROM pg_catalog.pg_settings WHERE source = 'session' AND name NOT LIKE 'transaction%' \
    UNION ALL SELECT pg_catalog.format('SET ROLE %L;', pg_catalog.current_setting('role'))";

/// Begins the transaction, and returns the SQL that restores the session's settings after a commit.
pub(super) async fn begin(client: &Client, query: &Query) -> Result<String, Error> {
    let opening = if query.may_write { format!("BEGIN; {SAVE_SETTINGS}") } else { "BEGIN READ ONLY".into() };
    // A shorter limit that the operator has set stays in force.
    let millis = query.timeout.as_millis().max(1);
    let limit = format!(
        "SELECT '', pg_catalog.set_config('statement_timeout', '{millis}', true) \
             WHERE pg_catalog.current_setting('statement_timeout')::interval NOT BETWEEN '1 ms' AND '{millis} ms'"
    );
    let opening = format!("{opening}; {limit}; SAVEPOINT {SAVEPOINT}");
    let answers = client.simple_query(&opening).await?;
    let settings = answers.iter().filter_map(|answer| match answer {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    Ok(settings.collect())
}

/// Rolls back, and says whether the session is as it was before the transaction.
pub(super) async fn roll_back(client: &Client, deadline: Instant) -> bool {
    matches!(timeout_at(deadline, client.batch_execute(&format!("ROLLBACK; {UNDO_ANY}"))).await, Ok(Ok(())))
}

/// Commits, and says whether the session is as it was before the transaction.
pub(super) async fn commit(client: &Client, settings: &str, deadline: Instant) -> Result<bool> {
    if Instant::now() >= deadline {
        return Err(QueryError::TimedOut);
    }
    // A failed commit skips the rest of the message, so the prepared statements go first.
    let end = format!("DEALLOCATE ALL; COMMIT; {UNDO_COMMITTED}; {settings} {UNDO_ANY}");
    let mut completed = 0;
    let send = async {
        let mut answers = pin!(client.simple_query_raw(&end).await?);
        while let Some(answer) = answers.try_next().await? {
            completed += usize::from(matches!(answer, SimpleQueryMessage::CommandComplete(_)));
        }
        Ok::<_, Error>(())
    };
    match timeout_at(deadline, send).await {
        Ok(Ok(())) => Ok(true),
        _ if completed >= 2 => Ok(false),
        Ok(Err(error)) if is_rollback(&error) => Err(error.into()),
        Ok(Err(error)) => Err(QueryError::Unconfirmed(error_message(&error))),
        Err(_) => Err(QueryError::Unconfirmed("it did not answer in time".into())),
    }
}
