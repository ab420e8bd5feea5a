//! Encrypting connections.

use std::path::PathBuf;
use std::sync::Arc;

use downbeat_domain::{ErrorCode, Result};
use downbeat_ports::adapter::unavailable;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Whose certificate a server may show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Trust {
    Anyone,
    SystemRoots,
    /// Those signed by a certificate in this PEM file.
    Roots(PathBuf),
}

impl Trust {
    /// Reads the roots afresh, so that a new file needs no restart.
    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect> {
        #[expect(deprecated, reason = "the other provider takes minutes to build")]
        let provider = Arc::new(crypto::ring::default_provider());
        let anyone = AnyCertificate(provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unavailable)?;
        let builder = match self {
            Self::Anyone => builder.dangerous().with_custom_certificate_verifier(Arc::new(anyone)),
            Self::SystemRoots => builder
                .with_root_certificates(roots(rustls_native_certs::load_native_certs().certs)),
            Self::Roots(file) => {
                let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
                builder.with_root_certificates(roots(certificates.map_err(|error| {
                    let message = format!("cannot read sslrootcert {}: {error}", file.display());
                    ErrorCode::InvalidArgument.because(message)
                })?))
            }
        };
        Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
    }
}

fn roots(certificates: Vec<CertificateDer<'static>>) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    roots
}

/// What libpq does unless it is told to verify: the server must hold the key of its certificate,
/// whoever signed that.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
