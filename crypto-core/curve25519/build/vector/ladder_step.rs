//! This module generates one step of the Montgomery ladder, with its four coordinates side by side.
//!
//! The step is two four-way multiplications and one squaring, as in Hisil, Egrice and Yassi, "Fast 4 way
//! vectorized ladder for the complete set of Montgomery curves" (2020). In the names of RFC 7748:
//!
//! ```text
//! (A, B, C, D) · (A, B, B, A)                        = (AA, BB, CB, DA)
//! (AA, E, CB + DA, CB − DA)²                         = (unused, E², x3, T)
//! (AA, E, x3, T) · (BB, AA, 1, x1) + (0, a24 E², 0, 0) = (x2, z2, x3, z3)
//! ```
//!
//! Their sums and differences are the next (A, B, C, D). `src/x25519/frame.s` lays out the memory at rdi.
//! Every factor is stored there, which tells the proof where one multiplication ends and the next begins.

use std::array::from_fn;

use super::program::Program;
use super::{Element, Factor, Product, VectorField, addresses, input, store};
use crate::field::traits::CURVE_A24;

const ODD_LANES: u8 = 0b1100_1100;
const UPPER_LANES: u8 = 0b1111_0000;
/// These words make VPSHUFB fill a SIMD lane with the lower or the upper one of its pair, or with zero.
const LOWER: u64 = 0x0706_0504_0302_0100;
const UPPER: u64 = 0x0f0e_0d0c_0b0a_0908;
const ZERO: u64 = 0x8080_8080_8080_8080;

pub fn routine<F: VectorField>() -> String {
    let mut owned = Program::default();
    let program = &mut owned;
    let stored = |program: &mut Program, index: usize, factor| {
        store(program, &format!("rdi+.Lfactors+{}", 160 * index), factor)
    };
    let (points, one_and_x1) = (input(program, "rdi+.Lpoints"), input(program, "rdi+.Lone_and_x1"));

    let mask = program.broadcast("rdi+.Lswap");
    // VPERMD counts in 32-bit words, so the other point's are four further on.
    let offset = program.with_word("vpand", mask, 4 | 4 << 32);
    let [b, a] = [(1, [0, 1, 1, 0]), (0, [0, 1, 2, 3])].map(|(index, lanes)| {
        let unswapped = program.constant(lanes.map(|lane| (2 * lane) | (2 * lane + 1) << 32));
        let order = program.binary("vpxor", offset, unswapped);
        let factor = points.map(|limbs| program.binary("vpermd", order, limbs));
        stored(program, index, factor)
    });
    let products = F::product(program, Product::of(a, Factor::Small(b)));

    let sums = sums_and_differences::<F>(program, products, F::MULTIPLE_OF_PRIME, ZERO);
    let sums = stored(program, 2, sums);
    let order = program.constant([UPPER, LOWER, ZERO, ZERO]);
    let b = products.map(|limbs| program.binary("vpshufb", limbs, order));
    let b = F::as_factor(program, b);
    let b = from_fn(|i| program.blend(b[i], one_and_x1[i], UPPER_LANES));
    let b = Factor::Small(stored(program, 4, b));
    let squares = F::product(program, Product::of(sums, Factor::Same));

    let squares = F::as_factor(program, squares);
    let a = from_fn(|i| program.blend(squares[i], sums[i], !UPPER_LANES));
    let a = stored(program, 3, a);
    let c_and_small = Some((squares, program.constant([0, CURVE_A24.into(), 0, 0])));
    let (coordinates, minuend) = F::product_for_small_differences(program, Product { a, b, c_and_small });
    let points = sums_and_differences::<F>(program, coordinates, minuend, UPPER);
    store(program, "rdi+.Lpoints", points);
    owned.assemble(&format!("core25519_{}_ladder_step", F::NAME), addresses::<20>("rdi+.Lspills").into())
}

/// Turns (a, b, c, d) into the factors (a + b, a − b, c + d, c − d). If `first_addend` is `ZERO`, a stays a.
fn sums_and_differences<F: VectorField>(
    program: &mut Program,
    element: Element,
    minuend: [u64; 5],
    first_addend: u64,
) -> Element {
    let order = program.constant([first_addend, LOWER, UPPER, LOWER]);
    let sums = from_fn(|i| {
        let minuend = program.constant([minuend[i]; 4]);
        let (neighbours, negated) =
            (program.binary("vpshufb", element[i], order), program.binary(F::SUB, minuend, element[i]));
        let signed = program.blend(element[i], negated, ODD_LANES);
        program.binary(F::ADD, neighbours, signed)
    });
    F::as_factor(program, sums)
}
