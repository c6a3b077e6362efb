//! Multiplication with two carry chains. AVX2 only reads the tables, and makes no product.
#![allow(unsafe_code, reason = "enters code that is compiled for AVX2")]

use core::arch::x86_64::__m256i;

use super::serial::{self, Serial};
use super::{Multiplier, climb};
use crate::field::element::Element;
use crate::field::ring::Ring;
use crate::field::x86_64::{Frame, TwoChains};
use crate::group::edwards::Point;
use crate::words::Words;

type Field = Element<TwoChains>;

pub struct Adx;

impl Multiplier for Adx {
    type Arithmetic = TwoChains;

    fn ladder(scalar: &Words, u: &Field) -> (Field, Field) {
        let one = Field::small(1);
        let mut frame = Frame([one, one, u.add(&one), u.sub(&one), *u, one, one, one]);
        climb(scalar, |swap| frame.step(swap));
        let [a, b, ..] = &frame.0;
        (a.add(b), a.sub(b))
    }

    fn base(scalar: &Words) -> Point<Field> {
        #[target_feature(enable = "avx2")]
        fn comb(scalar: &Words) -> Point<Field> {
            serial::comb::<TwoChains, __m256i>(scalar)
        }
        // SAFETY: `Backend` lets this run only on a processor that has AVX2.
        unsafe { comb(scalar) }
    }

    fn base_less(scalar: &Words, scalars: &[Words; 2], points: &[Point<Field>; 2]) -> Point<Field> {
        Serial::base_less(scalar, scalars, points)
    }
}
