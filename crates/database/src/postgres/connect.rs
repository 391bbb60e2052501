//! Reads a URL's TLS parameters as libpq does, and connects accordingly.

use std::{
    collections::HashMap,
    env,
    error::Error as _,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use deadpool_postgres::{ConfigConnectImpl, Connect};
use futures::future::BoxFuture;
use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig,
    client::danger::ServerCertVerifier,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio::task::JoinHandle;
use tokio_postgres::{
    Client, Config, Error,
    config::{Host, SslMode, SslNegotiation},
    error::SqlState,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    certificate::Verifier,
    transport::{Encryption, Transport},
};

/// The parameters that the driver does not read itself.
const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

struct Parameters(HashMap<String, String>);

pub(super) fn configure(url: &str) -> anyhow::Result<(Config, Transport)> {
    let (url, given) = Parameters::take_from(url)?;
    let mut config: Config = url.parse()?;
    if config.get_application_name().is_none() {
        config.application_name("skillet");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    // The driver needs a name for the handshake.
    if config.get_hosts().is_empty() {
        for address in config.get_hostaddrs().to_vec() {
            config.host(address.to_string());
        }
    }

    let system = given.get("sslrootcert").is_some_and(|root| root == "system");
    let mode = given.get("sslmode").unwrap_or(if system { "verify-full" } else { "prefer" }.into());
    ensure!(!system || mode == "verify-full", "sslrootcert=system needs sslmode=verify-full");
    let is_direct = config.get_ssl_negotiation() == SslNegotiation::Direct;
    let (encryption, fallback) = match &*mode {
        "disable" => (Encryption::Never, None),
        "allow" => (Encryption::Never, Some(Encryption::Required)),
        "prefer" => (Encryption::IfOffered, Some(Encryption::Never)),
        "require" | "verify-ca" | "verify-full" if is_direct => (Encryption::Direct, None),
        "require" | "verify-ca" | "verify-full" => (Encryption::Required, None),
        _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
    };
    let sockets = config.get_hosts().iter().filter(|host| matches!(host, Host::Unix(_))).count();
    let is_local = sockets > 0;
    ensure!(!is_local || sockets == config.get_hosts().len(), "give either sockets or hosts, not both");
    if is_local {
        config.ssl_mode(SslMode::Disable);
    } else {
        config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
    }
    let tls = MakeRustlsConnect::new(tls(&given, if is_local { "disable" } else { &mode })?);
    Ok((config, Transport { tls, encryption, fallback: fallback.filter(|_| !is_local) }))
}

fn tls(given: &Parameters, mode: &str) -> anyhow::Result<ClientConfig> {
    let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
    let builder =
        ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let algorithms = provider.signature_verification_algorithms;
    let uses_tls = mode != "disable";
    let verifier: Arc<dyn ServerCertVerifier> = match given.file("sslrootcert", "root.crt") {
        Some(path) if uses_tls && path != Path::new("system") => {
            Arc::new(Verifier::trusting(certificates(&path)?, mode == "verify-full", algorithms)?)
        }
        // Anyone can get a certificate from a public authority, so the name is checked under `verify-ca` too.
        _ if uses_tls && mode.starts_with("verify") => {
            Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?)
        }
        _ => Arc::new(Verifier::trusting_anyone(algorithms)),
    };
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let mut tls = match given.file("sslcert", "postgresql.crt").filter(|_| uses_tls) {
        Some(certificate) => {
            let key = given.file("sslkey", "postgresql.key").context("sslcert needs sslkey")?;
            let key = PrivateKeyDer::from_pem_file(&key)
                .with_context(|| format!("cannot read an unencrypted private key from {}", key.display()))?;
            // `with_client_auth_cert` would refuse the X.509 v1 certificates that PostgreSQL's manual makes.
            let identity =
                CertifiedKey::new(certificates(&certificate)?, provider.key_provider.load_private_key(key)?);
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => builder.with_no_client_auth(),
    };
    tls.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(tls)
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!found.is_empty(), "{} holds no certificate in PEM form", path.display());
    Ok(found)
}

impl Parameters {
    /// Removes the TLS parameters from a URL. Returns the rest of the URL, and those parameters.
    fn take_from(url: &str) -> anyhow::Result<(String, Self)> {
        // A password may hold a question mark.
        let host = url.find('@').unwrap_or(0);
        let (start, query) = url.split_at(url[host..].find('?').map_or(url.len(), |at| host + at));
        let mut taken = HashMap::new();
        let mut left = Vec::new();
        for pair in query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()) {
            let pair = if pair == "ssl=true" { "sslmode=require" } else { pair };
            match pair.split_once('=') {
                Some((name, value)) if TLS_PARAMETERS.contains(&name) => {
                    taken.insert(name.into(), percent_decode_str(value).decode_utf8()?.into());
                }
                _ => left.push(pair),
            }
        }
        Ok((format!("{start}?{}", left.join("&")), Self(taken)))
    }

    fn get(&self, name: &str) -> Option<String> {
        let variable = || env::var(format!("PG{}", name.to_uppercase())).ok();
        self.0.get(name).cloned().or_else(variable).filter(|value| !value.is_empty())
    }

    fn file(&self, name: &str, default: &str) -> Option<PathBuf> {
        let default =
            || Some(env::home_dir()?.join(".postgresql").join(default)).filter(|path| path.exists());
        self.get(name).map(PathBuf::from).or_else(default)
    }
}

impl Connect for Transport {
    fn connect(&self, config: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), Error>> {
        let config = config.clone();
        Box::pin(async move {
            let mut driver = ConfigConnectImpl { tls: self.clone() };
            match (driver.connect(&config).await, self.fallback) {
                (Err(first), Some(encryption)) if is_tls_mismatch(&first) => {
                    driver.tls.encryption = encryption;
                    let second = driver.connect(&config).await;
                    second.map_err(|second| if is_tls_mismatch(&second) { first } else { second })
                }
                (connected, _) => connected,
            }
        })
    }
}

/// Whether the handshake failed, or `pg_hba.conf` has no line for a connection with or without TLS.
fn is_tls_mismatch(error: &Error) -> bool {
    use io::ErrorKind::{ConnectionReset, InvalidData, UnexpectedEof};
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || cause.is_some_and(|cause| matches!(cause.kind(), ConnectionReset | InvalidData | UnexpectedEof))
}
