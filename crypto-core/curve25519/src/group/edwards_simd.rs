//! This module adds and doubles Ed25519 points with the four coordinates of one point side by side in SIMD
//! registers, so that one multiplication makes four products. The formulas are those of `edwards.rs`.

use crate::field::traits::{SimdFieldOps, lane_mask, lane_order};

/// A `SimdPoint` holds the coordinates (X, Y, Z, T) of an `ExtendedPoint` in one vector of four elements.
#[derive(Clone, Copy)]
pub struct SimdPoint<V>(pub V);

/// A `SimdCachedPoint` is a curve point made ready to be added. It holds the values of a `CachedPoint` in one
/// vector of four elements, in the order `y_plus_x`, `y_minus_x`, `denominator`, `dxy`.
#[derive(Clone, Copy)]
pub struct SimdCachedPoint<V>(pub V);

const SECOND_LANE: i32 = lane_mask([0, 1, 0, 0]);
const THIRD_LANE: i32 = lane_mask([0, 0, 1, 0]);
const FOURTH_LANE: i32 = lane_mask([0, 0, 0, 1]);

impl<V: SimdFieldOps> SimdPoint<V> {
    #[inline(always)]
    pub fn identity() -> Self {
        Self(V::from_u32(0).blend::<{ SECOND_LANE | THIRD_LANE }>(&V::from_u32(1)))
    }

    /// Turns the point's coordinates (X, Y, Z, T) into (Y + X, Y − X, Z, T), with which an addition begins.
    #[inline(always)]
    fn addition_operands(&self) -> V {
        let swapped = self.0.shuffle::<{ lane_order([1, 0, 3, 2]) }>();
        swapped.pairwise_sum_and_diff().blend::<{ THIRD_LANE | FOURTH_LANE }>(&self.0)
    }

    #[inline(always)]
    pub fn as_cached(&self) -> SimdCachedPoint<V> {
        let factors = V::from_u32(1)
            .blend::<THIRD_LANE>(&V::from_u32(2))
            .blend::<FOURTH_LANE>(&V::edwards_d().add(&V::edwards_d()));
        SimdCachedPoint(self.addition_operands().mul(&factors))
    }

    #[inline(always)]
    pub fn plus_cached_point(&self, other: &SimdCachedPoint<V>) -> Self {
        Self::from_completed(&self.addition_operands().mul(&other.0).pairwise_sum_and_diff())
    }

    #[inline(always)]
    pub fn doubled(&self) -> Self {
        let zero = V::from_u32(0);
        let y = zero.blend::<FOURTH_LANE>(&self.0.shuffle::<{ lane_order([1; 4]) }>());
        // One vector squaring gives a = X², b = Y², c = Z² and s = (X + Y)², from the point's coordinates.
        let abcs = self.0.shuffle::<{ lane_order([0, 1, 2, 0]) }>().add(&y).square();
        let (a, b) = (abcs.shuffle::<{ lane_order([0; 4]) }>(), abcs.shuffle::<{ lane_order([1; 4]) }>());
        let (c, s) = (abcs.shuffle::<{ lane_order([2; 4]) }>(), abcs.shuffle::<{ lane_order([3; 4]) }>());
        // The doubled point has x = (a + b − s) / (a − b) and y = (a + b) / (a + 2c − b), where a, b, c and s
        // are the squares of X, Y, Z and X + Y. One vector sum and one difference give all four terms.
        let added = b.blend::<THIRD_LANE>(&zero).blend::<FOURTH_LANE>(&c.add(&c));
        let subtracted = b.blend::<{ lane_mask([1, 0, 0, 0]) }>(&zero).blend::<SECOND_LANE>(&s);
        Self::from_completed(&a.add(&added).sub(&subtracted).propagate_carries())
    }

    /// Converts a point whose coordinates are two fractions to extended coordinates. The input holds y's
    /// numerator, x's numerator, x's denominator and y's denominator, in that order.
    #[inline(always)]
    fn from_completed(parts: &V) -> Self {
        let first_factors = parts.shuffle::<{ lane_order([1, 2, 2, 1]) }>();
        Self(first_factors.mul(&parts.shuffle::<{ lane_order([3, 0, 3, 0]) }>()))
    }
}

impl<V: SimdFieldOps> SimdCachedPoint<V> {
    #[inline(always)]
    pub fn negate(&self) -> Self {
        Self(self.0.shuffle::<{ lane_order([1, 0, 2, 3]) }>().blend::<FOURTH_LANE>(&self.0.negate()))
    }
}
