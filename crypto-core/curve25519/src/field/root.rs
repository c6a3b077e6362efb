//! Square roots, in variable time. Each is one long chain of squarings, so two side by side take little
//! longer than one.

use core::array::from_fn;

use super::element::{Arithmetic, Element};
use super::ring::Ring;
use crate::words::Words;

/// 2^((p − 1) / 4).
const ROOT_OF_MINUS_ONE: Words =
    [0xc4ee1b274a0ea0b0, 0x2f431806ad2fe478, 0x2b4d00993dfbd7a7, 0x2b8324804fc1df0b];

/// For each (u, v), a root of u / v if it has one.
pub fn roots_of_ratios<A: Arithmetic, const N: usize>(
    ratios: &[(Element<A>, Element<A>); N],
) -> [Option<Element<A>>; N] {
    // As p = 5 mod 8, u · (uv)^((p − 5) / 8) is a root of u / v or of −u / v, if u / v is a square.
    let powers = power_p_less_5_over_8(&ratios.map(|(u, v)| u.mul(&v)));
    from_fn(|i| {
        let (u, v) = &ratios[i];
        let candidate = u.mul(&powers[i]);
        [candidate, candidate.mul(&Element::new(ROOT_OF_MINUS_ONE))]
            .into_iter()
            .find(|root| root.square().mul(v).canonical() == u.canonical())
    })
}

/// The exponent is 250 ones, then 01. `ones_n` is the power whose exponent is n ones.
fn power_p_less_5_over_8<F: Ring, const N: usize>(x: &[F; N]) -> [F; N] {
    let ones_2 = append(x, 1, x);
    let ones_4 = append(&ones_2, 2, &ones_2);
    let ones_5 = append(&ones_4, 1, x);
    let ones_10 = append(&ones_5, 5, &ones_5);
    let ones_20 = append(&ones_10, 10, &ones_10);
    let ones_25 = append(&ones_20, 5, &ones_5);
    let ones_50 = append(&ones_25, 25, &ones_25);
    let ones_100 = append(&ones_50, 50, &ones_50);
    let ones_200 = append(&ones_100, 100, &ones_100);
    append(&append(&ones_200, 50, &ones_50), 2, x)
}

/// Shifts the exponent of `head` left by `bits`, and adds the exponent of `tail`.
fn append<F: Ring, const N: usize>(head: &[F; N], bits: u32, tail: &[F; N]) -> [F; N] {
    let mut powers = *head;
    for _ in 0..bits {
        for power in &mut powers {
            *power = power.square();
        }
    }
    from_fn(|i| powers[i].mul(&tail[i]))
}
