//! The store's errors, and the problems that callers see for them.

use skillet_skill::{Code, Problem, Retry};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// After this error, a write may or may not have been stored.
    #[error("NATS is unavailable: {0}")]
    Unavailable(String),
    #[error("{0} is missing or damaged")]
    Damaged(String),
    #[error("{0} was written by a newer Skillet than this process")]
    NewerFormat(String),
    #[error("the clocks of this machine and of NATS differ by {0} s. Set both by NTP")]
    ClockSkew(u64),
}

impl Error {
    pub(crate) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let fix = match error {
            Error::Unavailable(_) => "The outcome is unknown. Send the same request again shortly.",
            Error::NewerFormat(_) => "An upgrade is under way. Send the same request again shortly.",
            Error::ClockSkew(_) => {
                "Send the same request again shortly, and tell an operator about the router's clock."
            }
            Error::Damaged(_) => "Have an operator check the JetStream storage.",
        };
        let (code, retry) = match error {
            Error::Damaged(_) => (Code::DATA_UNREADABLE, Retry::Never),
            _ => (Code::UNAVAILABLE, Retry::SameId),
        };
        Problem::new(code, format!("{error}."), fix, retry)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot connect to NATS: {0}. Check --nats, and that nats-server is running")]
    Unreachable(String),
    #[error(
        "NATS refused this process: {0}. Check --nats-user and --nats-password, --nats-token or --nats-creds"
    )]
    Refused(String),
    #[error("TLS with NATS failed: {0}. Check --nats-ca, --nats-cert and --nats-key, and the name in --nats")]
    Tls(String),
    #[error("cannot use {0} as NATS credentials: {1}")]
    Credentials(String, std::io::Error),
    #[error(
        "nats-server {0} does not reliably remove what has expired. Skillet needs 2.11.10, 2.12.1 or later"
    )]
    TooOld(String),
    #[error("--nats-monitor must be the addresses of monitoring ports, such as http://nats:8222")]
    MonitorUrl,
    #[error(transparent)]
    Unavailable(#[from] Error),
    #[error("nats-server has JetStream switched off. Start it with --jetstream")]
    NoJetStream,
    #[error("nats-server's max_payload is {0} bytes. Set it to 1MB, its default, or more")]
    SmallPayload(usize),
    #[error(
        "cannot set up the stream {stream} with {replicas} replicas: {cause}. Check --replicas and the server's storage"
    )]
    Stream { stream: String, replicas: usize, cause: String },
}
