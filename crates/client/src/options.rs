//! Where a router is and how to reach it. Errors name the CLI's flags, because that is where people set these.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use http::HeaderValue;
use skillet_skill::{Code, Problem, Retry, text::decode};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use crate::status::unreachable;

#[derive(Default)]
pub struct ConnectOptions {
    /// A URL, or a host and port. With no scheme, TLS is used if a certificate or an authority is given.
    pub server: String,
    pub token: Option<String>,
    /// The PEM file of the certificate authority to trust in place of the system's.
    pub ca: Option<PathBuf>,
    /// The PEM files of a client certificate and its key, for mutual TLS.
    pub certificate_and_key: Option<(PathBuf, PathBuf)>,
}

impl ConnectOptions {
    pub(crate) fn url(&self) -> String {
        let server = self.server.trim();
        let scheme = if self.has_tls_files() { "https" } else { "http" };
        if server.contains("://") { server.into() } else { format!("{scheme}://{server}") }
    }

    /// Checks every option, the token included, and reads the PEM files.
    pub(crate) fn endpoint(&self) -> Result<Endpoint, Problem> {
        let url = self.url();
        let tls = url.starts_with("https:").then(|| self.tls()).transpose()?;
        if self.has_tls_files() && tls.is_none() {
            let message = format!("{url} has no TLS, and --ca or --client-cert is set.");
            return Err(misconfigured(message, "Write https:// in --server."));
        }
        let token = self.token.as_deref().unwrap_or_default();
        if !token.is_ascii() || HeaderValue::from_str(token.trim()).is_err() {
            return Err(misconfigured("The token has characters that no token has.", "Copy it again."));
        }
        let mut endpoint = Endpoint::from_shared(url.clone()).map_err(|error| unreachable(&url, error))?;
        if let Some(tls) = tls {
            endpoint = endpoint.tls_config(tls).map_err(|error| {
                let message = format!("TLS cannot be set up: {}.", anyhow::Error::from(error).root_cause());
                let fix = "Check that --client-cert is X.509 version 3 and goes with --client-key, and --ca.";
                misconfigured(message, fix)
            })?;
        }
        Ok(endpoint
            .connect_timeout(Duration::from_secs(5))
            .http2_keep_alive_interval(Duration::from_secs(10))
            .keep_alive_timeout(Duration::from_secs(20)))
    }

    fn has_tls_files(&self) -> bool {
        self.ca.is_some() || self.certificate_and_key.is_some()
    }

    fn tls(&self) -> Result<ClientTlsConfig, Problem> {
        let tls = ClientTlsConfig::new();
        let tls = match &self.ca {
            Some(path) => tls.ca_certificate(Certificate::from_pem(read_pem("--ca", path, "CERTIFICATE")?)),
            None => tls.with_native_roots(),
        };
        let Some((certificate, key)) = &self.certificate_and_key else { return Ok(tls) };
        let certificate = read_pem("--client-cert", certificate, "CERTIFICATE")?;
        Ok(tls.identity(Identity::from_pem(certificate, read_pem("--client-key", key, "PRIVATE KEY")?)))
    }
}

/// Reads the PEM file that `flag` names, which must have a section with this `label`.
fn read_pem(flag: &str, path: &Path, label: &str) -> Result<String, Problem> {
    let unreadable = |message| misconfigured(message, "Name a PEM file.");
    let bytes =
        fs::read(path).map_err(|error| unreadable(format!("cannot read {}: {error}.", path.display())))?;
    let text =
        decode(&bytes).map_err(|why| unreadable(format!("{} {why}; save it as UTF-8.", path.display())))?;
    if !text.contains(&format!("{label}-----")) {
        let message = format!("{flag} holds no {}.", label.to_lowercase());
        return Err(misconfigured(message, "Name a PEM file that does."));
    }
    Ok(text.into())
}

fn misconfigured(message: impl AsRef<str>, fix: &str) -> Problem {
    Problem::new(Code::COMMAND_FAILED, message, fix, Retry::SameId)
}
