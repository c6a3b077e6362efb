//! Two multiples that share their doublings (Straus, 1964). For public values only.

use super::tables::ODD;
use super::windows::{BASE_BITS, POINT_BITS, sparse_digits};
use crate::words::Words;

/// A running sum of points, in whatever coordinates suit a back end.
pub trait Sum: Copy {
    type Addend: Copy;
    fn identity() -> Self;
    fn double(&mut self);
    fn addend(&self) -> Self::Addend;
    fn add(&mut self, other: &Self::Addend, negated: bool);
    fn add_entry(&mut self, entry: &[Words; 3], negated: bool);
}

#[inline(always)]
pub fn base_less<S: Sum>(s: &Words, k: &Words, point: &S) -> S {
    let (mut twice, mut multiple) = (*point, *point);
    twice.double();
    let twice = twice.addend();
    let mut odd = [point.addend(); 1 << (POINT_BITS - 2)];
    for slot in &mut odd[1..] {
        multiple.add(&twice, false);
        *slot = multiple.addend();
    }

    let (s, k) = (sparse_digits(s, BASE_BITS), sparse_digits(k, POINT_BITS));
    let mut sum = S::identity();
    for (&s, &k) in s.iter().zip(&k).rev().skip_while(|&digits| digits == (&0, &0)) {
        sum.double();
        if k != 0 {
            sum.add(&odd[usize::from(k.unsigned_abs() / 2)], k > 0);
        }
        if s != 0 {
            sum.add_entry(&ODD[usize::from(s.unsigned_abs() / 2)], s < 0);
        }
    }
    sum
}
