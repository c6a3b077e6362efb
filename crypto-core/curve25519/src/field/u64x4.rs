//! This module defines a vector of four 64-bit words, with which the table of precomputed curve points is
//! searched. The vector operations are explicit because the compiler vectorises that search badly by itself.

use core::array::from_fn;

use crate::u256::bool_to_mask;

/// A `U64x4` is a vector of four 64-bit words. Each operation acts on each word separately, and takes the
/// same time whatever the words hold.
pub trait U64x4: Copy {
    fn from_array(words: &[u64; 4]) -> Self;
    fn to_array(self) -> [u64; 4];
    fn and(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn add(self, other: Self) -> Self;
    /// Returns all ones in place of each word that is zero, and zero in place of every other word.
    fn is_zero_mask(self) -> Self;
    /// Returns all ones in place of each word whose top bit is set, and zero in place of every other word.
    fn is_negative_mask(self) -> Self;

    #[inline(always)]
    fn broadcast(word: u64) -> Self {
        Self::from_array(&[word; 4])
    }

    /// Replaces each word w by `minuend − w` where the mask is all ones, and leaves the other words alone.
    #[inline(always)]
    fn masked_sub_from(self, mask: Self, minuend: u64) -> Self {
        self.xor(mask).add(Self::broadcast(minuend.wrapping_add(1)).and(mask))
    }
}

impl U64x4 for [u64; 4] {
    #[inline(always)]
    fn from_array(words: &Self) -> Self {
        *words
    }

    #[inline(always)]
    fn to_array(self) -> Self {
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
    fn is_zero_mask(self) -> Self {
        from_fn(|i| bool_to_mask(self[i] == 0))
    }

    #[inline(always)]
    fn is_negative_mask(self) -> Self {
        from_fn(|i| bool_to_mask(self[i] >> 63 == 1))
    }
}
