//! RFC 8032, section 5.1.

use sha2::{Digest, Sha512};

use crate::group::edwards::Point;
use crate::multiply::Multiplier;
use crate::scalar::{self, Fraction};
use crate::words;
use crate::x25519::clamp;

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

/// Whether S·B − k·A − R is the identity, with no cofactor, for canonical A, R and S, and k modulo L.
///
/// It checks u times that, where k = v / u modulo 8L and both are half as long, which halves the doublings
/// (Pornin, 2020). The group has 8L points and u is prime to that. So the verdict is the same on every
/// point, torsion or not.
pub fn verify<M: Multiplier>(public_key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool {
    let (commitment, response) = halves(signature);
    let response = words::from_bytes(response);
    scalar::is_reduced(&response)
        && Point::decode([public_key, commitment]).is_some_and(|[a, r]| {
            let k = scalar::from_digest(&hash(&[commitment, public_key, message]));
            let Fraction { numerator, denominator, negative } = scalar::as_fraction(&k);
            let scaled = scalar::mul_add(&response, &denominator, &[0; 4]);
            M::base_less(&scaled, &[numerator, denominator], &[if negative { a.negative() } else { a }, r])
                .is_identity()
        })
}
