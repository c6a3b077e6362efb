//! One step of the Montgomery ladder (RFC 7748, section 5).

use crate::field::ring::Select;

/// Two points (x2 : z2) and (x3 : z3), whose difference has u = x1.
#[derive(Clone, Copy)]
pub struct Rung<F> {
    pub x2: F,
    pub z2: F,
    pub x3: F,
    pub z3: F,
}

impl<F: Select> Rung<F> {
    /// The double of the first point, or of the second if `swap` is set, and then their sum.
    ///
    /// The sum is the same either way, so only what is doubled has to be chosen.
    #[inline(always)]
    pub fn step(&self, x1: &F, swap: F::Mask) -> Self {
        let (a, b) = (self.x2.add(&self.z2), self.x2.sub(&self.z2));
        let (c, d) = (self.x3.add(&self.z3), self.x3.sub(&self.z3));
        let (da, cb) = (d.mul(&a), c.mul(&b));
        let (aa, bb) = (F::select(swap, &c, &a).square(), F::select(swap, &d, &b).square());
        let (sum, difference, e) = (da.add(&cb), da.sub(&cb), aa.sub(&bb));
        let (scaled, squared) = (e.times_a24().add(&aa), difference.square());
        Self { x2: aa.mul(&bb), x3: sum.square(), z2: e.mul(&scaled), z3: x1.mul(&squared) }
    }
}
