//! Inversion in constant time, by the divsteps of Bernstein and Yang ("Fast constant-time gcd computation
//! and modular inversion", 2019), with δ starting at 1/2.
//!
//! A divstep takes (δ, f, g) to (1 − δ, g, (g − f) / 2) if δ > 0 and g is odd, and otherwise to
//! (1 + δ, f, (g + (g mod 2) f) / 2). From f = p and g = x, it ends at g = 0 and f = ±1. The same linear
//! steps take (0, 1) to a pair whose first is ±1/x.

use core::array::from_fn;
use core::hint::black_box;

use super::element::P;
use crate::words::{self, Words, opaque};

/// 590 steps are enough for any 0 ≤ g ≤ f < 2^256 (Wuille, github.com/sipa/safegcd-bounds).
const ROUNDS: usize = 10;
/// A round has three batches. The low 20 bits of f and g decide all of a batch's steps.
const BATCH: u32 = 20;
const ROUND: u32 = 3 * BATCH;
/// The companions of f and g are never halved. They start from 2^−600 modulo p instead.
const HALF_TO_THE_600: Words =
    [0x65683e6788dd407e, 0x90aa31a3cfc744c9, 0x855b1b224e016b14, 0x4469d9422c905dc1];

/// Takes (f, g) to 2^n times their values n steps later. A row's magnitudes add up to 2^n at most.
type Matrix = [[i64; 2]; 2];
/// An integer in 60-bit limbs. The last one has the sign.
type Exact = [i64; 5];
/// A residue in 51-bit limbs. The second may be over or under by up to 2^16.
type Residue = [i64; 5];

/// `x` is below p.
pub fn invert(x: &Words) -> Words {
    let (mut f, mut g): (Exact, Exact) = (split(&P, 60), split(x, 60));
    let (mut d, mut e): (Residue, Residue) = ([0; 5], split(&HALF_TO_THE_600, 51));
    // −(δ + 1/2): an integer, whose sign bit tells whether δ > 0.
    let mut zeta = -1;
    let mut matrix = [[1, 0], [0, 1]];
    for _ in 0..ROUNDS {
        // Each step waits for the last. The companions lag a round behind, to fill those waits.
        let mut round = Round { f: f[0], g: g[0], matrix: [[1, 0], [0, 1]] };
        round.advance(&mut zeta);
        let next_d = black_box(combine_residues(matrix[0], &d, &e));
        round.advance(&mut zeta);
        (d, e) = (next_d, black_box(combine_residues(matrix[1], &d, &e)));
        round.advance(&mut zeta);
        matrix = round.matrix;
        (f, g) = (combine_exact(matrix[0], &f, &g), combine_exact(matrix[1], &f, &g));
    }
    // With x = 0, f is still p, and d is 0.
    join(&combine_residues(matrix[0], &d, &e), f[4] >> 63 | 1)
}

/// The low bits of f and g, and the steps so far.
struct Round {
    f: i64,
    g: i64,
    matrix: Matrix,
}

impl Round {
    #[inline(always)]
    fn advance(&mut self, zeta: &mut i64) {
        let Self { f, g, matrix } = *self;
        let steps = batch(zeta, f, g);
        [self.f, self.g] = steps.map(|[u, v]| u.wrapping_mul(f).wrapping_add(v.wrapping_mul(g)) >> BATCH);
        self.matrix = steps.map(|[u, v]| from_fn(|column| u * matrix[0][column] + v * matrix[1][column]));
    }
}

/// Each of f and g shares a word with its row of the matrix, so that one operation serves all three.
///
/// Bits 0 to 19 hold the value, in [−2^19, 2^19). The row's entries stand at bits 20 and 42. They start
/// at 2^20 and are halved along with g, exactly.
///
/// With f = 2F + 1 and an odd g = 2G + 1, (g − f) / 2 is G − F, and (g + f) / 2 is G − !F. So this holds
/// !F in place of f, and a step has no negation in it.
#[inline(always)]
fn batch(zeta: &mut i64, f: i64, g: i64) -> Matrix {
    let low = |value: i64| value << (64 - BATCH) >> (64 - BATCH);
    let (mut not_half_f, mut g) = (!((low(f) + (1 << 40)) >> 1), low(g) + (1 << 62));
    for _ in 0..BATCH / 5 {
        // The compiler unrolls five, but would not unroll twenty.
        for _ in 0..5 {
            let (odd, positive) = (opaque((g & 1).wrapping_neg() as u64) as i64, *zeta >> 63);
            let swap = positive & odd;
            g = (g >> 1) - (opaque((not_half_f ^ positive) as u64) as i64 & odd);
            not_half_f -= g & swap;
            *zeta = (*zeta ^ swap) - 1;
        }
    }
    [!(2 * not_half_f), g].map(|word| {
        let v = (word + (1 << 41)) >> 42;
        [(word - (v << 42) + (1 << 19)) >> 20, v]
    })
}

/// (u · a + v · b) / 2^60, which is whole.
#[inline(always)]
fn combine_exact(row: [i64; 2], a: &Exact, b: &Exact) -> Exact {
    let ([_, one, two, three, four], top) = combine(row, a, b, ROUND);
    [one, two, three, four, top]
}

#[inline(always)]
fn combine_residues(row: [i64; 2], a: &Residue, b: &Residue) -> Residue {
    // The top is below 2^61 in magnitude, and 19 times that needs two limbs.
    let (mut limbs, top) = combine(row, a, b, 51);
    limbs[0] += 19 * (top & ((1 << 51) - 1));
    limbs[1] += 19 * (top >> 51) + (limbs[0] >> 51);
    limbs[0] &= (1 << 51) - 1;
    limbs
}

/// The five limbs of u · a + v · b, and what is above them.
#[inline(always)]
fn combine([u, v]: [i64; 2], a: &[i64; 5], b: &[i64; 5], bits: u32) -> ([i64; 5], i64) {
    let (mut limbs, mut sum) = ([0; 5], 0);
    for i in 0..5 {
        sum += i128::from(u) * i128::from(a[i]) + i128::from(v) * i128::from(b[i]);
        limbs[i] = sum as i64 & ((1 << bits) - 1);
        sum >>= bits;
    }
    (limbs, sum as i64)
}

#[inline(always)]
fn split(words: &Words, bits: usize) -> [i64; 5] {
    from_fn(|i| words::bits(words, i * bits, bits) as i64)
}

/// `sign · residue`.
fn join(residue: &Residue, sign: i64) -> Words {
    // Adding 4p makes each limb positive.
    let ([a, b, c, d, e], top) = combine([sign, 4], residue, &split(&P, 51), 51);
    let [a, b, c, d, e] = [a, b, c, d, e].map(|limb| limb as u64);
    let low = [a | b << 51, b >> 13 | c << 38, c >> 26 | d << 25, d >> 39 | e << 12];
    words::add(&low, &[19 * top as u64, 0, 0, 0]).0
}
