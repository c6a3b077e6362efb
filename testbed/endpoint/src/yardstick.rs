//! A fixed piece of work, whose CPU time tells how fast the host is just now.
//!
//! It shares no code with any TLS library or with the project's core, so a change to those cannot pass
//! for a change of the host. Like a handshake, it multiplies long integers and reads tables that are no
//! longer in the nearest cache. If it ever changes, raise `INSTRUMENT_VERSION` in testbed/hosts/host.py.

use std::hint::black_box;

use crate::meter::thread_cpu_ns;

const ROWS: usize = 1024;
const PASSES: usize = 2;
type Number = [u64; 4];

static TABLE: [Number; ROWS] = {
    let (mut table, mut index) = ([[0; 4]; ROWS], 0);
    while index < 4 * ROWS {
        table[index / 4][index % 4] = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        index += 1;
    }
    table
};

/// The schoolbook product, with its upper half folded onto its lower half.
fn multiply(left: &Number, right: &Number) -> Number {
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

fn work() -> [Number; 2] {
    // Two products that do not wait for each other keep the multiplier busy, as a curve's formulas do.
    let mut pair = [[1; 4], [2; 4]];
    for _ in 0..PASSES {
        for rows in black_box(&TABLE).as_chunks::<2>().0 {
            pair = [multiply(&pair[0], &rows[0]), multiply(&pair[1], &rows[1])];
        }
    }
    pair
}

pub fn measure_ns() -> u64 {
    let start_ns = thread_cpu_ns();
    black_box(work());
    thread_cpu_ns() - start_ns
}
