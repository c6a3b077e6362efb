//! This module holds one step of the Montgomery ladder, by which x25519 multiplies a point by a private key.
//! The ladder does the same work for each bit of the key: one point doubling and one point addition. The
//! variables have the names of RFC 7748, section 5.

use crate::field::traits::{ConditionalSelect, FieldOps};

/// A `LadderState` is the two curve points that the Montgomery ladder keeps, each as one coordinate in the
/// form of a fraction: x2 / z2 and x3 / z3. The two points always differ by the ladder's input point.
#[derive(Clone, Copy)]
pub struct LadderState<F> {
    pub x2: F,
    pub z2: F,
    pub x3: F,
    pub z3: F,
}

impl<F: ConditionalSelect> LadderState<F> {
    /// Returns the Montgomery ladder's next two points: the double of the first point (or of the second, if
    /// the mask `swap` is all ones), and the sum of both. `x1` is the coordinate of the ladder's input point.
    ///
    /// RFC 7748 swaps both points. Their sum is the same either way, so this code only selects which point
    /// is doubled.
    #[inline(always)]
    pub fn step(&self, x1: &F, swap: u64) -> Self {
        let (a, b) = self.x2.sum_and_diff(&self.z2);
        let (c, d) = self.x3.sum_and_diff(&self.z3);
        let (da, cb) = (d.mul(&a), c.mul(&b));
        let (x2, z2) =
            double_from_sum_and_diff(&F::select_by_mask(swap, &c, &a), &F::select_by_mask(swap, &d, &b));
        let (sum, difference) = da.sum_and_diff(&cb);
        let (squared, x3) = (difference.square(), sum.square());
        Self { x2, z2, x3, z3: squared.mul(x1) }
    }
}

pub fn double_point<F: FieldOps>((x, z): &(F, F)) -> (F, F) {
    double_from_sum_and_diff(&x.add(z), &x.sub(z))
}

/// Doubles the curve point whose coordinate is the fraction x / z, given a = x + z and b = x − z.
#[inline(always)]
fn double_from_sum_and_diff<F: FieldOps>(a: &F, b: &F) -> (F, F) {
    let (aa, bb) = (a.square(), b.square());
    let e = aa.sub(&bb);
    let scaled = e.mul_a24_add(&aa);
    (aa.mul(&bb), e.mul(&scaled))
}
