//! The settings of a connection to NATS, with the credentials of both sides.

use std::path::PathBuf;

use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::ConnectError;

#[derive(Clone, Default)]
pub struct Options {
    /// One URL, or several with commas between.
    pub servers: String,
    /// By default new streams get three replicas on a cluster and one elsewhere.
    pub replicas: Option<usize>,
    pub credentials: Credentials,
    /// Whether the writes of calls go in atomic batches. That is faster on a single server that syncs every write,
    /// and much slower on one that does not. A server without atomic batches gets single writes.
    pub group_commit: bool,
    /// The addresses of the servers' monitoring ports.
    pub monitors: Vec<String>,
    /// Whether irreversible work is accepted on a NATS that can lose what it has acknowledged.
    pub allows_unsynced: bool,
    /// A worker accepts no calls, so it leaves it to the routers to keep storage free for new calls.
    pub is_worker: bool,
}

#[derive(Clone, Default)]
pub struct Credentials {
    /// A user's JWT and seed, as `nsc` writes them.
    pub file: Option<PathBuf>,
    pub user_and_password: Option<(String, String)>,
    pub token: Option<String>,
    /// With a CA or a client certificate, a server that offers no TLS is refused.
    pub ca: Option<PathBuf>,
    pub certificate_and_key: Option<(PathBuf, PathBuf)>,
}

impl Credentials {
    pub(super) async fn options(&self, servers: &[ServerAddr]) -> Result<ConnectOptions, ConnectError> {
        let mut options = ConnectOptions::new();
        // Other NATS clients also take credentials from a URL.
        let plain = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        if let Some((user, password)) = servers.iter().find_map(|url| Some((url.username()?, url.password())))
        {
            options = match password {
                Some(password) => options.user_and_password(plain(user), plain(password)),
                None => options.token(plain(user)),
            };
        }
        if let Some((user, password)) = self.user_and_password.clone() {
            options = options.user_and_password(user, password);
        }
        if let Some(token) = self.token.clone() {
            options = options.token(token);
        }
        if let Some(path) = &self.file {
            let unusable = |error| ConnectError::Credentials(path.display().to_string(), error);
            options = options.credentials_file(path).await.map_err(unusable)?;
        }
        if let Some(ca) = self.ca.clone() {
            options = options.add_root_certificates(ca).require_tls(true);
        }
        if let Some((certificate, key)) = self.certificate_and_key.clone() {
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        Ok(options)
    }
}
