//! This module computes square roots modulo the prime p = 2^255 − 19, which decoding an Ed25519 point needs.
//! The time depends on the inputs, so they must be public.
//!
//! A root is one long chain of squarings, each of which waits for the one before. The functions therefore
//! work on several roots at once: two interleaved chains take little longer than one.

use core::array::from_fn;

use super::element::{FieldArithmetic, FieldElement};
use super::traits::FieldOps;
use crate::u256::U256;

/// This square root of −1 modulo the prime p = 2^255 − 19 is 2^((p − 1) / 4).
const SQRT_MINUS_ONE: U256 = [0xc4ee1b274a0ea0b0, 0x2f431806ad2fe478, 0x2b4d00993dfbd7a7, 0x2b8324804fc1df0b];

/// Returns, for each pair (u, v) of field elements, a square root of u / v, or `None` if there is no root.
pub fn vartime_sqrt_ratios<A: FieldArithmetic, const N: usize>(
    ratios: &[(FieldElement<A>, FieldElement<A>); N],
) -> [Option<FieldElement<A>>; N] {
    // The field's prime p is 5 modulo 8. So if u / v has a square root, then u · (uv)^((p − 5) / 8) is a
    // square root either of u / v or of −u / v.
    let powers = pow_p_minus_5_over_8(&ratios.map(|(u, v)| u.mul(&v)));
    from_fn(|i| {
        let (u, v) = &ratios[i];
        let candidate = u.mul(&powers[i]);
        [candidate, candidate.mul(&FieldElement::new(SQRT_MINUS_ONE))]
            .into_iter()
            .find(|root| root.square().mul(v).fully_reduced() == u.fully_reduced())
    })
}

/// Raises each field element to the power (p − 5) / 8, where p = 2^255 − 19. In binary that exponent is 250
/// ones followed by 01. Each local `ones_n` is the power whose binary exponent is n ones.
fn pow_p_minus_5_over_8<F: FieldOps, const N: usize>(x: &[F; N]) -> [F; N] {
    let ones_2 = square_then_mul(x, 1, x);
    let ones_4 = square_then_mul(&ones_2, 2, &ones_2);
    let ones_5 = square_then_mul(&ones_4, 1, x);
    let ones_10 = square_then_mul(&ones_5, 5, &ones_5);
    let ones_20 = square_then_mul(&ones_10, 10, &ones_10);
    let ones_25 = square_then_mul(&ones_20, 5, &ones_5);
    let ones_50 = square_then_mul(&ones_25, 25, &ones_25);
    let ones_100 = square_then_mul(&ones_50, 50, &ones_50);
    let ones_200 = square_then_mul(&ones_100, 100, &ones_100);
    square_then_mul(&square_then_mul(&ones_200, 50, &ones_50), 2, x)
}

/// Squares each base `squarings` times, then multiplies it by its factor. If both are powers of one number,
/// this shifts the base's exponent left by `squarings` bits and adds the factor's exponent.
fn square_then_mul<F: FieldOps, const N: usize>(bases: &[F; N], squarings: u32, factors: &[F; N]) -> [F; N] {
    let mut powers = *bases;
    for _ in 0..squarings {
        for power in &mut powers {
            *power = power.square();
        }
    }
    from_fn(|i| powers[i].mul(&factors[i]))
}
