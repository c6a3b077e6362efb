//! Two multiples that share their doublings (Straus, 1964). For public values only.

use super::tables::ODD;
use super::windows::{BASE_BITS, POINT_BITS, sparse_digits};
use crate::words::Words;

/// A running sum of points, in whatever coordinates suit a back end.
pub trait Sum: Copy {
    type Addend: Copy;
    fn identity() -> Self;
    fn double(&self) -> Self;
    fn addend(&self) -> Self::Addend;
    fn add(&self, other: &Self::Addend, negated: bool) -> Self;
    fn add_entry(&self, entry: &[Words; 3], negated: bool) -> Self;
}

#[inline(always)]
pub fn base_less<S: Sum>(s: &Words, k: &Words, point: &S) -> S {
    let (twice, mut multiple) = (point.double().addend(), *point);
    let mut odd = [point.addend(); 1 << (POINT_BITS - 2)];
    for slot in &mut odd[1..] {
        multiple = multiple.add(&twice, false);
        *slot = multiple.addend();
    }

    let (s, k) = (sparse_digits(s, BASE_BITS), sparse_digits(k, POINT_BITS));
    let mut sum = S::identity();
    for (&s, &k) in s.iter().zip(&k).rev().skip_while(|&digits| digits == (&0, &0)) {
        sum = sum.double();
        if k != 0 {
            sum = sum.add(&odd[usize::from(k.unsigned_abs() / 2)], k > 0);
        }
        if s != 0 {
            sum = sum.add_entry(&ODD[usize::from(s.unsigned_abs() / 2)], s < 0);
        }
    }
    sum
}
