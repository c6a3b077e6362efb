//! This module adds and doubles points of Ed25519's curve, −x² + y² = 1 + d x² y², by the formulas of Hisil,
//! Wong, Carter and Dawson ("Twisted Edwards curves revisited", 2008). The formulas hold for every pair of
//! points, so no code here branches.
//!
//! Division in the field is slow, so coordinates are kept as fractions. Each struct is one way to do that.

use crate::field::traits::FieldOps;

/// An `ExtendedPoint` is a curve point (x, y) in extended coordinates: four field elements X, Y, Z and T such
/// that x = X/Z, y = Y/Z and xy = T/Z.
#[derive(Clone, Copy)]
pub struct ExtendedPoint<F> {
    pub x: F,
    pub y: F,
    pub z: F,
    pub t: F,
}

/// A `CompletedPoint` is a curve point whose x and y are each a fraction with its own denominator. Additions
/// and doublings stop at this form, because the next operation may not need all four of the multiplications
/// that give an `ExtendedPoint`. Hisil and others call the fields E, F, G and H, in the order declared here.
#[derive(Clone, Copy)]
pub struct CompletedPoint<F> {
    pub x_numer: F,
    pub y_denom: F,
    pub x_denom: F,
    pub y_numer: F,
}

/// A `PrecomputedPoint` is a curve point (x, y) as the tables store it, ready to be added: (y − x)/2,
/// (y + x)/2 and d·x·y, where d is the curve's coefficient. Halving the first two saves each addition from
/// doubling the other point's denominator.
#[derive(Clone, Copy)]
pub struct PrecomputedPoint<F> {
    pub y_minus_x: F,
    pub y_plus_x: F,
    pub dxy: F,
}

/// A `CachedPoint` is a curve point that is made ready at run time to be added many times. It is a
/// `PrecomputedPoint` whose three values have not been divided by their common denominator.
#[derive(Clone, Copy)]
pub struct CachedPoint<F> {
    pub numerators: PrecomputedPoint<F>,
    pub denominator: F,
}

impl<F: FieldOps> ExtendedPoint<F> {
    #[inline(always)]
    pub fn as_cached(&self) -> CachedPoint<F> {
        let dxy = self.t.add(&self.t).mul(&F::edwards_d());
        let scaled = PrecomputedPoint { y_minus_x: self.y.sub(&self.x), y_plus_x: self.y.add(&self.x), dxy };
        CachedPoint { numerators: scaled, denominator: self.z.add(&self.z) }
    }

    #[inline(always)]
    pub fn as_completed(&self) -> CompletedPoint<F> {
        CompletedPoint { x_numer: self.x, y_denom: self.z, x_denom: self.z, y_numer: self.y }
    }

    #[inline(always)]
    pub fn negate(&self) -> Self {
        Self { x: self.x.negate(), t: self.t.negate(), ..*self }
    }

    /// Converts an Ed25519 point to the coordinate u by which x25519 names the same point (RFC 7748, section
    /// 4.1), and returns u as a numerator and a denominator.
    #[inline(always)]
    pub fn as_montgomery_u(&self) -> (F, F) {
        (self.z.add(&self.y), self.z.sub(&self.y))
    }
}

/// Addition and doubling update the point in place and compute one value in each statement. The compiler
/// copies every value that passes through a tuple or a new struct, which would cost a tenth of the time.
impl<F: FieldOps> CompletedPoint<F> {
    /// Returns the identity point (0, 1), which is the zero of point addition.
    #[inline(always)]
    pub fn identity() -> Self {
        let constant = F::from_u32;
        Self { x_numer: constant(0), y_denom: constant(1), x_denom: constant(1), y_numer: constant(1) }
    }

    #[inline(always)]
    pub fn as_extended(&self) -> ExtendedPoint<F> {
        let Self { x_numer: e, y_denom: f, x_denom: g, y_numer: h } = self;
        ExtendedPoint { x: e.mul(f), y: h.mul(g), t: e.mul(h), z: f.mul(g) }
    }

    #[inline(always)]
    pub fn add_cached(&mut self, other: &CachedPoint<F>) {
        self.add_point_from_numerators(
            &other.numerators,
            &self.y_denom.mul(&self.x_denom).mul(&other.denominator),
        );
    }

    #[inline(always)]
    pub fn add_precomputed(&mut self, other: &PrecomputedPoint<F>) {
        self.add_point_from_numerators(other, &self.y_denom.mul(&self.x_denom));
    }

    /// Adds another point to this one, given that point's numerators and the product of both points'
    /// denominators.
    #[inline(always)]
    fn add_point_from_numerators(&mut self, other: &PrecomputedPoint<F>, denominators: &F) {
        let x = self.x_numer.mul(&self.y_denom);
        let y = self.y_numer.mul(&self.x_denom);
        let t = self.x_numer.mul(&self.y_numer);
        let (y_plus_x, y_minus_x) = y.sum_and_diff(&x);
        let c = t.mul(&other.dxy);
        let a = y_minus_x.mul(&other.y_minus_x);
        let b = y_plus_x.mul(&other.y_plus_x);
        (self.x_denom, self.y_denom) = denominators.sum_and_diff(&c);
        (self.y_numer, self.x_numer) = b.sum_and_diff(&a);
    }

    #[inline(always)]
    pub fn double(&mut self) {
        let x = self.x_numer.mul(&self.y_denom);
        let y = self.y_numer.mul(&self.x_denom);
        let z = self.y_denom.mul(&self.x_denom);
        let sum = x.add(&y);
        let xx = x.square();
        let yy = y.square();
        let zz = z.square();
        (self.y_numer, self.x_denom) = xx.sum_and_diff(&yy);
        let twice_zz = zz.add(&zz);
        let sum_squared = sum.square();
        self.y_denom = twice_zz.add(&self.x_denom);
        self.x_numer = self.y_numer.sub(&sum_squared);
    }
}

impl<F: FieldOps> PrecomputedPoint<F> {
    #[inline(always)]
    pub fn negate(&self) -> Self {
        Self { y_minus_x: self.y_plus_x, y_plus_x: self.y_minus_x, dxy: self.dxy.negate() }
    }

    #[inline(always)]
    pub fn as_completed(&self) -> CompletedPoint<F> {
        let Self { y_minus_x: minus, y_plus_x: plus, .. } = self;
        CompletedPoint { x_numer: plus.sub(minus), y_numer: plus.add(minus), ..CompletedPoint::identity() }
    }
}
