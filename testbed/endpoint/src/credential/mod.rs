//! This module verifies what a server's credential has beyond an X.509 chain: SCTs, a stapled OCSP response,
//! or a Merkle Tree proof. It runs during the handshake, because that work is part of the cost.
//!
//! The errors are stored with a sample, so they name nothing that is in a certificate.

mod merkle_tree;
mod scts;
mod staple;

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustls::SignatureScheme;
use rustls::pki_types::SignatureVerificationAlgorithm;
use serde::Deserialize;

use crate::encoding::{der_children, der_contents};
use crate::scheme::SignatureAlgorithm;
pub use merkle_tree::MerkleProofAlgorithm;

/// `Trust` is all that one end holds before the handshake, and verifies its peer's credential with.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    pub root_pem: String,
    /// SCTs name this key as the leaf's issuer, and it signs a staple.
    issuer_key: Option<VerifyingKey>,
    /// The leaf must have a valid SCT from each of these logs.
    ct_logs: Vec<VerifyingKey>,
    merkle_tree: Option<merkle_tree::MerkleTreeTrust>,
    /// These verify those keys of the chain whose algorithms the TLS library lacks, from the leaf up.
    pub schemes: Vec<SignatureAlgorithm>,
}

impl Trust {
    pub fn requires_scts(&self) -> bool {
        !self.ct_logs.is_empty()
    }

    pub fn verify_scts(&self, leaf: &[u8]) -> Result<()> {
        if !self.requires_scts() {
            return Ok(());
        }
        scts::verify(leaf, self.issuer_key()?, &self.ct_logs).context("bad SCT")
    }

    /// Verifies an OCSP response at the time `now`, which counts from 1970.
    pub fn verify_staple(&self, response: &[u8], leaf: &[u8], now: Duration) -> Result<()> {
        staple::verify(response, leaf, self.issuer_key()?, now).context("bad OCSP staple")
    }

    /// Returns the algorithm that verifies the leaf's proof, if the trust anchor is a Merkle Tree CA.
    pub fn merkle_proof_algorithm(&self) -> Option<MerkleProofAlgorithm<'_>> {
        Some(MerkleProofAlgorithm::new(self.merkle_tree.as_ref()?, self.issuer_key.as_ref()?))
    }

    fn issuer_key(&self) -> Result<&VerifyingKey> {
        self.issuer_key.as_ref().context("the issuer's key is not known")
    }
}

/// A `VerifyingKey` is a public key, with the algorithm that verifies its signatures.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "EncodedKey")]
pub struct VerifyingKey {
    scheme: u16,
    algorithm: &'static dyn SignatureVerificationAlgorithm,
    spki: Vec<u8>,
    key: Vec<u8>,
}

/// An `EncodedKey` is a SubjectPublicKeyInfo, with the number of the TLS SignatureScheme by which it signs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EncodedKey {
    scheme: u16,
    #[serde(with = "hex")]
    spki_hex: Vec<u8>,
    /// Only a key whose algorithm the TLS library lacks has this.
    verifier: Option<SignatureAlgorithm>,
}

impl TryFrom<EncodedKey> for VerifyingKey {
    type Error = anyhow::Error;

    fn try_from(EncodedKey { scheme, spki_hex: spki, verifier }: EncodedKey) -> Result<Self> {
        let mapping = rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms.mapping;
        let found = mapping.iter().find(|(known, _)| *known == SignatureScheme::from(scheme));
        // The first of a scheme's algorithms is the one that TLS 1.3 means by it.
        let algorithm = verifier
            .map(|own| own.0)
            .or(found.map(|known| known.1[0]))
            .context("unknown signature scheme")?;
        let key = bit_string_bytes(der_children(&spki)?.get(1).context("no public key")?)?;
        Ok(Self { scheme, algorithm, spki, key })
    }
}

impl VerifyingKey {
    fn verify(&self, message: &[u8], signature: &[u8]) -> Result<()> {
        let verified = self.algorithm.verify_signature(&self.key, message, signature);
        verified.map_err(|_| anyhow!("its signature is wrong"))
    }
}

fn bit_string_bytes(element: &[u8]) -> Result<Vec<u8>> {
    Ok(der_contents(element)?.strip_prefix(&[0]).context("a BIT STRING has unused bits")?.to_vec())
}

pub fn sha256(parts: &[&[u8]]) -> [u8; 32] {
    let mut context = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
    parts.iter().for_each(|part| context.update(part));
    context.finish().as_ref().try_into().expect("SHA-256 has 32 bytes")
}
