//! This module implements Ed25519 key generation, signing and verification (RFC 8032, section 5.1).

use sha2::{Digest, Sha512};

use crate::group::edwards::ExtendedPoint;
use crate::scalar::{self, ScalarFraction};
use crate::scalar_mul::ScalarMul;
use crate::u256;
use crate::x25519::clamp_scalar;

fn sha512(parts: &[&[u8]]) -> [u8; 64] {
    let mut hasher = Sha512::new();
    for part in parts {
        hasher.update(part);
    }
    hasher.finalize().into()
}

fn split_in_half(bytes: &[u8; 64]) -> (&[u8; 32], &[u8; 32]) {
    let halves = bytes.as_chunks().0;
    (&halves[0], &halves[1])
}

pub fn public_key<M: ScalarMul>(seed: &[u8; 32]) -> [u8; 32] {
    M::mul_base_point(&clamp_scalar(split_in_half(&sha512(&[seed])).0)).encode()
}

pub fn sign<M: ScalarMul>(key_pair: &[u8; 64], message: &[u8]) -> [u8; 64] {
    let (seed, public_key) = split_in_half(key_pair);
    let expanded = sha512(&[seed]);
    let (secret, prefix) = split_in_half(&expanded);
    let nonce = scalar::from_digest(&sha512(&[prefix, message]));
    let commitment = M::mul_base_point(&nonce).encode();
    let challenge = scalar::from_digest(&sha512(&[&commitment, public_key, message]));
    let response = u256::to_bytes(&scalar::mul_add(&challenge, &clamp_scalar(secret), &nonce));
    let mut signature = [0; 64];
    signature.copy_from_slice([commitment, response].as_flattened());
    signature
}

/// Returns whether an Ed25519 signature is valid.
///
/// A signature is a point R (the commitment) and a scalar S (the response). The signature is valid if
/// S·B − k·A − R is the identity point, where B is the base point, A is the public key, and k is the hash of
/// R, A and the message, modulo the base point's order L. As in AWS-LC, the equation is not multiplied by the
/// cofactor 8, and A, R and S must each be in their one canonical encoding.
///
/// To halve the number of point doublings, the code writes k as a fraction v / u modulo 8L, with u and v half
/// as long as k, and checks u times the equation (Pornin, 2020). The curve has 8L points and u shares no
/// factor with 8L, so the verdict is the same for all points, including those outside the base point's group.
pub fn verify<M: ScalarMul>(public_key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool {
    let (commitment, response) = split_in_half(signature);
    let response = u256::from_bytes(response);
    scalar::is_reduced(&response)
        && ExtendedPoint::vartime_decode([public_key, commitment]).is_some_and(|[a, r]| {
            let k = scalar::from_digest(&sha512(&[commitment, public_key, message]));
            let ScalarFraction { numerator: v, denominator: u, is_negative } =
                scalar::vartime_to_fraction(&k);
            let scaled = scalar::mul_add(&response, &u, &[0; 4]);
            M::vartime_multiscalar_mul(&scaled, &[v, u], &[if is_negative { a.negate() } else { a }, r])
                .vartime_is_identity()
        })
}
