//! Edwards points as 32 bytes (RFC 8032, 5.1.2 and 5.1.3).

use super::edwards::Point;
use crate::field::element::{Arithmetic, Element};
use crate::field::ring::Ring;

impl<A: Arithmetic> Point<Element<A>> {
    pub fn encode(&self) -> [u8; 32] {
        let scale = self.z.inverse();
        let mut bytes = self.y.mul(&scale).to_bytes();
        bytes[31] |= (self.x.mul(&scale).canonical()[0] as u8) << 7;
        bytes
    }

    /// Takes only a point's one canonical encoding. In variable time.
    pub fn decode(bytes: &[u8; 32]) -> Option<Self> {
        let (y, one) = (Element::<A>::from_bytes(bytes), Element::small(1));
        let y_squared = y.square();
        let root = y_squared.sub(&one).root_of_ratio(&y_squared.mul(&Element::d()).add(&one))?;
        let x = [root, root.negative()].into_iter().find(|x| {
            let mut encoding = y.to_bytes();
            encoding[31] |= (x.canonical()[0] as u8) << 7;
            encoding == *bytes
        })?;
        let x = Element::new(x.canonical());
        Some(Self { x, y, z: one, t: x.mul(&y) })
    }
}
