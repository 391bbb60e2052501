//! What the server's errors mean for a query.

use tokio_postgres::{
    Error,
    error::{Severity, SqlState},
};

use crate::Fault;

/// Why a transaction did not get as far as running its statement.
pub(super) enum NotBegun {
    /// Another connection may do better.
    Stale(Error),
    Refused(Fault),
}

/// Whether the server itself refused the commit, as a deferred constraint or trigger does.
pub(super) fn is_rollback(error: &Error) -> bool {
    error.as_db_error().is_some_and(|refusal| {
        refusal.parsed_severity() == Some(Severity::Error)
            && *refusal.code() != SqlState::T_R_STATEMENT_COMPLETION_UNKNOWN
            && !["08", "53", "57", "58", "XX"].iter().any(|class| refusal.code().code().starts_with(class))
    })
}

pub(super) fn words(error: &Error) -> String {
    error.as_db_error().map_or_else(|| error.to_string(), |refusal| refusal.message().into())
}

impl From<Error> for NotBegun {
    fn from(error: Error) -> Self {
        // Another client of a pooler may have left a statement under the same name.
        let stale = [SqlState::INVALID_SQL_STATEMENT_NAME, SqlState::DUPLICATE_PSTATEMENT];
        if error.code().is_some_and(|state| stale.contains(state)) {
            Self::Stale(error)
        } else {
            Self::Refused(error.into())
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let why = words(&error);
        let Some(state) = error.code() else { return Self::Unavailable(why) };
        match state.code().get(..2).unwrap_or_default() {
            _ if state.code() == super::transport::TOO_LARGE => Self::TooLarge,
            _ if *state == SqlState::QUERY_CANCELED => Self::Stopped(why),
            _ if [SqlState::READ_ONLY_SQL_TRANSACTION, SqlState::INSUFFICIENT_PRIVILEGE].contains(state) => {
                Self::ReadOnly(why)
            }
            _ if *state == SqlState::LOCK_NOT_AVAILABLE => Self::Unavailable(why),
            // A lost connection, a deadlock, a lack of resources, a shutdown.
            "08" | "40" | "53" | "57" => Self::Unavailable(why),
            "22" => Self::BadValue(why),
            _ => Self::Refused(why),
        }
    }
}
