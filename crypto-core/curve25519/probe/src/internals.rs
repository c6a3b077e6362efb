//! This module lets the tests call the crate's Rust arithmetic directly. No choice of keys could reach that
//! arithmetic's edge cases through the public functions, because a hash or a Montgomery ladder lies between.

use core25519::field::element::{FieldArithmetic, FieldElement};
use core25519::field::portable::PortableArithmetic;
use core25519::scalar_mul::{ScalarMul, serial::SerialScalarMul};
use core25519::{scalar, u256};

use crate::to_array;

pub fn run_operation(operation: &str, arguments: &[Vec<u8>]) -> Option<Vec<u8>> {
    let number = |i: usize| u256::from_bytes(&to_array(&arguments[i]));
    let element = |i| FieldElement::<PortableArithmetic>::new(number(i));
    let point = |i| SerialScalarMul::<PortableArithmetic>::mul_base_point(&number(i));
    let numbers = match operation {
        "add" => vec![PortableArithmetic::add(&number(0), &number(1))],
        "sub" => vec![PortableArithmetic::sub(&number(0), &number(1))],
        "mul" => vec![PortableArithmetic::mul(&number(0), &number(1))],
        "mul_a24_add" => vec![PortableArithmetic::mul_a24_add(&number(0), &number(1))],
        "fully_reduced" => vec![element(0).fully_reduced()],
        "inverse" => vec![element(0).inverse().fully_reduced()],
        "from_digest" => vec![scalar::from_digest(&to_array(&arguments.concat()))],
        "mul_add" => vec![scalar::mul_add(&number(0), &number(1), &number(2))],
        "to_fraction" => {
            let fraction = scalar::vartime_to_fraction(&number(0));
            vec![fraction.numerator, fraction.denominator, [fraction.is_negative.into(), 0, 0, 0]]
        }
        "mul_base_point" => return Some(point(0).encode().into()),
        "multiscalar_mul" => {
            let sum =
                SerialScalarMul::vartime_multiscalar_mul(&number(0), &[1, 2].map(number), &[3, 4].map(point));
            return Some(sum.encode().into());
        }
        _ => return None,
    };
    Some(numbers.iter().flat_map(u256::to_bytes).collect())
}
