//! RFC 7748, section 5.

use crate::field::ring::Ring;
use crate::group::montgomery::double;
use crate::multiply::{Field, Multiplier};
use crate::words::{self, Words};

/// A multiple of 8 in [2^254, 2^255).
pub fn clamp(bytes: &[u8; 32]) -> Words {
    let [a, b, c, d] = words::from_bytes(bytes);
    [a & !7, b, c, d & (u64::MAX >> 1) | 1 << 62]
}

/// By way of the Edwards curve, whose base point has a table.
pub fn public_key<M: Multiplier>(private_key: &[u8; 32]) -> [u8; 32] {
    let (numerator, denominator) = M::base(&clamp(private_key)).montgomery_u();
    numerator.mul(&denominator.inverse()).to_bytes()
}

pub fn shared_secret<M: Multiplier>(private_key: &[u8; 32], public_key: &[u8; 32]) -> [u8; 32] {
    let quarter = M::ladder(&clamp(private_key), &Field::<M>::from_bytes(public_key));
    let (numerator, denominator) = double(&double(&quarter));
    numerator.mul(&denominator.inverse()).to_bytes()
}
