//! TLS for the router's port, with certificates that can be renewed while the router runs.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, ensure};
use futures::{Stream, StreamExt, future::ready};
use rustls::{
    Error::InconsistentKeys,
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::reloading::Reloading;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONCURRENT_HANDSHAKES: usize = 4096;

pub struct Tls(Reloading<ServerConfig>);

impl Tls {
    /// With `client_ca`, every client must present a certificate that this authority signed.
    pub fn open(certificate: PathBuf, key: PathBuf, client_ca: Option<PathBuf>) -> anyhow::Result<Self> {
        let paths = [certificate, key].into_iter().chain(client_ca).collect();
        // If a reload fails, the last good certificates stay in force.
        Reloading::start("certificates", paths, config, |good, _| good.clone()).map(Self)
    }

    pub(crate) fn secure(
        self,
        connections: impl Stream<Item = io::Result<TcpStream>>,
    ) -> impl Stream<Item = io::Result<TlsStream<TcpStream>>> {
        let handshakes = connections.map(move |connection| {
            let acceptor = TlsAcceptor::from(self.0.get());
            async move { timeout(HANDSHAKE_TIMEOUT, acceptor.accept(connection?)).await? }
        });
        handshakes.buffer_unordered(MAX_CONCURRENT_HANDSHAKES).filter(|secured| {
            // Any other error means that the peer hung up, as a load balancer's health check does, and is not logged.
            if let Err(error) = secured
                && error.kind() == io::ErrorKind::InvalidData
            {
                tracing::info!("a TLS handshake failed: {error}");
            }
            ready(secured.is_ok())
        })
    }
}

fn config(files: &[Vec<u8>]) -> anyhow::Result<ServerConfig> {
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let builder = match files.get(2) {
        Some(authorities) => {
            let mut roots = RootCertStore::empty();
            certificates("--client-ca", authorities)?.into_iter().try_for_each(|root| roots.add(root))?;
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?;
            builder.with_client_cert_verifier(verifier)
        }
        None => builder.with_no_client_auth(),
    };
    let key = PrivateKeyDer::from_pem_slice(&files[1]).ok();
    let key = key.context("--tls-key holds no private key in PEM, or one that needs a passphrase")?;
    let chain = certificates("--tls-cert", &files[0])?;
    let mut config = builder.with_single_cert(chain, key).map_err(|error| match error {
        InconsistentKeys(_) => anyhow!("--tls-key does not go with the first certificate of --tls-cert"),
        _ => anyhow!("--tls-cert cannot be used; it must be X.509 version 3, with a subjectAltName: {error}"),
    })?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

fn certificates(flag: &str, pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let found = found.with_context(|| format!("{flag} is damaged"))?;
    ensure!(!found.is_empty(), "{flag} holds no certificate in PEM");
    Ok(found)
}
