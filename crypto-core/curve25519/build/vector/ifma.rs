//! This module multiplies with AVX-512 IFMA, which adds the low or the high 52 bits of a product of two
//! 52-bit numbers to each SIMD lane.
//!
//! An element has five limbs of 51 bits. A product's limbs are left as large as 2^60, because most products
//! are added to each other before they are multiplied again, and would then need a second round of carries.
//! The vectors have 256 bits, which does not lower the clock of an Intel CPU as 512 bits do.

use std::array::from_fn;

use super::program::{Program, Value};
use super::{Element, Product, VectorField, times_19};

const MASK: u64 = (1 << 51) - 1;
const LOW: &str = "vpmadd52luq";
const HIGH: &str = "vpmadd52huq";

pub struct Ifma;

impl VectorField for Ifma {
    const NAME: &str = "ifma";
    const ADD: &str = "vpaddq";
    const SUB: &str = "vpsubq";
    const MULTIPLE_OF_PRIME: [u64; 5] = [(MASK - 18) << 10, MASK << 10, MASK << 10, MASK << 10, MASK << 10];

    fn as_factor(program: &mut Program, element: Element) -> Element {
        let [mask, nineteen] = [MASK, 19].map(|word| program.constant([word; 4]));
        from_fn(|i| {
            let (carry, low) = (
                program.shift("vpsrlq", element[(i + 4) % 5], 51),
                program.binary("vpand", element[i], mask),
            );
            if i == 0 { program.multiply_add(LOW, low, carry, nineteen) } else { program.add(low, carry) }
        })
    }

    fn product(program: &mut Program, product: Product) -> Element {
        from_fn(|limb| {
            let [high, low] = [limb + 5, limb].map(|column| column_sum(program, &product, column));
            let wrapped = times_19(program, high);
            program.add(low, wrapped)
        })
    }
}

/// Sums one of the ten columns of a product. The high half of a product of limbs starts one bit above the
/// next column, so it counts twice there.
fn column_sum(program: &mut Program, product: &Product, column: usize) -> Value {
    let (a, b) = (product.a, product.b());
    let pairs = (0..25).map(|n| (n / 5, n % 5)).map(|(i, j)| (i + j, product.multiplicity(i, j), a[i], b[j]));
    let scaled = product.c_and_small.iter().flat_map(|&(c, small)| (0..5).map(move |i| (i, 1, c[i], small)));
    let terms: Vec<_> = (pairs.chain(scaled))
        .flat_map(|(at, weight, a, b)| [(at, weight, (LOW, a, b)), (at + 1, 2 * weight, (HIGH, a, b))])
        .filter_map(|(at, weight, term)| (at == column).then_some((weight, term)))
        .collect();
    // The sum is doubled whenever the weight halves (Horner's rule). Each multiplication waits four cycles
    // for the one before, so each weight has a chain of its own.
    let mut sum = None;
    for weight in [4, 2, 1] {
        sum = sum.map(|sum| program.add(sum, sum));
        let mut chain = None;
        for &(_, (half, a, b)) in terms.iter().filter(|term| term.0 == weight) {
            let so_far = chain.unwrap_or_else(|| program.zero());
            chain = Some(program.multiply_add(half, so_far, b, a));
        }
        sum = chain.map(|chain| program.accumulate(sum, chain)).or(sum);
    }
    sum.expect("every column has a term")
}
