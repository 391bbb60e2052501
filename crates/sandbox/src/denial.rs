//! What a guest reached for and did not get, so that its failure can name the missing grant or the limit.

use std::net::IpAddr;

use skillet_skill::{
    Code, Name, Origin, Problem, Redactor, Retry,
    text::{clip, size},
};

use crate::http::FAKE_IP;

pub(crate) enum Denial {
    File(String),
    Escape(String),
    ReadOnly { path: String, volume: Name, by_operator: bool },
    Link,
    TooMany(usize, &'static str),
    ScratchFull(u64),
    Origin(Origin),
    Method(String),
    Address(String, IpAddr),
    AmbiguousWrite(Origin),
    HttpRequests(u32),
    HttpBytes(u64),
    Host(String),
    Socket,
    Environment,
}

impl Denial {
    /// The guest chose the paths and names in it, so they may hold a secret.
    pub fn to_problem(&self, redactor: &Redactor) -> Problem {
        let shown = |text: &str| clip(&redactor.text(text), 200).replace(char::is_control, " ");
        let denied = |reach: String, fix: &str| {
            Problem::new(Code::CAPABILITY_DENIED, format!("The skill tried to {reach}."), fix, Retry::Never)
        };
        let over = |code, what: String, key: &str| {
            let fix = format!("Send a smaller job, or have the skill's author raise `limits.{key}`.");
            Problem::new(code, format!("The skill went over its limit of {what}."), fix, Retry::NewId)
        };
        let no_sockets = "Skills get no sockets. Its author must use wasi:http, and list the origin under `dependencies.http`.";
        let no_effects = "Its author must declare `effects`, since a skill with none cannot write.";
        match self {
            Self::File(path) => denied(
                format!("use the file {}, but has no `volumes` grant for it", shown(path)),
                "Its author must list the volume under `dependencies.volumes`, and an operator grant it with --volume NAME=PATH.",
            ),
            Self::Escape(path) => denied(
                format!("leave its folder by way of {}", shown(path)),
                "Use a path that stays inside the volume, links included.",
            ),
            Self::ReadOnly { path, volume, by_operator } => denied(
                format!("change {}, in a volume that it can only read", shown(path)),
                &if *by_operator {
                    format!("Have an operator grant --volume {volume}=PATH:rw")
                } else {
                    no_effects.into()
                },
            ),
            Self::Link => denied("make a link, which skills cannot".into(), "Its author must copy the file."),
            Self::TooMany(most, what) => {
                denied(format!("have more than {most} {what}"), "Its author must make do with fewer.")
            }
            Self::ScratchFull(bytes) => {
                over(Code::SCRATCH_LIMIT, format!("{} written to /tmp", size(*bytes)), "scratch")
            }
            Self::Origin(origin) => denied(
                format!("reach {}, but has no `http` grant for it", shown(origin.as_str())),
                "Its author must list that origin under `dependencies.http`, and an operator grant it with --allow-http.",
            ),
            Self::Method(method) => denied(
                format!("send a {} request, but may only send GET and HEAD", shown(method)),
                no_effects,
            ),
            Self::Address(name, address) if FAKE_IP.contains(address) => denied(
                format!("reach {name} without TLS, which resolves to {address}, as under a fake-IP proxy"),
                &format!("Use https, or have an operator add --allow-network {}", *FAKE_IP),
            ),
            Self::Address(name, address) => denied(
                format!("reach {name}, which resolves to {address}, not a public address"),
                &format!("If that is right, have an operator add --allow-network {address}"),
            ),
            Self::AmbiguousWrite(origin) => Problem::new(
                Code::OUTCOME_UNKNOWN,
                format!(
                    "A write to {} was not sent, since it may repeat one of an earlier attempt with another signature, time or id. That one may have taken effect.",
                    shown(origin.as_str())
                ),
                "Check whether it did. The skill's author must set the `Idempotency-Key` header on this write.",
                Retry::Never,
            ),
            Self::HttpRequests(most) => {
                over(Code::HTTP_LIMIT, format!("{most} HTTP requests"), "http_requests")
            }
            Self::HttpBytes(bytes) => {
                over(Code::HTTP_LIMIT, format!("{} sent and received", size(*bytes)), "http_bytes")
            }
            Self::Host(name) => denied(format!("reach the host {} by a socket", shown(name)), no_sockets),
            Self::Socket => denied("open a network socket".into(), no_sockets),
            Self::Environment => denied(
                "read an environment variable, but has no `secrets` grant for it".into(),
                "Its author must list it under `dependencies.secrets`, and an operator grant it with --secret NAME.",
            ),
        }
    }
}
