//! This module converts Ed25519 points to and from their 32-byte wire format, which is the y coordinate
//! followed by the lowest bit of x (RFC 8032, sections 5.1.2 and 5.1.3).

use super::edwards::ExtendedPoint;
use crate::field::element::{FieldArithmetic, FieldElement};
use crate::field::sqrt::vartime_sqrt_ratios;
use crate::field::traits::FieldOps;

impl<A: FieldArithmetic> ExtendedPoint<FieldElement<A>> {
    pub fn encode(&self) -> [u8; 32] {
        let z_inverse = self.z.inverse();
        encode_coordinates(&self.x.mul(&z_inverse), &self.y.mul(&z_inverse))
    }

    /// Decodes several points at once. Returns `None` if any input is not exactly what `encode` gives for
    /// some point. The time depends on the inputs, so they must be public.
    pub fn vartime_decode<const N: usize>(encodings: [&[u8; 32]; N]) -> Option<[Self; N]> {
        let (ys, one) = (encodings.map(FieldElement::<A>::from_bytes), FieldElement::from_u32(1));
        let squares = ys.map(|y| y.square());
        let roots =
            vartime_sqrt_ratios(&squares.map(|yy| (yy.sub(&one), yy.mul(&FieldOps::edwards_d()).add(&one))));
        let mut points = [Self { x: one, y: one, z: one, t: one }; N];
        for (i, y) in ys.into_iter().enumerate() {
            let root = roots[i]?;
            let x = [root, root.negate()].into_iter().find(|x| encode_coordinates(x, &y) == *encodings[i])?;
            points[i] = Self { x, y, z: one, t: x.mul(&y) };
        }
        Some(points)
    }

    /// Returns whether this is the identity point (0, 1), the zero of point addition. The time depends on
    /// the point, so the point must be public.
    pub fn vartime_is_identity(&self) -> bool {
        self.x.fully_reduced() == [0; 4] && self.y.fully_reduced() == self.z.fully_reduced()
    }
}

fn encode_coordinates<A: FieldArithmetic>(x: &FieldElement<A>, y: &FieldElement<A>) -> [u8; 32] {
    let mut bytes = y.to_bytes();
    bytes[31] |= (x.fully_reduced()[0] as u8) << 7;
    bytes
}
