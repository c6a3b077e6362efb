//! A field element in four 64-bit words, over any back end's arithmetic.

use core::marker::PhantomData;

use super::inverse;
use super::ring::{Ring, Select};
use crate::words::{self, Words};

pub const P: Words = [u64::MAX - 18, u64::MAX, u64::MAX, u64::MAX >> 1];
const D: Words = [0x75eb4dca135978a3, 0x00700a4d4141d8ab, 0x8cc740797779e898, 0x52036cee2b6ffe73];

/// A product is *tight*: below 2^255 + 2^62.
fn is_tight(words: &Words) -> bool {
    words::sub(words, &[1 << 62, 0, 0, 1 << 63]).1
}

/// Each routine takes any 256-bit values, unless it says otherwise, and gives one that is right modulo p.
pub trait Arithmetic: Copy {
    fn add(a: &Words, b: &Words) -> Words;
    fn sub(a: &Words, b: &Words) -> Words;
    /// The result is tight.
    fn mul(a: &Words, b: &Words) -> Words;
    /// The result is tight.
    fn square(a: &Words) -> Words;
    /// a · 121665 + b
    fn times_a24_plus(a: &Words, b: &Words) -> Words;

    /// The sum and the difference of two tight values.
    #[inline(always)]
    fn butterfly(a: &Words, b: &Words) -> (Words, Words) {
        (Self::add(a, b), Self::sub(a, b))
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Element<A>(Words, PhantomData<A>);

impl<A: Arithmetic> Element<A> {
    #[inline(always)]
    pub fn new(words: Words) -> Self {
        Self(words, PhantomData)
    }

    /// Ignores the top bit.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        let mut words = words::from_bytes(bytes);
        words[3] &= P[3];
        Self::new(words)
    }

    /// The one value below p.
    pub fn canonical(&self) -> Words {
        let [a, b, c, d] = self.0;
        let below_2p = words::add(&[a, b, c, d & P[3]], &[19 & words::mask(d > P[3]), 0, 0, 0]).0;
        let (less_p, borrow) = words::sub(&below_2p, &P);
        words::select(words::mask(borrow), &below_2p, &less_p)
    }

    pub fn to_bytes(self) -> [u8; 32] {
        words::to_bytes(&self.canonical())
    }

    /// Zero for zero.
    pub fn inverse(&self) -> Self {
        Self::new(inverse::invert(&self.canonical()))
    }
}

impl<A: Arithmetic> Ring for Element<A> {
    #[inline(always)]
    fn small(value: u32) -> Self {
        Self::new([value.into(), 0, 0, 0])
    }

    #[inline(always)]
    fn d() -> Self {
        Self::new(D)
    }

    #[inline(always)]
    fn add(&self, other: &Self) -> Self {
        Self::new(A::add(&self.0, &other.0))
    }

    #[inline(always)]
    fn sub(&self, other: &Self) -> Self {
        Self::new(A::sub(&self.0, &other.0))
    }

    #[inline(always)]
    fn mul(&self, other: &Self) -> Self {
        Self::new(A::mul(&self.0, &other.0))
    }

    #[inline(always)]
    fn square(&self) -> Self {
        Self::new(A::square(&self.0))
    }

    #[inline(always)]
    fn times_a24_plus(&self, other: &Self) -> Self {
        Self::new(A::times_a24_plus(&self.0, &other.0))
    }

    #[inline(always)]
    fn butterfly(&self, other: &Self) -> (Self, Self) {
        debug_assert!(is_tight(&self.0) && is_tight(&other.0));
        let (sum, difference) = A::butterfly(&self.0, &other.0);
        (Self::new(sum), Self::new(difference))
    }
}

impl<A: Arithmetic> Select for Element<A> {
    #[inline(always)]
    fn select(mask: u64, set: &Self, clear: &Self) -> Self {
        Self::new(words::select(mask, &set.0, &clear.0))
    }
}
