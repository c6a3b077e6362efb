//! One step of the Montgomery ladder (RFC 7748, section 5).

use crate::field::ring::{Ring, Select};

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
    pub fn step(&self, x1: &F, swap: u64) -> Self {
        let (a, b) = self.x2.butterfly(&self.z2);
        let (c, d) = self.x3.butterfly(&self.z3);
        let (da, cb) = (d.mul(&a), c.mul(&b));
        let (x2, z2) = double_from(&F::select(swap, &c, &a), &F::select(swap, &d, &b));
        let (sum, difference) = da.butterfly(&cb);
        let (squared, x3) = (difference.square(), sum.square());
        Self { x2, z2, x3, z3: squared.mul(x1) }
    }
}

pub fn double<F: Ring>((x, z): &(F, F)) -> (F, F) {
    double_from(&x.add(z), &x.sub(z))
}

/// From x + z and x − z.
#[inline(always)]
fn double_from<F: Ring>(a: &F, b: &F) -> (F, F) {
    let (aa, bb) = (a.square(), b.square());
    let e = aa.sub(&bb);
    let scaled = e.times_a24_plus(&aa);
    (aa.mul(&bb), e.mul(&scaled))
}
