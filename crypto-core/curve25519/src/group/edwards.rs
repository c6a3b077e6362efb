//! Points of −x² + y² = 1 + d x² y², by the formulas of Hisil, Wong, Carter and Dawson ("Twisted Edwards
//! curves revisited", 2008). They hold for every pair of points, so nothing here branches.

use crate::field::ring::{Ring, Select};

/// x = X/Z, y = Y/Z and xy = T/Z.
#[derive(Clone, Copy)]
pub struct Point<F> {
    pub x: F,
    pub y: F,
    pub z: F,
    pub t: F,
}

/// A result before its last products, not all of which every use needs: x = E/G and y = H/F.
#[derive(Clone, Copy)]
pub struct Pending<F> {
    pub e: F,
    pub f: F,
    pub g: F,
    pub h: F,
}

/// A table's entry: (y − x)/2, (y + x)/2 and dxy. The halves spare each addition from doubling Z.
#[derive(Clone, Copy)]
pub struct Affine<F> {
    pub minus: F,
    pub plus: F,
    pub t: F,
}

/// An `Affine` whose fields are still to be divided by `z`.
#[derive(Clone, Copy)]
pub struct Addend<F> {
    pub scaled: Affine<F>,
    pub z: F,
}

impl<F: Ring> Point<F> {
    #[inline(always)]
    pub fn addend(&self) -> Addend<F> {
        let t = self.t.add(&self.t).mul(&F::d());
        let scaled = Affine { minus: self.y.sub(&self.x), plus: self.y.add(&self.x), t };
        Addend { scaled, z: self.z.add(&self.z) }
    }

    #[inline(always)]
    pub fn add(&self, other: &Addend<F>) -> Pending<F> {
        self.add_scaled(&other.scaled, &self.z.mul(&other.z))
    }

    #[inline(always)]
    pub fn add_affine(&self, other: &Affine<F>) -> Pending<F> {
        self.add_scaled(other, &self.z)
    }

    #[inline(always)]
    fn add_scaled(&self, other: &Affine<F>, d: &F) -> Pending<F> {
        let (minus, plus) = (self.y.sub(&self.x), self.y.add(&self.x));
        let (c, a, b) = (self.t.mul(&other.t), minus.mul(&other.minus), plus.mul(&other.plus));
        Pending { f: d.sub(&c), g: d.add(&c), e: b.sub(&a), h: b.add(&a) }
    }

    /// The numerator and denominator of the same point's u on Curve25519 (RFC 7748, 4.1).
    #[inline(always)]
    pub fn montgomery_u(&self) -> (F, F) {
        (self.z.add(&self.y), self.z.sub(&self.y))
    }
}

impl<F: Ring> Pending<F> {
    #[inline(always)]
    pub fn identity() -> Self {
        Self { e: F::small(0), f: F::small(1), g: F::small(1), h: F::small(1) }
    }

    #[inline(always)]
    pub fn point(&self) -> Point<F> {
        let Self { e, f, g, h } = self;
        Point { z: f.mul(g), x: e.mul(f), y: g.mul(h), t: e.mul(h) }
    }

    #[inline(always)]
    pub fn double(&self) -> Self {
        let (x, y, z) = (self.e.mul(&self.f), self.g.mul(&self.h), self.f.mul(&self.g));
        let (a, b, c, sum) = (x.square(), y.square(), z.square(), x.add(&y).square());
        let (h, g) = (a.add(&b), a.sub(&b));
        Self { e: h.sub(&sum), f: c.add(&c).add(&g), g, h }
    }
}

impl<F: Ring> Affine<F> {
    #[inline(always)]
    pub fn negative(&self) -> Self {
        Self { minus: self.plus, plus: self.minus, t: self.t.negative() }
    }

    #[inline(always)]
    pub fn pending(&self) -> Pending<F> {
        Pending { e: self.plus.sub(&self.minus), h: self.plus.add(&self.minus), ..Pending::identity() }
    }
}

impl<F: Select> Affine<F> {
    #[inline(always)]
    pub fn negative_if(&self, mask: F::Mask) -> Self {
        let negative = self.negative();
        Self {
            minus: F::select(mask, &negative.minus, &self.minus),
            plus: F::select(mask, &negative.plus, &self.plus),
            t: F::select(mask, &negative.t, &self.t),
        }
    }
}
