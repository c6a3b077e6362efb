//! This module implements x25519 key generation and key exchange (RFC 7748, section 5).

#[cfg(target_arch = "x86_64")]
pub(crate) mod x86_64;

use crate::field::element::{FieldArithmetic, FieldElement};
use crate::field::traits::FieldOps;
use crate::group::montgomery::{LadderState, double_point};
use crate::scalar_mul::ScalarMul;
use crate::u256::{self, U256};

/// Turns 32 secret bytes into a scalar as RFC 7748 prescribes: a multiple of 8 in [2^254, 2^255).
pub fn clamp_scalar(bytes: &[u8; 32]) -> U256 {
    let [a, b, c, d] = u256::from_bytes(bytes);
    [a & !7, b, c, d & (u64::MAX >> 1) | 1 << 62]
}

/// Computes an x25519 public key on Ed25519's form of the curve and converts the result. That is faster than
/// the Montgomery ladder, because multiples of Ed25519's base point are precomputed.
pub fn public_key<M: ScalarMul>(private_key: &[u8; 32]) -> [u8; 32] {
    let (numerator, denominator) = M::mul_base_point(&clamp_scalar(private_key)).as_montgomery_u();
    numerator.mul(&denominator.inverse()).to_bytes()
}

/// Computes a shared secret on the back ends that have no assembly for the whole of it.
pub fn shared_secret<A: FieldArithmetic>(private_key: &[u8; 32], public_key: &[u8; 32]) -> [u8; 32] {
    let (u, constant) = (FieldElement::<A>::from_bytes(public_key), FieldOps::from_u32);
    let mut state = LadderState { x2: constant(1), z2: constant(0), x3: u, z3: constant(1) };
    ladder_loop(&clamp_scalar(private_key), |swap| state = state.step(&u, swap));
    // The Montgomery ladder leaves out the private key's two lowest bits. Clamping has made both zero, so
    // each needs only a doubling of the point, which is cheaper than a step of the ladder.
    let (numerator, denominator) = double_point(&double_point(&(state.x2, state.z2)));
    numerator.mul(&denominator.inverse()).to_bytes()
}

/// Drives the Montgomery ladder: calls `step` once for each of the scalar's bits from 254 down to 2. The
/// argument is all ones if the bit differs from the bit above it, which means that the ladder's two points
/// swap roles, and is zero otherwise. Bit 2 of an x25519 scalar is zero, so no final swap is needed.
#[inline(always)]
fn ladder_loop(scalar: &U256, mut step: impl FnMut(u64)) {
    let mut word_above = 0;
    for (word, (skipped, bits)) in scalar.iter().rev().zip([(1, 63), (0, 64), (0, 64), (0, 62)]) {
        let mut swaps = (word ^ (word >> 1 | word_above << 63)) << skipped;
        for _ in 0..bits {
            step(u256::value_barrier((swaps as i64 >> 63) as u64));
            swaps <<= 1;
        }
        word_above = *word;
    }
}
