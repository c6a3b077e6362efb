//! Several multiples that share their doublings (Straus, 1964). For public values only.

use super::tables::ODD;
use super::windows::{BASE_BITS, POINT_BITS, sparse_digits};
use crate::words::Words;

const MULTIPLES: usize = 1 << (POINT_BITS - 2);

/// A running sum of points, in whatever coordinates suit a back end.
pub trait Sum: Copy {
    type Addend: Copy;
    fn identity() -> Self;
    fn double(&mut self);
    fn addend(&self) -> Self::Addend;
    fn add(&mut self, other: &Self::Addend, negated: bool);
    fn add_entry(&mut self, entry: &[Words; 3], negated: bool);
}

/// The base point's scalar is cut in two, so the doublings go by the longer of the other two.
#[inline(always)]
pub fn base_less<S: Sum>(&[a, b, c, d]: &Words, scalars: &[Words; 2], points: &[S; 2]) -> S {
    let mut odd = [[S::identity().addend(); MULTIPLES]; 2];
    for (odd, point) in odd.iter_mut().zip(points) {
        fill(odd, point);
    }
    let of_base = [sparse_digits(&[a, b, 0, 0], BASE_BITS), sparse_digits(&[c, d, 0, 0], BASE_BITS)];
    let of_points = [sparse_digits(&scalars[0], POINT_BITS), sparse_digits(&scalars[1], POINT_BITS)];
    let all_zero = |&i: &usize| of_base[0][i] | of_base[1][i] | of_points[0][i] | of_points[1][i] == 0;
    let index = |digit: i8| usize::from(digit.unsigned_abs() / 2);

    let mut sum = S::identity();
    for i in (0..256).rev().skip_while(all_zero) {
        sum.double();
        for which in 0..2 {
            let (of_point, of_base) = (of_points[which][i], of_base[which][i]);
            if of_point != 0 {
                sum.add(&odd[which][index(of_point)], of_point > 0);
            }
            if of_base != 0 {
                sum.add_entry(&ODD[which][index(of_base)], of_base < 0);
            }
        }
    }
    sum
}

/// With 1, 3, 5 and so on times the point.
#[inline(always)]
fn fill<S: Sum>(odd: &mut [S::Addend; MULTIPLES], point: &S) {
    let (mut twice, mut multiple) = (*point, *point);
    twice.double();
    let twice = twice.addend();
    odd[0] = point.addend();
    for slot in &mut odd[1..] {
        multiple.add(&twice, false);
        *slot = multiple.addend();
    }
}
