//! Encrypting connections, and checking the server's certificate as libpq does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downbeat_domain::{Error, ErrorCode, Result};
use downbeat_ports::adapter::unavailable;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::address::invalid;

/// Whom a node trusts, and what it shows of itself.
#[derive(Debug, Clone)]
pub(crate) struct Tls {
    pub(crate) trust: Trust,
    /// The files of its own certificate and key.
    identity: Option<(PathBuf, PathBuf)>,
}

/// Whose certificate a server may show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Trust {
    Anyone,
    /// Those signed by a certificate in the PEM `file`, or by one of the `system`'s.
    Roots {
        file: Option<PathBuf>,
        system: bool,
        checks_name: bool,
    },
}

impl Trust {
    /// What to add to the refusal of a server's certificate.
    pub(crate) fn advice(&self) -> &'static str {
        match self {
            Self::Anyone => "",
            Self::Roots { checks_name: true, .. } => {
                "; it must be X.509 v3, lead to sslrootcert, and have the host as a subjectAltName \
                 (sslmode=verify-ca with sslrootcert leaves out the name)"
            }
            Self::Roots { .. } => {
                "; it must be in sslrootcert itself, or be X.509 v3 and lead there"
            }
        }
    }
}

impl Tls {
    /// Takes its options out of `options`. `folder` holds the files that libpq uses by default.
    pub(crate) fn take(
        options: &mut BTreeMap<String, String>,
        folder: Option<PathBuf>,
    ) -> Result<(SslMode, Self)> {
        let usual = |name| folder.as_ref().map(|it| it.join(name)).filter(|file| file.is_file());
        let mode = options.remove("sslmode").unwrap_or_else(|| "prefer".to_owned());
        let checks_name = mode != "verify-ca";
        let trust = match options.remove("sslrootcert").as_deref() {
            _ if mode == "disable" => Trust::Anyone,
            Some("system") => Trust::Roots { file: None, system: true, checks_name: true },
            Some(file) => Trust::Roots { file: Some(file.into()), system: false, checks_name },
            None if mode.starts_with("verify") => {
                // Anybody can get a certificate from the system's roots, so those need the name.
                let file = usual("root.crt");
                let system = checks_name || file.is_none();
                Trust::Roots { file, system, checks_name: system }
            }
            None => Trust::Anyone,
        };
        let mode = match mode.as_str() {
            "disable" => SslMode::Disable,
            // With roots it is required, or the server could skip the check by declining TLS.
            "allow" | "prefer" if trust == Trust::Anyone => SslMode::Prefer,
            "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                let modes = "disable, allow, prefer, require, verify-ca or verify-full";
                return Err(invalid(&format!("its sslmode must be {modes}")));
            }
        };
        let mut file = |option, name| options.remove(option).map(PathBuf::from).or(usual(name));
        let identity = match (file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key")) {
            (Some(_), None) => return Err(invalid("its sslcert needs an sslkey")),
            (certificate, key) => certificate.zip(key).filter(|_| mode != SslMode::Disable),
        };
        Ok((mode, Self { trust, identity }))
    }

    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect> {
        #[expect(deprecated, reason = "the other provider takes minutes to build")]
        let provider = Arc::new(crypto::ring::default_provider());
        let mut verifier = Verifier {
            algorithms: provider.signature_verification_algorithms,
            trust: self.trust.clone(),
            roots: RootCertStore::empty(),
            pinned: Vec::new(),
        };
        if let Trust::Roots { file, system, .. } = &self.trust {
            if let Some(file) = file {
                verifier.pinned = certificates("sslrootcert", file)?;
            }
            let system = system.then(|| rustls_native_certs::load_native_certs().certs);
            let all = verifier.pinned.iter().cloned().chain(system.into_iter().flatten());
            verifier.roots.add_parsable_certificates(all);
        }
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(unavailable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.identity else {
            return Ok(MakeRustlsConnect::new(builder.with_no_client_auth()));
        };
        let key = PrivateKeyDer::from_pem_file(key).map_err(|it| unusable("sslkey", key, it))?;
        let config = builder.with_client_auth_cert(certificates("sslcert", certificate)?, key);
        config.map(MakeRustlsConnect::new).map_err(|error| unusable("sslcert", certificate, error))
    }
}

fn certificates(option: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    read.map_err(|error| unusable(option, file, error))
}

fn unusable(option: &str, file: &Path, cause: impl std::fmt::Display) -> Error {
    ErrorCode::InvalidArgument.because(format!("cannot read {option} {}: {cause}", file.display()))
}

/// Checks as much as `trust` asks for. In any case the server must hold its certificate's key.
///
/// rustls reads only X.509 v3, so that key is taken from the certificate here.
#[derive(Debug)]
struct Verifier {
    algorithms: WebPkiSupportedAlgorithms,
    trust: Trust,
    roots: RootCertStore,
    /// The certificates in `sslrootcert`. A server may show one of them as its own.
    pinned: Vec<CertificateDer<'static>>,
}

fn decode(certificate: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Trust::Roots { checks_name, .. } = self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        if self.pinned.iter().any(|pinned| pinned.as_ref() == certificate.as_ref()) {
            let validity = decode(certificate)?.tbs_certificate.validity;
            let [from, until] = [validity.not_before, validity.not_after];
            if now.as_secs() < from.to_unix_duration().as_secs() {
                return Err(CertificateError::NotValidYet.into());
            } else if now.as_secs() > until.to_unix_duration().as_secs() {
                return Err(CertificateError::Expired.into());
            }
        } else {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if checks_name {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls12_signature(
                message,
                certificate,
                signature,
                &self.algorithms,
            );
        }
        let key = decode(certificate)?.tbs_certificate.subject_public_key_info.subject_public_key;
        let schemes = self.algorithms.mapping.iter().filter(|(it, _)| *it == signature.scheme);
        let is_valid = schemes.flat_map(|(_, algorithms)| *algorithms).any(|algorithm| {
            algorithm.verify_signature(key.raw_bytes(), message, signature.signature()).is_ok()
        });
        is_valid
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls13_signature(
                message,
                certificate,
                signature,
                &self.algorithms,
            );
        }
        let key = decode(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
