//! Classifies the server's errors.

use tokio_postgres::{
    Error,
    error::{Severity, SqlState},
};

use crate::QueryError;

/// Why one attempt at a query failed.
pub(super) enum AttemptError {
    /// The connection was unusable before the statement ran, so another connection may be tried.
    Stale(Error),
    Failed(QueryError),
}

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

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        // Another client of a pooler may have left a statement under the same name.
        let stale = [SqlState::INVALID_SQL_STATEMENT_NAME, SqlState::DUPLICATE_PSTATEMENT];
        if error.code().is_some_and(|state| stale.contains(state)) {
            Self::Stale(error)
        } else {
            Self::Failed(error.into())
        }
    }
}

impl From<QueryError> for AttemptError {
    fn from(error: QueryError) -> Self {
        Self::Failed(error)
    }
}

impl From<Error> for QueryError {
    fn from(error: Error) -> Self {
        let why = error_message(&error);
        let Some(state) = error.code() else { return Self::Unavailable(why) };
        match state.code().get(..2).unwrap_or_default() {
            _ if state.code() == super::transport::TOO_LARGE => Self::TooLarge,
            _ if *state == SqlState::QUERY_CANCELED => Self::Stopped(why),
            _ if [SqlState::READ_ONLY_SQL_TRANSACTION, SqlState::INSUFFICIENT_PRIVILEGE].contains(state) => {
                Self::ReadOnly(why)
            }
            _ if *state == SqlState::LOCK_NOT_AVAILABLE => Self::Unavailable(why),
            // These classes are a lost connection, a deadlock, a lack of resources and a shutdown.
            "08" | "40" | "53" | "57" => Self::Unavailable(why),
            "22" => Self::BadValue(why),
            _ => Self::Refused(why),
        }
    }
}
