//! This module gives rustls the signatures and KEMs that it lacks, under private code points. Each is either
//! emulated or run by liboqs.

mod emulated;
mod key_exchange;
mod liboqs;
mod signature;

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;

pub use key_exchange::{GroupPart, PRIVATE_GROUP, private_group};
pub use signature::{SignatureAlgorithm, signing_key, with_schemes};

/// A `Provider` says whose code runs a scheme.
#[derive(Deserialize)]
#[serde(tag = "provider", rename_all = "snake_case", deny_unknown_fields)]
pub enum Provider {
    Emulated(emulated::Emulated),
    Liboqs { library: PathBuf, name: String },
}

/// `Signatures` are the operations of a signature scheme. Each fails if an input has the wrong length.
pub trait Signatures: Debug + Send + Sync {
    fn generate(&self) -> Result<KeyPair>;
    fn sign(&self, secret_key: &[u8], message: &[u8]) -> Result<Vec<u8>>;
    fn verify(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<()>;
}

/// A `Kem` has the operations of a key encapsulation mechanism. Each fails if an input has the wrong length.
pub trait Kem: Debug + Send + Sync {
    fn generate(&self) -> Result<KeyPair>;
    /// Returns the ciphertext and the shared secret.
    fn encapsulate(&self, public_key: &[u8]) -> Result<(Vec<u8>, Vec<u8>)>;
    fn decapsulate(&self, secret_key: &[u8], ciphertext: &[u8]) -> Result<Vec<u8>>;
}

#[derive(Clone)]
pub struct KeyPair {
    pub public: Vec<u8>,
    pub secret: Vec<u8>,
}

impl Provider {
    pub fn signatures(&self) -> Result<Arc<dyn Signatures>> {
        Ok(match self {
            Self::Emulated(scheme) => Arc::new(scheme.clone()),
            Self::Liboqs { library, name } => Arc::new(liboqs::LiboqsSignatures::load(library, name)?),
        })
    }

    pub fn kem(&self) -> Result<Arc<dyn Kem>> {
        Ok(match self {
            Self::Emulated(scheme) => Arc::new(scheme.clone()),
            Self::Liboqs { library, name } => Arc::new(liboqs::LiboqsKem::load(library, name)?),
        })
    }
}
