//! This module emulates a scheme: it makes incompressible bytes of the right sizes, and takes the declared
//! time. It gives no security, because anyone can compute a signature or a secret from public values.
//!
//! `testbed/certificates/scheme_keys.py` signs certificates in the same way.

use anyhow::{Result, ensure};
use aws_lc_rs::cipher::{AES_256, EncryptingKey, EncryptionContext, UnboundCipherKey};
use serde::Deserialize;

use super::{Kem, KeyPair, Signatures};
use crate::computing::emulate;
use crate::credential::sha256;

/// An `Emulated` scheme is given by its sizes and times. Its secret key is a copy of its public key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Emulated {
    public_key_bytes: usize,
    /// This is the size of a signature or of a ciphertext.
    output_bytes: usize,
    sign_ns: u64,
    verify_ns: u64,
    generate_ns: u64,
    encapsulate_ns: u64,
    decapsulate_ns: u64,
}

/// Returns the start of the AES-256-CTR key stream for a key, from a counter of zero.
fn key_stream(key: [u8; 32], length: usize) -> Result<Vec<u8>> {
    let (cipher, mut bytes) = (EncryptingKey::ctr(UnboundCipherKey::new(&AES_256, &key)?)?, vec![0; length]);
    cipher.less_safe_encrypt(&mut bytes, EncryptionContext::Iv128([0; 16].into()))?;
    Ok(bytes)
}

fn random_bytes(length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    aws_lc_rs::rand::fill(&mut bytes)?;
    Ok(bytes)
}

impl Emulated {
    fn key_pair(&self) -> Result<KeyPair> {
        random_bytes(self.public_key_bytes).map(|public| KeyPair { secret: public.clone(), public })
    }

    fn signature(&self, key: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        key_stream(sha256(&[key, message]), self.output_bytes)
    }

    fn shared_secret(&self, key: &[u8], ciphertext: &[u8]) -> Result<Vec<u8>> {
        ensure!((key.len(), ciphertext.len()) == (self.public_key_bytes, self.output_bytes), "wrong length");
        Ok(sha256(&[key, ciphertext]).to_vec())
    }
}

impl Signatures for Emulated {
    fn generate(&self) -> Result<KeyPair> {
        self.key_pair()
    }

    fn sign(&self, secret_key: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        emulate(self.sign_ns, || self.signature(secret_key, message))
    }

    fn verify(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<()> {
        ensure!(
            emulate(self.verify_ns, || self.signature(public_key, message))? == signature,
            "wrong signature"
        );
        Ok(())
    }
}

impl Kem for Emulated {
    fn generate(&self) -> Result<KeyPair> {
        emulate(self.generate_ns, || self.key_pair())
    }

    fn encapsulate(&self, public_key: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
        emulate(self.encapsulate_ns, || {
            let ciphertext = random_bytes(self.output_bytes)?;
            self.shared_secret(public_key, &ciphertext).map(|secret| (ciphertext, secret))
        })
    }

    fn decapsulate(&self, secret_key: &[u8], ciphertext: &[u8]) -> Result<Vec<u8>> {
        emulate(self.decapsulate_ns, || self.shared_secret(secret_key, ciphertext))
    }
}
