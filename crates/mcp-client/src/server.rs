//! One server that the operator has defined, and the wording of its failures.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use http::{HeaderMap, HeaderValue, header::AUTHORIZATION};
use skillet_skill::{Code, Failure, Name, Problem, Redactor, Retry};
use url::Url;

/// This type has no `Debug` implementation, because it holds secrets.
pub struct Server {
    pub name: Name,
    pub(crate) address: Address,
    /// The name and value of each setting that may be a secret.
    secrets: Vec<(String, String)>,
    pub(crate) redactor: Redactor,
    /// Whether the server last refused `initialize`, as one does that knows only the revisions since 2026-07-28.
    pub(crate) lacks_initialize: Arc<AtomicBool>,
}

pub(crate) enum Address {
    Stdio(Program),
    Http(Endpoint),
}

pub(crate) struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
}

impl Server {
    pub(crate) fn new(name: Name, address: Address, secrets: Vec<(String, String)>) -> Self {
        let redactor = Redactor::new(secrets.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        Self { name, address, secrets, redactor, lacks_initialize: Arc::default() }
    }

    /// The same server, reached with an end user's bearer token.
    pub(crate) fn with_token(&self, token: &str) -> Result<Self, Failure> {
        let refused = |why: &str, fix| {
            Failure::permanent(Problem::new(Code::CAPABILITY_DENIED, self.sentence(why), fix, Retry::Never))
        };
        let Address::Http(endpoint) = &self.address else {
            let fix = "Have the skill's author remove `auth`, or an operator give the server a `url`.";
            return Err(refused("is a local program, and cannot be given an end user's token", fix));
        };
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
            refused("cannot be sent this token in a header", "Pass a token that is one line.")
        })?;
        bearer.set_sensitive(true);
        let mut endpoint = endpoint.clone();
        endpoint.headers.insert(AUTHORIZATION, bearer);
        let secrets = self.secrets.iter().cloned().chain([("user token".into(), token.into())]).collect();
        let server = Self::new(self.name.clone(), Address::Http(endpoint), secrets);
        Ok(Self { lacks_initialize: self.lacks_initialize.clone(), ..server })
    }

    /// `what` completes the sentence "The MCP server …", here and below.
    pub(crate) fn sentence(&self, what: &str) -> String {
        format!("The MCP server `{}` {what}.", self.name)
    }

    pub(crate) fn unavailable(&self, what: &str) -> Failure {
        Failure::transient(Code::SKILL_UNAVAILABLE, self.sentence(what))
    }

    /// The failure for an answer that only a change to the server or its definition can mend.
    pub(crate) fn misbehaved(&self, what: &str) -> Failure {
        let fix = "Have an operator check the server, and its entry in --mcp-config.";
        Failure::permanent(Problem::new(Code::UPSTREAM_REJECTED, self.sentence(what), fix, Retry::Never))
    }

    pub(crate) fn timed_out(&self, what: &str, limit: Duration) -> Failure {
        let message = self.sentence(&format!("{what} within {limit:.1?}"));
        Failure { network_timeout: true, ..Failure::transient(Code::NETWORK_TIMEOUT, message) }
    }
}
