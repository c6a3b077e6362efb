//! Edwards points as 32 bytes (RFC 8032, 5.1.2 and 5.1.3).

use super::edwards::Point;
use crate::field::element::{Arithmetic, Element};
use crate::field::ring::Ring;
use crate::field::root::roots_of_ratios;

impl<A: Arithmetic> Point<Element<A>> {
    pub fn encode(&self) -> [u8; 32] {
        let scale = self.z.inverse();
        pack(&self.x.mul(&scale), &self.y.mul(&scale))
    }

    /// All the points, or none. It takes only a point's one canonical encoding. In variable time.
    pub fn decode<const N: usize>(encodings: [&[u8; 32]; N]) -> Option<[Self; N]> {
        let (ys, one) = (encodings.map(Element::<A>::from_bytes), Element::small(1));
        let squares = ys.map(|y| y.square());
        let roots = roots_of_ratios(&squares.map(|yy| (yy.sub(&one), yy.mul(&Element::d()).add(&one))));
        let mut points = [Self { x: one, y: one, z: one, t: one }; N];
        for (i, y) in ys.into_iter().enumerate() {
            let root = roots[i]?;
            let x = [root, root.negative()].into_iter().find(|x| pack(x, &y) == *encodings[i])?;
            points[i] = Self { x, y, z: one, t: x.mul(&y) };
        }
        Some(points)
    }

    /// In variable time.
    pub fn is_identity(&self) -> bool {
        self.x.canonical() == [0; 4] && self.y.canonical() == self.z.canonical()
    }
}

fn pack<A: Arithmetic>(x: &Element<A>, y: &Element<A>) -> [u8; 32] {
    let mut bytes = y.to_bytes();
    bytes[31] |= (x.canonical()[0] as u8) << 7;
    bytes
}
