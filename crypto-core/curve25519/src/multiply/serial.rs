//! Multiplication on one field element at a time.

use core::marker::PhantomData;

use super::straus::{self, Sum};
use super::windows::COMB_ROWS;
use super::{Multiplier, climb, tables};
use crate::field::element::{Arithmetic, Element};
use crate::field::quad::Quad;
use crate::field::ring::Ring;
use crate::group::edwards::{Addend, Affine, Pending, Point};
use crate::group::montgomery::Rung;
use crate::words::Words;

pub struct Serial<A>(PhantomData<A>);

#[inline(always)]
fn affine<A: Arithmetic>([minus, plus, t]: [Words; 3]) -> Affine<Element<A>> {
    Affine { minus: Element::new(minus), plus: Element::new(plus), t: Element::new(t) }
}

#[inline(always)]
pub(super) fn comb<A: Arithmetic, Q: Quad>(scalar: &Words) -> Point<Element<A>> {
    let mut sum = Pending::identity();
    for row in 0..COMB_ROWS {
        let [minus, plus, t] = &tables::look_up::<Q>(scalar, row);
        for lane in 0..4 {
            let field = |[a, b, c, d]: &[[u64; 4]; 4]| [a[lane], b[lane], c[lane], d[lane]];
            let entry = affine([field(minus), field(plus), field(t)]);
            if (row, lane) == (0, 0) { sum = entry.pending() } else { sum.add_affine(&entry) }
        }
    }
    sum.point()
}

impl<A: Arithmetic> Multiplier for Serial<A> {
    type Arithmetic = A;

    fn ladder(scalar: &Words, u: &Element<A>) -> (Element<A>, Element<A>) {
        let mut rung = Rung { x2: Ring::small(1), z2: Ring::small(0), x3: *u, z3: Ring::small(1) };
        climb(scalar, |swap| rung = rung.step(u, swap));
        (rung.x2, rung.z2)
    }

    fn base(scalar: &Words) -> Point<Element<A>> {
        comb::<A, [u64; 4]>(scalar)
    }

    fn base_less(scalar: &Words, scalars: &[Words; 2], points: &[Point<Element<A>>; 2]) -> Point<Element<A>> {
        straus::base_less(scalar, scalars, &points.map(|point| point.pending())).point()
    }
}

impl<A: Arithmetic> Sum for Pending<Element<A>> {
    type Addend = Addend<Element<A>>;

    #[inline(always)]
    fn identity() -> Self {
        Self::identity()
    }

    #[inline(always)]
    fn double(&mut self) {
        self.double();
    }

    fn addend(&self) -> Self::Addend {
        self.point().addend()
    }

    fn add(&mut self, other: &Self::Addend, negated: bool) {
        if negated {
            self.add(&Addend { scaled: other.scaled.negative(), z: other.z })
        } else {
            self.add(other)
        }
    }

    fn add_entry(&mut self, entry: &[Words; 3], negated: bool) {
        let entry = affine(*entry);
        self.add_affine(&if negated { entry.negative() } else { entry });
    }
}
