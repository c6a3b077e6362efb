//! This module verifies a server's credential for rustls.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme};

use crate::tls::{self, ExpectedPeer};

/// A `CredentialVerifier` makes rustls's own checks of a server's chain, and those of the `credential`
/// module.
#[derive(Debug)]
pub struct CredentialVerifier {
    pub peer: ExpectedPeer,
    pub roots: Arc<RootCertStore>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl CredentialVerifier {
    fn verify(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        staple: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (trust, parsed) = (&self.peer.trust, ParsedCertificate::try_from(leaf)?);
        let verify_path = |algorithms: &[_]| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, algorithms)
        };
        let proof = trust.merkle_proof_algorithm();
        match &proof {
            Some(proof) => verify_path(&[proof]).map_err(|error| proof.error.get().map_or(error, refusal))?,
            None => verify_path(self.algorithms.all)?,
        }
        if self.peer.verify_host_name {
            verify_server_name(&parsed, name)?;
        }
        trust.verify_scts(leaf).map_err(|error| refusal(&error))?;
        // rustls asks every server for a staple, but one that the profile did not ask for is not checked.
        if self.peer.is_stapled && !staple.is_empty() {
            tls::RECEIVED_STAPLE.set(true);
            let now = Duration::from_secs(now.as_secs());
            trust.verify_staple(staple, leaf, now).map_err(|error| refusal(&error))?;
        }
        Ok(ServerCertVerified::assertion())
    }
}

impl ServerCertVerifier for CredentialVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        staple: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verified = self.verify(leaf, intermediates, name, staple, now);
        verified.inspect_err(|error| super::hooks::CERTIFICATE_ERROR.set(Some(error.clone())))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn refusal(error: &anyhow::Error) -> Error {
    CertificateError::Other(OtherError(Arc::new(io::Error::other(format!("{error:#}"))))).into()
}
