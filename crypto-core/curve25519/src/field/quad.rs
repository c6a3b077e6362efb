//! Four words side by side, for reading the tables. Left to itself, the compiler vectorises that badly.

use core::array::from_fn;

use crate::words::mask;

/// Each operation acts on each word, in constant time.
pub trait Quad: Copy {
    fn new(words: &[u64; 4]) -> Self;
    fn words(self) -> [u64; 4];
    fn and(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn add(self, other: Self) -> Self;
    /// The mask of the words that are zero.
    fn zero(self) -> Self;
    /// The mask of the words whose top bit is set.
    fn negative(self) -> Self;

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self::new(&[word; 4])
    }

    /// `word − self` where the mask is set, and `self` elsewhere.
    #[inline(always)]
    fn negate_plus(self, mask: Self, word: u64) -> Self {
        self.xor(mask).add(Self::splat(word.wrapping_add(1)).and(mask))
    }
}

impl Quad for [u64; 4] {
    #[inline(always)]
    fn new(words: &Self) -> Self {
        *words
    }

    #[inline(always)]
    fn words(self) -> Self {
        self
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        from_fn(|i| self[i] & other[i])
    }

    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        from_fn(|i| self[i] ^ other[i])
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        from_fn(|i| self[i].wrapping_add(other[i]))
    }

    #[inline(always)]
    fn zero(self) -> Self {
        from_fn(|i| mask(self[i] == 0))
    }

    #[inline(always)]
    fn negative(self) -> Self {
        from_fn(|i| mask(self[i] >> 63 == 1))
    }
}
