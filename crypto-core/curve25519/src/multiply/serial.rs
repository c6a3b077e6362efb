//! Multiplication on one field element at a time.

use core::marker::PhantomData;

use super::straus::{self, Sum};
use super::windows::COMB_ROWS;
use super::{Multiplier, swaps, tables};
use crate::field::element::{Arithmetic, Element};
use crate::field::ring::Ring;
use crate::group::edwards::{Addend, Affine, Pending, Point};
use crate::group::montgomery::Rung;
use crate::words::Words;

pub struct Serial<A>(PhantomData<A>);

#[inline(always)]
fn affine<A: Arithmetic>([minus, plus, t]: [Words; 3]) -> Affine<Element<A>> {
    Affine { minus: Element::new(minus), plus: Element::new(plus), t: Element::new(t) }
}

impl<A: Arithmetic> Multiplier for Serial<A> {
    type Arithmetic = A;

    fn ladder(scalar: &Words, u: &Element<A>) -> (Element<A>, Element<A>) {
        let mut rung = Rung { x2: Ring::small(1), z2: Ring::small(0), x3: *u, z3: Ring::small(1) };
        for swap in swaps(scalar) {
            rung = rung.step(u, swap);
        }
        (rung.x2, rung.z2)
    }

    fn base(scalar: &Words) -> Point<Element<A>> {
        let mut sum = Pending::identity();
        for row in 0..COMB_ROWS {
            let (entries, signs) = tables::look_up(scalar, row);
            for (lane, sign) in signs.into_iter().enumerate() {
                let entry = affine(entries.map(|field| field.map(|word| word[lane]))).negative_if(sign);
                sum = if (row, lane) == (0, 0) { entry.pending() } else { sum.point().add_affine(&entry) };
            }
        }
        sum.point()
    }

    fn base_less(s: &Words, k: &Words, point: &Point<Element<A>>) -> Point<Element<A>> {
        let pending = Pending { e: point.x, f: point.z, g: point.z, h: point.y };
        straus::base_less(s, k, &pending).point()
    }
}

impl<A: Arithmetic> Sum for Pending<Element<A>> {
    type Addend = Addend<Element<A>>;

    #[inline(always)]
    fn identity() -> Self {
        Self::identity()
    }

    #[inline(always)]
    fn double(&self) -> Self {
        self.double()
    }

    fn addend(&self) -> Self::Addend {
        self.point().addend()
    }

    #[inline(always)]
    fn add(&self, other: &Self::Addend, negated: bool) -> Self {
        let scaled = if negated { other.scaled.negative() } else { other.scaled };
        self.point().add(&Addend { scaled, z: other.z })
    }

    #[inline(always)]
    fn add_entry(&self, entry: &[Words; 3], negated: bool) -> Self {
        let entry = affine(*entry);
        self.point().add_affine(&if negated { entry.negative() } else { entry })
    }
}
