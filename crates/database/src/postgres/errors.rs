//! Classifies the server's errors.

use tokio_postgres::{
    Error,
    error::{Severity, SqlState},
};

use crate::QueryError;

/// Whether the server itself refused the commit, as a deferred constraint or trigger does.
pub(super) fn is_rollback(error: &Error) -> bool {
    error.as_db_error().is_some_and(|db_error| {
        db_error.parsed_severity() == Some(Severity::Error)
            && *db_error.code() != SqlState::T_R_STATEMENT_COMPLETION_UNKNOWN
            && !["08", "53", "57", "58", "XX"].iter().any(|class| db_error.code().code().starts_with(class))
    })
}

pub(super) fn error_message(error: &Error) -> String {
    error.as_db_error().map_or_else(|| error.to_string(), |db_error| db_error.message().into())
}

pub(super) fn has_state(error: &Error, states: &[SqlState]) -> bool {
    error.code().is_some_and(|state| states.contains(state))
}

pub(super) fn stale(error: Error) -> QueryError {
    QueryError::Stale(error_message(&error))
}

/// Classifies the error from preparing a statement.
pub(super) fn not_prepared(error: Error) -> QueryError {
    // Another client of a pooler may have left a statement under the same name.
    let left_over = [SqlState::INVALID_SQL_STATEMENT_NAME, SqlState::DUPLICATE_PSTATEMENT];
    if has_state(&error, &left_over) { stale(error) } else { error.into() }
}

impl From<Error> for QueryError {
    fn from(error: Error) -> Self {
        let why = error_message(&error);
        let Some(state) = error.code() else { return Self::Unavailable(why) };
        match *state {
            SqlState::QUERY_CANCELED => Self::Stopped(why),
            SqlState::READ_ONLY_SQL_TRANSACTION | SqlState::INSUFFICIENT_PRIVILEGE => Self::ReadOnly(why),
            SqlState::LOCK_NOT_AVAILABLE => Self::Unavailable(why),
            _ if state.code() == super::transport::TOO_LARGE => Self::TooLarge,
            // These classes are a lost connection, a deadlock, a lack of resources and a shutdown.
            _ if matches!(state.code().get(..2), Some("08" | "40" | "53" | "57")) => Self::Unavailable(why),
            _ if state.code().starts_with("22") => Self::BadValue(why),
            _ => Self::Refused(why),
        }
    }
}
