//! This module holds the scalar multiplications of the back ends `x86-64-avx2` and `x86-64-ifma`.
#![allow(unsafe_code, reason = "enters code that is compiled for AVX2")]

use core::arch::x86_64::__m256i;
use core::marker::PhantomData;

use super::straus::{self, PointAccumulator};
use super::windows::BASE_TABLE_ROWS;
use super::{PointOf, ScalarMul, tables};
use crate::field::vector::{FieldElementX4, Limbs};
use crate::field::x86_64::MulxAdxArithmetic;
use crate::group::edwards::{ExtendedPoint, PrecomputedPoint};
use crate::group::edwards_simd::{SimdCachedPoint, SimdPoint};
use crate::u256::U256;

/// `VectorScalarMul` multiplies Ed25519 points with vectors of the limbs `L`, which make four field
/// multiplications at once.
pub struct VectorScalarMul<L>(PhantomData<L>);

impl<L: Limbs> ScalarMul for VectorScalarMul<L> {
    type Arithmetic = MulxAdxArithmetic;

    fn mul_base_point(scalar: &U256) -> PointOf<Self> {
        // SAFETY: `Backend` selects this back end only on a CPU that has AVX2.
        let [first, others @ ..] = &unsafe { base_point_partial_sums::<L>(scalar) };
        let mut sum = first.as_completed();
        for other in others {
            sum.add_cached(&other.as_cached());
        }
        sum.as_extended()
    }

    fn vartime_multiscalar_mul(s: &U256, scalars: &[U256; 2], points: &[PointOf<Self>; 2]) -> PointOf<Self> {
        // SAFETY: `Backend` selects this back end only on a CPU that has AVX2.
        unsafe { vartime_multiscalar_mul::<L>(s, scalars, points) }
    }
}

/// Returns four points that add up to `scalar` times the base point. Each digit of the scalar selects one
/// precomputed point, and each of the four SIMD lanes sums a quarter of those points.
#[target_feature(enable = "avx2")]
fn base_point_partial_sums<L: Limbs>(scalar: &U256) -> [PointOf<VectorScalarMul<L>>; 4] {
    let mut sum = select_four_points::<L>(scalar, 0).as_completed();
    for row in 1..BASE_TABLE_ROWS {
        sum.add_precomputed(&select_four_points(scalar, row));
    }
    let ExtendedPoint { x, y, z, t } = sum.as_extended();
    core::array::from_fn(|i| ExtendedPoint {
        x: x.extract_element(i),
        y: y.extract_element(i),
        z: z.extract_element(i),
        t: t.extract_element(i),
    })
}

#[inline(always)]
fn select_four_points<L: Limbs>(scalar: &U256, row: usize) -> PrecomputedPoint<FieldElementX4<L>> {
    let [y_minus_x, y_plus_x, dxy] = &tables::constant_time_table_lookup::<__m256i>(scalar, row);
    PrecomputedPoint {
        y_minus_x: FieldElementX4::from_interleaved(y_minus_x),
        y_plus_x: FieldElementX4::from_interleaved(y_plus_x),
        dxy: FieldElementX4::from_interleaved(dxy),
    }
}

#[target_feature(enable = "avx2")]
fn vartime_multiscalar_mul<L: Limbs>(
    s: &U256,
    scalars: &[U256; 2],
    points: &[PointOf<VectorScalarMul<L>>; 2],
) -> PointOf<VectorScalarMul<L>> {
    let points =
        points.map(|p| SimdPoint(FieldElementX4::<L>::new([p.x, p.y, p.z, p.t].map(|c| c.fully_reduced()))));
    let SimdPoint(sum) = straus::vartime_multiscalar_mul(s, scalars, &points);
    ExtendedPoint {
        x: sum.extract_element(0),
        y: sum.extract_element(1),
        z: sum.extract_element(2),
        t: sum.extract_element(3),
    }
}

impl<L: Limbs> PointAccumulator for SimdPoint<FieldElementX4<L>> {
    type Cached = SimdCachedPoint<FieldElementX4<L>>;

    #[inline(always)]
    fn identity() -> Self {
        Self::identity()
    }

    #[inline(always)]
    fn double(&mut self) {
        *self = self.doubled();
    }

    #[inline(always)]
    fn as_cached(&self) -> Self::Cached {
        self.as_cached()
    }

    #[inline(always)]
    fn add(&mut self, other: &Self::Cached, subtract: bool) {
        *self = self.plus_cached_point(&if subtract { other.negate() } else { *other });
    }

    #[inline(always)]
    fn add_table_entry(&mut self, &[y_minus_x, y_plus_x, dxy]: &[U256; 3], subtract: bool) {
        self.add(&SimdCachedPoint(FieldElementX4::new([y_plus_x, y_minus_x, [1, 0, 0, 0], dxy])), subtract);
    }
}
