//! This module computes 1/x modulo the prime p = 2^255 − 19, in a time that does not depend on x.
//!
//! The method is that of Bernstein and Yang ("Fast constant-time gcd computation and modular inversion",
//! 2019), with δ starting at 1/2. It finds the greatest common divisor of p and x by a fixed number of
//! *divsteps*. A divstep takes (δ, f, g) to (1 − δ, g, (g − f) / 2) if δ > 0 and g is odd, and otherwise to
//! (1 + δ, f, (g + (g mod 2) f) / 2). Starting from f = p and g = x, the steps end at g = 0 and f = ±1. The
//! same linear steps take the *Bézout coefficients* (d, e) from (0, 1) to a pair in which d is ±1/x.

use core::array::from_fn;
use core::hint::black_box;

use super::element::FIELD_PRIME;
use crate::u256::{self, U256, value_barrier};

/// Ten rounds make 600 divsteps (steps of the greatest-common-divisor algorithm), and 590 are enough for any
/// inputs 0 ≤ g ≤ f < 2^256 (Wuille, github.com/sipa/safegcd-bounds).
const DIVSTEP_ROUNDS: usize = 10;
/// The next 20 steps of the inversion depend only on the low 20 bits of its two large numbers, so a batch of
/// that many steps runs on single 64-bit words.
const STEPS_PER_BATCH: u32 = 20;
const STEPS_PER_ROUND: u32 = 3 * STEPS_PER_BATCH;
/// Each of the inversion's 600 steps should halve the coefficients that end up as the inverse. The code never
/// halves them, and instead starts them from this constant, 2^−600 modulo the field's prime.
const INVERSE_OF_2_POW_600: U256 =
    [0x65683e6788dd407e, 0x90aa31a3cfc744c9, 0x855b1b224e016b14, 0x4469d9422c905dc1];

/// A `TransitionMatrix` sums up n steps of the inversion: it takes the pair of numbers (f, g) to 2^n times
/// their values n steps later. The magnitudes in one row add up to at most 2^n.
type TransitionMatrix = [[i64; 2]; 2];
/// `IntegerLimbs` holds a signed integer in five 60-bit limbs (pieces). The last limb carries the sign.
type IntegerLimbs = [i64; 5];
/// `ResidueLimbs` holds a value modulo the field's prime in five 51-bit limbs (pieces). The second limb may
/// lie outside the 51-bit range by up to 2^16, on either side.
type ResidueLimbs = [i64; 5];

/// Returns 1/x modulo `FIELD_PRIME`, or zero if x is zero. `x` must be below `FIELD_PRIME`.
pub fn invert(x: &U256) -> U256 {
    let (mut f, mut g): (IntegerLimbs, IntegerLimbs) = (to_limbs(&FIELD_PRIME, 60), to_limbs(x, 60));
    let (mut d, mut e): (ResidueLimbs, ResidueLimbs) = ([0; 5], to_limbs(&INVERSE_OF_2_POW_600, 51));
    // Bernstein and Yang's counter δ is stored as zeta = −(δ + 1/2), because zeta is an integer and its sign
    // bit tells whether δ > 0.
    let mut zeta = -1;
    let mut matrix = [[1, 0], [0, 1]];
    for _ in 0..DIVSTEP_ROUNDS {
        // Each step of the inversion waits for the one before, which leaves the CPU partly idle. The
        // coefficients d and e are updated one round late, between the batches, to use that idle time.
        let mut round = DivstepRound { f_low_bits: f[0], g_low_bits: g[0], matrix: [[1, 0], [0, 1]] };
        round.run_divstep_batch(&mut zeta);
        let next_d = black_box(apply_matrix_row_mod_prime(matrix[0], &d, &e));
        round.run_divstep_batch(&mut zeta);
        (d, e) = (next_d, black_box(apply_matrix_row_mod_prime(matrix[1], &d, &e)));
        round.run_divstep_batch(&mut zeta);
        matrix = round.matrix;
        (f, g) = (
            apply_matrix_row_to_integers(matrix[0], &f, &g),
            apply_matrix_row_to_integers(matrix[1], &f, &g),
        );
    }
    // The greatest common divisor f is now ±1, and the inverse is the coefficient d with f's sign. If the
    // input was zero, f is still the field's prime and d is zero.
    signed_residue_to_u256(&apply_matrix_row_mod_prime(matrix[0], &d, &e), f[4] >> 63 | 1)
}

/// A `DivstepRound` is the state within 60 steps of the inversion: the low bits of the two numbers f and g
/// whose greatest common divisor is sought, and the matrix that sums up the round's steps so far.
struct DivstepRound {
    f_low_bits: i64,
    g_low_bits: i64,
    matrix: TransitionMatrix,
}

