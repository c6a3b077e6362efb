//! RFC 8032, section 5.1.

use sha2::{Digest, Sha512};

use crate::group::edwards::Point;
use crate::multiply::Multiplier;
use crate::x25519::clamp;
use crate::{scalar, words};

fn hash(parts: &[&[u8]]) -> [u8; 64] {
    let mut hasher = Sha512::new();
    for part in parts {
        hasher.update(part);
    }
    hasher.finalize().into()
}

fn halves(bytes: &[u8; 64]) -> (&[u8; 32], &[u8; 32]) {
    let halves = bytes.as_chunks().0;
    (&halves[0], &halves[1])
}

pub fn public_key<M: Multiplier>(seed: &[u8; 32]) -> [u8; 32] {
    M::base(&clamp(halves(&hash(&[seed])).0)).encode()
}

pub fn sign<M: Multiplier>(key_pair: &[u8; 64], message: &[u8]) -> [u8; 64] {
    let (seed, public_key) = halves(key_pair);
    let expanded = hash(&[seed]);
    let (secret, prefix) = halves(&expanded);
    let nonce = scalar::from_digest(&hash(&[prefix, message]));
    let commitment = M::base(&nonce).encode();
    let challenge = scalar::from_digest(&hash(&[&commitment, public_key, message]));
    let response = words::to_bytes(&scalar::mul_add(&challenge, &clamp(secret), &nonce));
    let mut signature = [0; 64];
    signature.copy_from_slice([commitment, response].as_flattened());
    signature
}

/// The equation without the cofactor, compared as bytes, so that only a canonical R passes.
///
/// The challenge is reduced modulo L first. On a key with a torsion part, that changes the verdict.
pub fn verify<M: Multiplier>(public_key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool {
    let (commitment, response) = halves(signature);
    let response = words::from_bytes(response);
    scalar::is_reduced(&response)
        && Point::decode(public_key).is_some_and(|key| {
            let challenge = scalar::from_digest(&hash(&[commitment, public_key, message]));
            M::base_less(&response, &challenge, &key).encode() == *commitment
        })
}
