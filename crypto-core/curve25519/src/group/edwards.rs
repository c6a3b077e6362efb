//! Points of −x² + y² = 1 + d x² y², by the formulas of Hisil, Wong, Carter and Dawson ("Twisted Edwards
//! curves revisited", 2008). They hold for every pair of points, so nothing here branches.

use crate::field::ring::Ring;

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
    pub fn pending(&self) -> Pending<F> {
        Pending { e: self.x, f: self.z, g: self.z, h: self.y }
    }

    #[inline(always)]
    pub fn negative(&self) -> Self {
        Self { x: self.x.negative(), t: self.t.negative(), ..*self }
    }

    /// The numerator and denominator of the same point's u on Curve25519 (RFC 7748, 4.1).
    #[inline(always)]
    pub fn montgomery_u(&self) -> (F, F) {
        (self.z.add(&self.y), self.z.sub(&self.y))
    }
}

/// These work in place, with one value to a statement: the compiler copies whatever goes through a tuple
/// or a new struct, and that costs a tenth of the time.
impl<F: Ring> Pending<F> {
    #[inline(always)]
    pub fn identity() -> Self {
        Self { e: F::small(0), f: F::small(1), g: F::small(1), h: F::small(1) }
    }

    #[inline(always)]
    pub fn point(&self) -> Point<F> {
        let Self { e, f, g, h } = self;
        Point { x: e.mul(f), y: h.mul(g), t: e.mul(h), z: f.mul(g) }
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Addend<F>) {
        self.add_scaled(&other.scaled, &self.f.mul(&self.g).mul(&other.z));
    }

    #[inline(always)]
    pub fn add_affine(&mut self, other: &Affine<F>) {
        self.add_scaled(other, &self.f.mul(&self.g));
    }

    #[inline(always)]
    fn add_scaled(&mut self, other: &Affine<F>, d: &F) {
        let x = self.e.mul(&self.f);
        let y = self.h.mul(&self.g);
        let t = self.e.mul(&self.h);
        let (plus, minus) = y.butterfly(&x);
        let c = t.mul(&other.t);
        let a = minus.mul(&other.minus);
        let b = plus.mul(&other.plus);
        (self.g, self.f) = d.butterfly(&c);
        (self.h, self.e) = b.butterfly(&a);
    }

    #[inline(always)]
    pub fn double(&mut self) {
        let x = self.e.mul(&self.f);
        let y = self.h.mul(&self.g);
        let z = self.f.mul(&self.g);
        let sum = x.add(&y);
        let a = x.square();
        let b = y.square();
        let c = z.square();
        (self.h, self.g) = a.butterfly(&b);
        let twice_c = c.add(&c);
        let s = sum.square();
        self.f = twice_c.add(&self.g);
        self.e = self.h.sub(&s);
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
