//! This module lets rustls sign and verify with a scheme that it lacks.

use std::sync::Arc;

use anyhow::Result;
use rustls::SignatureScheme;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm};
use rustls::sign::{Signer, SigningKey};
use serde::Deserialize;

use super::{Provider, Signatures};

/// Every such scheme has this one code point, from TLS's range for private use. A hello needs only one,
/// because only the leaf's key signs in TLS itself.
const PRIVATE_SCHEME: SignatureScheme = SignatureScheme::Unknown(0xfe50);

/// A `SignatureAlgorithm` verifies the signatures of a scheme, in certificates and in the handshake.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "EncodedAlgorithm")]
pub struct SignatureAlgorithm(pub &'static dyn SignatureVerificationAlgorithm);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EncodedAlgorithm {
    provider: Provider,
    #[serde(with = "hex")]
    oid_hex: Vec<u8>,
    #[serde(with = "hex")]
    held_key_hex: Vec<u8>,
}

#[derive(Debug)]
struct Verifier {
    scheme: Arc<dyn Signatures>,
    id: AlgorithmIdentifier,
    /// webpki reads no certificate over 64 KiB. So the certificate of a trust anchor with a larger key has
    /// only the key's hash, and the key is held here. It is empty for any other key.
    held_key: Vec<u8>,
}

impl TryFrom<EncodedAlgorithm> for SignatureAlgorithm {
    type Error = anyhow::Error;

    /// rustls takes only algorithms that live for ever, so the verifier is leaked.
    fn try_from(encoded: EncodedAlgorithm) -> Result<Self> {
        let (scheme, id) =
            (encoded.provider.signatures()?, AlgorithmIdentifier::from_slice(encoded.oid_hex.leak()));
        Ok(Self(Box::leak(Box::new(Verifier { scheme, id, held_key: encoded.held_key_hex }))))
    }
}

impl SignatureVerificationAlgorithm for Verifier {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let key = if self.held_key.is_empty() { key } else { &self.held_key };
        self.scheme.verify(key, message, signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.id
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.id
    }
}

/// Returns rustls's own algorithms with those of a peer's chain, of which the leaf's must come first.
pub fn with_schemes(
    own: WebPkiSupportedAlgorithms,
    schemes: &[SignatureAlgorithm],
) -> WebPkiSupportedAlgorithms {
    if schemes.is_empty() {
        return own;
    }
    let added: &[_] = schemes.iter().map(|scheme| scheme.0).collect::<Vec<_>>().leak();
    let mapping = [own.mapping, &[(PRIVATE_SCHEME, added)]].concat().leak();
    WebPkiSupportedAlgorithms { all: [own.all, added].concat().leak(), mapping }
}

#[derive(Clone, Debug)]
struct SchemeKey {
    scheme: Arc<dyn Signatures>,
    secret: Arc<[u8]>,
}

pub fn signing_key(provider: &Provider, secret: &[u8]) -> Result<Arc<dyn SigningKey>> {
    Ok(Arc::new(SchemeKey { scheme: provider.signatures()?, secret: secret.into() }))
}

impl SigningKey for SchemeKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&PRIVATE_SCHEME).then(|| Box::new(self.clone()) as _)
    }

    /// rustls asks this only to choose a cipher suite of TLS 1.2.
    fn algorithm(&self) -> rustls::SignatureAlgorithm {
        rustls::SignatureAlgorithm::Unknown(0)
    }
}

impl Signer for SchemeKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        self.scheme.sign(&self.secret, message).map_err(|error| rustls::Error::General(error.to_string()))
    }

    fn scheme(&self) -> SignatureScheme {
        PRIVATE_SCHEME
    }
}
