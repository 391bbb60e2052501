//! What identifies a call, its request and its tickets.

use derive_more::Display;
use serde::{Deserialize, Serialize};
use skillet_skill::Digest;

const PREFIX: &str = "inv_";
const TICKET_PREFIX: &str = "tkt_";
const HEX_DIGITS: usize = 32;

/// The ledger's key for a caller and `request_id`. Callers treat it as opaque.
#[derive(Clone, Debug, Display, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct InvocationId(String);

impl InvocationId {
    pub fn of(caller: &str, request_id: &str) -> Self {
        Self(format!("{PREFIX}{}", &Digest::of_fields([caller, request_id]).to_string()[..HEX_DIGITS]))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(PREFIX)?;
        let valid =
            digits.len() == HEX_DIGITS && digits.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
        valid.then(|| Self(text.into()))
    }
}

impl TryFrom<String> for InvocationId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not an invocation id")
    }
}

/// What a caller asked to run, in the caller's own words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Skill(String),
    Query(String),
}

impl Target {
    /// Identifies the request as sent. The resolved skill version is left out, so that a retry after a
    /// release is still the same request.
    pub fn fingerprint(&self, canonical_arguments: &str) -> Digest {
        match self {
            Self::Skill(name) => Digest::of_fields(["skill", name, canonical_arguments]),
            Self::Query(query) => Digest::of_fields(["query", query, canonical_arguments]),
        }
    }
}

/// One ticket of a call. A call that is run again can get a new ticket, which an answer to the old one must not close.
#[derive(Clone, Debug, Display, PartialEq)]
#[display("{TICKET_PREFIX}{}_{number}", &invocation.0[PREFIX.len()..])]
pub struct TicketId {
    pub invocation: InvocationId,
    pub number: u32,
}

impl TicketId {
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, number) = text.strip_prefix(TICKET_PREFIX)?.split_once('_')?;
        let invocation = InvocationId::parse(&format!("{PREFIX}{digits}"))?;
        Some(Self { invocation, number: number.parse().ok()? })
    }
}