impl DivstepRound {
    #[inline(always)]
    fn run_divstep_batch(&mut self, zeta: &mut i64) {
        let Self { f_low_bits: f, g_low_bits: g, matrix } = *self;
        let steps = batch_transition_matrix(zeta, f, g);
        [self.f_low_bits, self.g_low_bits] =
            steps.map(|[u, v]| u.wrapping_mul(f).wrapping_add(v.wrapping_mul(g)) >> STEPS_PER_BATCH);
        self.matrix = steps.map(|[u, v]| from_fn(|column| u * matrix[0][column] + v * matrix[1][column]));
    }
}

/// Runs 20 steps of the inversion on the low bits of the numbers f and g, and returns the matrix that has the
/// same effect on the whole numbers.
///
/// Each of f and g shares one 64-bit word with its row of the matrix, so one instruction updates all three
/// values. Bits 0 to 19 hold the number, in [−2^19, 2^19). The row's two entries stand at bits 20 and 42.
/// The entries start at 2^20, and are halved exactly whenever g is halved.
///
/// With f = 2F + 1 and an odd g = 2G + 1, (g − f) / 2 is G − F, and (g + f) / 2 is G − !F, where ! inverts
/// all bits. The code therefore stores !F in place of f, so that a step needs no negation.
#[inline(always)]
fn batch_transition_matrix(zeta: &mut i64, f: i64, g: i64) -> TransitionMatrix {
    let low = |value: i64| value << (64 - STEPS_PER_BATCH) >> (64 - STEPS_PER_BATCH);
    let (mut not_half_f, mut g) = (!((low(f) + (1 << 40)) >> 1), low(g) + (1 << 62));
    for _ in 0..STEPS_PER_BATCH / 5 {
        // The loop is split in two because the compiler unrolls five iterations but would not unroll twenty.
        for _ in 0..5 {
            let (odd, positive) = (value_barrier((g & 1).wrapping_neg() as u64) as i64, *zeta >> 63);
            let swap = positive & odd;
            g = (g >> 1) - (value_barrier((not_half_f ^ positive) as u64) as i64 & odd);
            not_half_f -= g & swap;
            *zeta = (*zeta ^ swap) - 1;
        }
    }
    [!(2 * not_half_f), g].map(|word| {
        let v = (word + (1 << 41)) >> 42;
        [(word - (v << 42) + (1 << 19)) >> 20, v]
    })
}

/// Returns (u · a + v · b) / 2^60, where `row` is [u, v]. The division leaves no remainder.
#[inline(always)]
fn apply_matrix_row_to_integers(row: [i64; 2], a: &IntegerLimbs, b: &IntegerLimbs) -> IntegerLimbs {
    let ([_, l1, l2, l3, l4], top) = linear_combination(row, a, b, STEPS_PER_ROUND);
    [l1, l2, l3, l4, top]
}

/// Returns u · a + v · b modulo the field's prime, where `row` is [u, v].
#[inline(always)]
fn apply_matrix_row_mod_prime(row: [i64; 2], a: &ResidueLimbs, b: &ResidueLimbs) -> ResidueLimbs {
    // The part of the sum above bit 255 is added back times 19, since 2^255 is 19 modulo the field's prime.
    // That part is below 2^61 in magnitude, so 19 times it has to be spread over two 51-bit limbs.
    let (mut limbs, top) = linear_combination(row, a, b, 51);
    limbs[0] += 19 * (top & ((1 << 51) - 1));
    limbs[1] += 19 * (top >> 51) + (limbs[0] >> 51);
    limbs[0] &= (1 << 51) - 1;
    limbs
}

/// Returns u · a + v · b as five limbs (pieces) of `bits` bits each, and the signed part above those limbs.
#[inline(always)]
fn linear_combination([u, v]: [i64; 2], a: &[i64; 5], b: &[i64; 5], bits: u32) -> ([i64; 5], i64) {
    let (mut limbs, mut sum) = ([0; 5], 0);
    for i in 0..5 {
        sum += i128::from(u) * i128::from(a[i]) + i128::from(v) * i128::from(b[i]);
        limbs[i] = sum as i64 & ((1 << bits) - 1);
        sum >>= bits;
    }
    (limbs, sum as i64)
}

#[inline(always)]
fn to_limbs(value: &U256, bits: usize) -> [i64; 5] {
    from_fn(|i| u256::extract_bits(value, i * bits, bits) as i64)
}

/// Returns `sign · residue` modulo the field's prime, as a 256-bit integer. `sign` is 1 or −1.
fn signed_residue_to_u256(residue: &ResidueLimbs, sign: i64) -> U256 {
    // Adding four times the field's prime makes every limb positive, and does not change the remainder.
    let ([a, b, c, d, e], top) = linear_combination([sign, 4], residue, &to_limbs(&FIELD_PRIME, 51), 51);
    let [a, b, c, d, e] = [a, b, c, d, e].map(|limb| limb as u64);
    let low = [a | b << 51, b >> 13 | c << 38, c >> 26 | d << 25, d >> 39 | e << 12];
    u256::add(&low, &[19 * top as u64, 0, 0, 0]).0
}
