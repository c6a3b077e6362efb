//! The yardstick is a fixed computation, whose CPU time shows how fast the host is at the moment.
//!
//! The yardstick shares no code with any TLS library or with `core25519`, so a change to those
//! cannot pass for a change of the host. Like a handshake, it multiplies long integers and
//! reads tables that are no longer in the L1 cache. Whoever changes the computation must raise
//! `INSTRUMENT_VERSION` in the Python package.

use std::hint::black_box;

use crate::meter::thread_cpu_ns;

const TABLE_ROWS: usize = 1024;
const TABLE_PASSES: usize = 2;
/// A `U256` is an unsigned 256-bit integer, as four 64-bit limbs with the least significant first.
type U256 = [u64; 4];

static FACTOR_TABLE: [U256; TABLE_ROWS] = {
    let (mut table, mut index) = ([[0; 4]; TABLE_ROWS], 0);
    while index < 4 * TABLE_ROWS {
        table[index / 4][index % 4] = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        index += 1;
    }
    table
};

/// Multiplies two integers by the schoolbook method, and XORs the upper half of the product
/// onto its lower half.
fn multiply_and_fold(left: &U256, right: &U256) -> U256 {
    let mut product = [0; 8];
    for (row, &factor) in left.iter().enumerate() {
        let mut carry = 0;
        for (column, &other) in right.iter().enumerate() {
            (product[row + column], carry) = factor.carrying_mul_add(other, product[row + column], carry);
        }
        product[row + 4] = carry;
    }
    std::array::from_fn(|limb| product[limb] ^ product[limb + 4])
}

fn run_fixed_computation() -> [U256; 2] {
    // Two independent chains of products keep the CPU's multiplier busy, as an elliptic curve's formulas do.
    let mut products = [[1; 4], [2; 4]];
    for _ in 0..TABLE_PASSES {
        for rows in black_box(&FACTOR_TABLE).as_chunks::<2>().0 {
            products = [multiply_and_fold(&products[0], &rows[0]), multiply_and_fold(&products[1], &rows[1])];
        }
    }
    products
}

/// Runs the yardstick's computation once, and returns the CPU time that it took.
pub fn measure_cpu_ns() -> u64 {
    let start_ns = thread_cpu_ns();
    black_box(run_fixed_computation());
    thread_cpu_ns() - start_ns
}
