//! The reasons why a query fails, and the problem that explains each to a caller.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use skillet_skill::{Code, Failure, FailureKind, Name, Problem, Retry, text::clip};
use tokio::time::error::Elapsed;

pub(crate) type Result<T, E = QueryError> = std::result::Result<T, E>;

/// Each text is the database's own message. Only `Unconfirmed` may have changed anything.
#[derive(Debug, Deserialize, Serialize)]
pub enum QueryError {
    Unavailable(String),
    /// The connection was unusable before the statement ran, so another connection may be tried.
    Stale(String),
    /// The commit was begun, and its outcome is not known.
    Unconfirmed(String),
    TimedOut,
    /// The server cancelled the query, as it does past its own `statement_timeout`.
    Stopped(String),
    ReadOnly(String),
    BadValue(String),
    Refused(String),
    OutOfMemory,
    TooLarge,
}

impl QueryError {
    pub fn wrong_count(wanted: usize, given: usize) -> Self {
        Self::Refused(format!("the query has {wanted} parameters, but `params` has {given}"))
    }

    /// Each step is a transaction of its own, so a later step would silently run without what this one set up.
    pub fn session_statement() -> Self {
        let why = "each step is one transaction in a fresh session, so this statement would have no effect on later steps";
        Self::Refused(why.into())
    }

    pub fn explain(self, name: &Name, timeout: Duration) -> Failure {
        let describe = |what: &str, why: &str| {
            format!("The database `{name}` {what}: {}.", clip(why.trim_end_matches('.'), 500))
        };
        let unavailable = |what, why| Failure::transient(Code::DATABASE_UNAVAILABLE, describe(what, why));
        let (code, message, fix) = match &self {
            Self::Unavailable(why) | Self::Stale(why) => return unavailable("is unavailable", why),
            Self::Unconfirmed(why) => return unavailable("did not confirm the change", why).doubted(true),
            Self::Stopped(why) => {
                return Failure::transient(Code::TIMEOUT, describe("stopped the query", why));
            }
            Self::TimedOut => {
                let message = format!("The database `{name}` did not answer within {timeout:.1?}.");
                return Failure::transient(Code::TIMEOUT, message);
            }
            Self::BadValue(why) => {
                let (code, _, retry) = FailureKind::InvalidInput.defaults();
                let fix = "If an argument is at fault, correct it and call again with a new request_id. If not, tell the skill's author.";
                let problem = Problem::new(code, describe("refused a value", why), fix, retry);
                return Failure::new(FailureKind::InvalidInput, problem);
            }
            Self::ReadOnly(why) => (
                Code::CAPABILITY_DENIED,
                describe("does not let this skill do that", why),
                "Send a query that only reads. To write, the skill must declare `effects`, and the operator's connection allow it.",
            ),
            Self::Refused(why) => (
                Code::DATABASE_ERROR,
                describe("refused the query", why),
                "Correct the query, or tell the skill's author.",
            ),
            Self::OutOfMemory => (
                Code::MEMORY_LIMIT,
                format!("The query on the database `{name}` needs more memory than one query may use."),
                "Sort, group or build less data in one query.",
            ),
            Self::TooLarge => (
                Code::OUTPUT_TOO_LARGE,
                format!("The rows from the database `{name}` are over the limit on an output."),
                "Ask for fewer rows or columns.",
            ),
        };
        let retry = if matches!(self, Self::ReadOnly(_)) { Retry::Never } else { Retry::NewId };
        Failure::permanent(Problem::new(code, message, fix, retry))
    }
}

impl From<Elapsed> for QueryError {
    fn from(_: Elapsed) -> Self {
        Self::TimedOut
    }
}
