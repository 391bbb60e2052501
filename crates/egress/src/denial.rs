//! The requests that the policy refuses, and the problem that explains each refusal.
//!
//! The sandbox words its own refusals, of files and sockets, with the same helper functions.

use std::net::IpAddr;

use skillet_skill::{
    Code, Origin, Problem, Redactor, Retry,
    text::{clip, size},
};

use crate::dns::FAKE_IP;

/// The fix for a write by a skill that declares no effects.
pub const DECLARE_EFFECTS: &str = "Its author must declare `effects`, since a skill with none cannot write.";

#[derive(Debug)]
pub enum Denial {
    /// The manifest does not list the origin, or the operator does not grant it.
    Origin(Origin),
    /// A skill with no effects used a method that writes.
    Method(String),
    /// A granted host name resolves to a private address that is not granted.
    Address(String, IpAddr),
    /// The write may repeat one of an earlier attempt under a different idempotency key.
    AmbiguousWrite(Origin),
    RequestLimit(u32),
    ByteLimit(u64),
    /// The run's files are over the operator's limit.
    FileLimit(u64),
}

impl Denial {
    pub fn to_problem(&self, redactor: &Redactor) -> Problem {
        match self {
            Self::Origin(origin) => capability_denied(
                &format!("reach {}, but has no `http` grant for it", sanitise(origin.as_str(), redactor)),
                "Its author must list that origin under `dependencies.http`, and an operator grant it with --allow-http.",
            ),
            Self::Method(method) => capability_denied(
                &format!("send a {} request, but may only send GET and HEAD", sanitise(method, redactor)),
                DECLARE_EFFECTS,
            ),
            Self::Address(name, address) if FAKE_IP.contains(address) => capability_denied(
                &format!("reach {name} without TLS, which resolves to {address}, as under a fake-IP proxy"),
                &format!("Use https, or have an operator add --allow-network {}", *FAKE_IP),
            ),
            Self::Address(name, address) => capability_denied(
                &format!("reach {name}, which resolves to {address}, not a public address"),
                &format!("If that is right, have an operator add --allow-network {address}"),
            ),
            Self::AmbiguousWrite(origin) => Problem::new(
                Code::OUTCOME_UNKNOWN,
                format!(
                    "A write to {} was not sent, since it may repeat one of an earlier attempt with another signature, time or id. That one may have taken effect.",
                    sanitise(origin.as_str(), redactor)
                ),
                "Check whether it did. The skill's author must set the `Idempotency-Key` header on this write.",
                Retry::Never,
            ),
            Self::FileLimit(limit) => Problem::new(
                Code::FILE_LIMIT,
                format!("The skill went over the limit of {} written to files.", size(*limit)),
                "Send a smaller job, or have an operator raise --max-out.",
                Retry::NewId,
            ),
            Self::RequestLimit(limit) => {
                limit_exceeded(Code::HTTP_LIMIT, &format!("{limit} HTTP requests"), "http_requests")
            }
            Self::ByteLimit(limit) => {
                limit_exceeded(Code::HTTP_LIMIT, &format!("{} sent and received", size(*limit)), "http_bytes")
            }
        }
    }
}

/// Builds the problem for a missing grant. `action` completes the sentence "The skill tried to …".
pub fn capability_denied(action: &str, fix: &str) -> Problem {
    Problem::new(Code::CAPABILITY_DENIED, format!("The skill tried to {action}."), fix, Retry::Never)
}

/// Builds the problem for the limit that the manifest sets under `limits.{key}`.
pub fn limit_exceeded(code: Code, limit: &str, key: &str) -> Problem {
    let fix = format!("Send a smaller job, or have the skill's author raise `limits.{key}`.");
    Problem::new(code, format!("The skill went over its limit of {limit}."), fix, Retry::NewId)
}

/// Makes a name or path safe to show. The skill chose the text, so it may hold a secret or control characters.
pub fn sanitise(text: &str, redactor: &Redactor) -> String {
    clip(&redactor.text(text), 200).replace(char::is_control, " ")
}
