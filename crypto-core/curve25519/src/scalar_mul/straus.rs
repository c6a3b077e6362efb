//! This module computes a sum of several multiples of curve points by Straus's method (1964), in which all
//! the multiples share one sequence of point doublings. The time depends on the inputs, so only signature
//! verification, whose inputs are public, may use the method.

use super::tables::BASE_ODD_MULTIPLES;
use super::windows::{BASE_NAF_WIDTH, POINT_NAF_WIDTH, vartime_non_adjacent_form as naf};
use crate::u256::U256;

const ODD_MULTIPLES_PER_POINT: usize = 1 << (POINT_NAF_WIDTH - 2);

/// A `PointAccumulator` is a running sum of curve points, in whichever coordinates suit a back end.
pub trait PointAccumulator: Copy {
    /// `Cached` is the form in which a curve point is kept so that it can be added to the sum many times.
    type Cached: Copy;
    fn identity() -> Self;
    fn double(&mut self);
    fn as_cached(&self) -> Self::Cached;
    fn add(&mut self, other: &Self::Cached, subtract: bool);
    fn add_table_entry(&mut self, entry: &[U256; 3], subtract: bool);
}

/// Returns `s` · B − `scalars[0]` · `points[0]` − `scalars[1]` · `points[1]`, where B is the curve's base
/// point. `s` is split into two 128-bit halves, each with its own table of multiples, so the longer of the
/// two other scalars decides how many doublings are needed.
#[inline(always)]
pub fn vartime_multiscalar_mul<P: PointAccumulator>(s: &U256, scalars: &[U256; 2], points: &[P; 2]) -> P {
    let &[a, b, c, d] = s;
    let mut odd_multiples = [[P::identity().as_cached(); ODD_MULTIPLES_PER_POINT]; 2];
    for (multiples, point) in odd_multiples.iter_mut().zip(points) {
        fill_odd_multiples(multiples, point);
    }
    let base_nafs = [naf(&[a, b, 0, 0], BASE_NAF_WIDTH), naf(&[c, d, 0, 0], BASE_NAF_WIDTH)];
    let point_nafs = [naf(&scalars[0], POINT_NAF_WIDTH), naf(&scalars[1], POINT_NAF_WIDTH)];
    let all_zero = |&i: &usize| base_nafs[0][i] | base_nafs[1][i] | point_nafs[0][i] | point_nafs[1][i] == 0;
    let index = |digit: i8| usize::from(digit.unsigned_abs() / 2);

    let mut sum = P::identity();
    for i in (0..256).rev().skip_while(all_zero) {
        sum.double();
        for term in 0..2 {
            let (point_digit, base_digit) = (point_nafs[term][i], base_nafs[term][i]);
            if point_digit != 0 {
                sum.add(&odd_multiples[term][index(point_digit)], point_digit > 0);
            }
            if base_digit != 0 {
                sum.add_table_entry(&BASE_ODD_MULTIPLES[term][index(base_digit)], base_digit < 0);
            }
        }
    }
    sum
}

/// Fills the array with 1, 3, 5 and so on times the curve point.
#[inline(always)]
fn fill_odd_multiples<P: PointAccumulator>(multiples: &mut [P::Cached; ODD_MULTIPLES_PER_POINT], point: &P) {
    let (mut twice, mut multiple) = (*point, *point);
    twice.double();
    let twice = twice.as_cached();
    multiples[0] = point.as_cached();
    for slot in &mut multiples[1..] {
        multiple.add(&twice, false);
        *slot = multiple.as_cached();
    }
}
