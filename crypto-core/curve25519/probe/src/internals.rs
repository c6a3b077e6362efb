//! Arithmetic in Rust whose edges no choice of keys can reach, since a hash or a ladder lies in between.

use core25519::field::element::{Arithmetic, Element};
use core25519::field::portable::Portable;
use core25519::multiply::Multiplier;
use core25519::multiply::serial::Serial;
use core25519::{scalar, words};

use crate::array;

pub fn answer(operation: &str, arguments: &[Vec<u8>]) -> Option<Vec<u8>> {
    let number = |i: usize| words::from_bytes(&array(&arguments[i]));
    let element = |i| Element::<Portable>::new(number(i));
    let numbers = match operation {
        "add" => vec![Portable::add(&number(0), &number(1))],
        "sub" => vec![Portable::sub(&number(0), &number(1))],
        "mul" => vec![Portable::mul(&number(0), &number(1))],
        "times_a24_plus" => vec![Portable::times_a24_plus(&number(0), &number(1))],
        "canonical" => vec![element(0).canonical()],
        "inverse" => vec![element(0).inverse().canonical()],
        "from_digest" => vec![scalar::from_digest(&array(&arguments.concat()))],
        "mul_add" => vec![scalar::mul_add(&number(0), &number(1), &number(2))],
        "as_fraction" => {
            let fraction = scalar::as_fraction(&number(0));
            vec![fraction.numerator, fraction.denominator, [fraction.negative.into(), 0, 0, 0]]
        }
        "base" => return Some(Serial::<Portable>::base(&number(0)).encode().into()),
        "base_less" => {
            let points = [3, 4].map(|i| Serial::<Portable>::base(&number(i)));
            return Some(Serial::base_less(&number(0), &[number(1), number(2)], &points).encode().into());
        }
        _ => return None,
    };
    Some(numbers.iter().flat_map(words::to_bytes).collect())
}
