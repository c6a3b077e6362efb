//! This module holds the scalar multiplications of the back ends that use no SIMD arithmetic.

use core::marker::PhantomData;

use super::straus::{self, PointAccumulator};
use super::windows::BASE_TABLE_ROWS;
use super::{PointOf, ScalarMul, tables};
use crate::field::element::{FieldArithmetic, FieldElement};
use crate::field::u64x4::U64x4;
use crate::group::edwards::{CachedPoint, CompletedPoint, PrecomputedPoint};
use crate::u256::U256;

/// `SerialScalarMul<A>` multiplies curve points with the field arithmetic `A`, one field operation at a time.
pub struct SerialScalarMul<A>(PhantomData<A>);

#[inline(always)]
fn table_entry_to_point<A: FieldArithmetic>([a, b, c]: [U256; 3]) -> PrecomputedPoint<FieldElement<A>> {
    PrecomputedPoint {
        y_minus_x: FieldElement::new(a),
        y_plus_x: FieldElement::new(b),
        dxy: FieldElement::new(c),
    }
}

/// Returns `scalar` times the base point, as the sum of one precomputed point for each of the scalar's 52
/// digits. `V` is the type of vector with which the table of those points is searched.
#[inline(always)]
pub(super) fn sum_table_entries<A: FieldArithmetic, V: U64x4>(scalar: &U256) -> PointOf<SerialScalarMul<A>> {
    let mut sum = CompletedPoint::identity();
    for row in 0..BASE_TABLE_ROWS {
        let [y_minus_x, y_plus_x, dxy] = &tables::constant_time_table_lookup::<V>(scalar, row);
        for lane in 0..4 {
            let extract = |[a, b, c, d]: &[[u64; 4]; 4]| [a[lane], b[lane], c[lane], d[lane]];
            let entry = table_entry_to_point([extract(y_minus_x), extract(y_plus_x), extract(dxy)]);
            if (row, lane) == (0, 0) { sum = entry.as_completed() } else { sum.add_precomputed(&entry) }
        }
    }
    sum.as_extended()
}

impl<A: FieldArithmetic> ScalarMul for SerialScalarMul<A> {
    type Arithmetic = A;

    fn mul_base_point(scalar: &U256) -> PointOf<Self> {
        sum_table_entries::<A, [u64; 4]>(scalar)
    }

    fn vartime_multiscalar_mul(s: &U256, scalars: &[U256; 2], points: &[PointOf<Self>; 2]) -> PointOf<Self> {
        straus::vartime_multiscalar_mul(s, scalars, &points.map(|point| point.as_completed())).as_extended()
    }
}

impl<A: FieldArithmetic> PointAccumulator for CompletedPoint<FieldElement<A>> {
    type Cached = CachedPoint<FieldElement<A>>;

    #[inline(always)]
    fn identity() -> Self {
        Self::identity()
    }

    #[inline(always)]
    fn double(&mut self) {
        self.double();
    }

    fn as_cached(&self) -> Self::Cached {
        self.as_extended().as_cached()
    }

    fn add(&mut self, other: &Self::Cached, subtract: bool) {
        if subtract {
            self.add_cached(&CachedPoint {
                numerators: other.numerators.negate(),
                denominator: other.denominator,
            })
        } else {
            self.add_cached(other)
        }
    }

    fn add_table_entry(&mut self, entry: &[U256; 3], subtract: bool) {
        let entry = table_entry_to_point(*entry);
        self.add_precomputed(&if subtract { entry.negate() } else { entry });
    }
}
