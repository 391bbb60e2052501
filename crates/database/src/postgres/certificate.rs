//! Checks a server's certificate as libpq does.
//!
//! The commands in PostgreSQL's manual make certificates that rustls refuses: X.509 v1, with a name only in the
//! Common Name, or self-signed. This module checks those certificates itself, and leaves all others to rustls.

use anyhow::ensure;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::WebPkiSupportedAlgorithms,
    pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, Version,
    der::{
        Decode, Encode, EncodeValue,
        oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_CE_SUBJECT_ALT_NAME},
    },
};

#[derive(Debug)]
pub(super) struct Verifier {
    /// The trusted certificate authorities. With none, the connection is encrypted but the server is not
    /// authenticated.
    authorities: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn trusting_anyone(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self { authorities: Vec::new(), anchors: RootCertStore::empty(), checks_name: false, algorithms }
    }

    pub fn trusting(
        authorities: Vec<CertificateDer<'static>>,
        checks_name: bool,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> anyhow::Result<Self> {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(authorities.iter().cloned());
        ensure!(!anchors.is_empty(), "sslrootcert holds no certificate that can be read");
        Ok(Self { authorities, anchors, checks_name, algorithms })
    }

    /// Whether one of the authorities signed the certificate directly, with no intermediate.
    fn issued(&self, certificate: &Certificate) -> bool {
        let Ok(signed) = certificate.tbs_certificate.to_der() else { return false };
        let mut algorithm_id = Vec::new();
        if certificate.signature_algorithm.encode_value(&mut algorithm_id).is_err() {
            return false;
        }
        let mut algorithms = self.algorithms.all.to_vec();
        algorithms.retain(|algorithm| *algorithm.signature_alg_id() == *algorithm_id);
        self.authorities.iter().filter_map(|authority| parse(authority).ok()).any(|authority| {
            authority.tbs_certificate.subject == certificate.tbs_certificate.issuer
                && is_signed(&authority, &algorithms, &signed, certificate.signature.raw_bytes())
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.authorities.is_empty() {
            return Ok(ServerCertVerified::assertion());
        }
        let certificate = parse(presented)?;
        let fields = &certificate.tbs_certificate;
        let is_authority = self.authorities.iter().any(|authority| **authority == **presented);
        if is_authority || fields.version == Version::V1 {
            if !is_authority && !self.issued(&certificate) {
                return Err(CertificateError::UnknownIssuer.into());
            } else if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
                return Err(CertificateError::NotValidYet.into());
            } else if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
                return Err(CertificateError::Expired.into());
            }
        } else {
            let parsed = ParsedCertificate::try_from(presented)?;
            let Self { anchors, algorithms, .. } = self;
            verify_server_cert_signed_by_trust_anchor(&parsed, anchors, intermediates, now, algorithms.all)?;
        }
        if self.checks_name {
            let mut extensions = fields.extensions.iter().flatten();
            if extensions.any(|extension| extension.extn_id == ID_CE_SUBJECT_ALT_NAME) {
                verify_server_name(&ParsedCertificate::try_from(presented)?, host)?;
            } else if !has_common_name(&certificate, host) {
                return Err(CertificateError::NotValidForName.into());
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_tls13_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        let mut schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        if schemes.any(|(_, algorithms)| is_signed(&certificate, algorithms, message, signed.signature())) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(certificate: &CertificateDer) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}

fn is_signed(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = signer.tbs_certificate.subject_public_key_info.subject_public_key.raw_bytes();
    algorithms.iter().any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}

/// A leading `*` stands for one label of a DNS name.
fn has_common_name(certificate: &Certificate, host: &ServerName) -> bool {
    let mut parts = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let Some(name) = parts.find(|part| part.oid == COMMON_NAME) else { return false };
    match (name.value.value(), host) {
        ([b'*', b'.', parent @ ..], ServerName::DnsName(host)) => host
            .as_ref()
            .split_once('.')
            .is_some_and(|(_, rest)| parent.eq_ignore_ascii_case(rest.as_bytes())),
        (name, _) => name.eq_ignore_ascii_case(host.to_str().as_bytes()),
    }
}
