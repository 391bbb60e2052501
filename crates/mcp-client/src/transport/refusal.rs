//! The failure of an HTTP request that brought no JSON-RPC response.

use http::{StatusCode, header::LOCATION, response::Parts};
use skillet_egress::{Activity, Error};
use skillet_skill::{Code, Failure, FailureKind, Problem, Retry};

use crate::server::Server;

pub(super) fn no_response(server: &Server, error: &Error, activity: &Activity) -> Failure {
    let failure = match &activity.upstream_failure {
        Some(failed) => {
            failed.to_failure(&format!("Skillet got no response from the MCP server `{}`", server.name))
        }
        None => error.to_failure(&server.redactor),
    };
    failure.doubted(activity.is_in_doubt(false))
}

/// For an error in the body of a response that began well.
pub(super) fn cut_short(server: &Server, error: &Error) -> Failure {
    let failure = match error {
        Error::Denied(_) => error.to_failure(&server.redactor),
        _ => server.unavailable("closed the connection before it had answered"),
    };
    failure.doubted(true)
}

pub(super) fn of_status(server: &Server, head: &Parts, activity: &Activity, is_a_call: bool) -> Failure {
    if let Some(failed) = &activity.upstream_failure {
        return failed.to_failure(&format!("The MCP server `{}` failed", server.name));
    }
    let answered = format!("answered {}", head.status);
    match head.status.as_u16() {
        300..400 => {
            let target =
                head.headers.get(LOCATION).and_then(|target| target.to_str().ok()).unwrap_or("nowhere");
            server.misbehaved(&format!(
                "{answered}, and its redirect to {} was not followed",
                server.redactor.quote(target)
            ))
        }
        401 | 403 => {
            let fix = "Have an operator check the server's `headers` in --mcp-config, and what they permit.";
            Failure::permanent(Problem::new(
                Code::UPSTREAM_DENIED,
                server.sentence(&answered),
                fix,
                Retry::Never,
            ))
        }
        400 | 413 | 422 if is_a_call => {
            let (_, fix, retry) = FailureKind::InvalidInput.defaults();
            let problem = Problem::new(Code::UPSTREAM_REJECTED, server.sentence(&answered), fix, retry);
            Failure::new(FailureKind::InvalidInput, problem)
        }
        _ => server.misbehaved(&answered),
    }
}

/// The specification asks for a 404, but many servers answer 400. Their words are too weak a sign for sending a call
/// with effects again, and the listing just before such a call has found an expired session already.
pub(super) fn session_is_unknown(status: StatusCode, said: &str, has_effects: bool) -> bool {
    let blames_it =
        || ["session id", "session-id", "not initialized"].iter().any(|it| said.to_lowercase().contains(it));
    status == StatusCode::NOT_FOUND || (status == StatusCode::BAD_REQUEST && !has_effects && blames_it())
}

/// Whether a body is JSON-RPC's internal error, which may follow the work, whatever status it comes with.
pub(super) fn reports_a_crash(said: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(said).is_ok_and(|body| body["error"]["code"] == -32603)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_own_error_never_has_a_write_sent_again() {
        let said = r#"{"error": {"code": -32603, "message": "Saved, but the mailer is not initialized"}}"#;
        assert!(reports_a_crash(said) && !session_is_unknown(StatusCode::BAD_REQUEST, said, true));
        assert!(session_is_unknown(StatusCode::BAD_REQUEST, "No valid session ID", false));
    }
}
