//! Converts gRPC errors into problems.

use skillet_proto::ERROR_DOMAIN;
use skillet_skill::{Code, Problem, Retry};
use tonic::Status;
use tonic_types::StatusExt;

/// Returns the problem that a router put into `status`. `None` means that the error came from elsewhere, such as
/// the transport, so the request may or may not have taken effect.
pub fn problem_in(status: &Status) -> Option<Problem> {
    let info = status.get_details_error_info().filter(|info| info.domain == ERROR_DOMAIN)?;
    let field = |key: &str| info.metadata.get(key);
    let retry = field("retry")?.parse().ok()?;
    Some(Problem::new(Code::parse(&info.reason)?, field("message")?, field("fix")?, retry))
}

pub(crate) fn to_problem(url: &str, status: Status) -> Problem {
    problem_in(&status).unwrap_or_else(|| match status.code() {
        // tonic gives this code to a message that is over its size limit.
        tonic::Code::OutOfRange => {
            Problem::new(Code::REQUEST_TOO_LARGE, status.message(), "Send less.", Retry::SameId)
        }
        _ => unreachable(url, status),
    })
}

/// Describes a transport failure, with the likeliest fix.
pub(crate) fn unreachable(url: &str, error: impl Into<anyhow::Error>) -> Problem {
    let cause = error.into().root_cause().to_string();
    // The transport has no error types for these causes, so its text is matched.
    let fix = match cause.to_lowercase() {
        text if text.contains("refused") || text.contains("lookup") => {
            "Start one with `skillet dev`, or set --server."
        }
        text if text.contains("causedasendentity") || text.contains("certversion") => {
            "The router needs an X.509 version 3 certificate with basicConstraints=CA:FALSE."
        }
        text if text.contains("peer certificate") => {
            "Give --ca the authority of its certificate, and --server a name that is in it."
        }
        _ if url.starts_with("https:") => {
            "Check --server, and that the router has TLS. If it has --client-ca, --client-cert must be from that authority; its log says more."
        }
        _ => "Check --server. If the router has TLS, write https:// there.",
    };
    Problem::new(Code::UNAVAILABLE, format!("No router answers at {url}: {cause}."), fix, Retry::SameId)
}
