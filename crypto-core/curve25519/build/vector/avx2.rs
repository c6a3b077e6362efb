//! This module multiplies with AVX2, whose multiplication takes the low 32 bits of each SIMD lane.
//!
//! An element has ten limbs of 26 and 25 bits in turn. Vector i holds limbs 2i and 2i + 1, in the low and the
//! high half of each SIMD lane, so an addition or a shuffle moves two limbs at once. A product is summed in
//! columns, like a long multiplication. A term that lands beyond 2^255 wraps round, and counts 19 times.

use std::array::from_fn;

use super::program::{Program, Value};
use super::{Element, Factor, Product, VectorField, times_19};

const LOW_MASK: u64 = (1 << 26) - 1;
const MASKS: u64 = LOW_MASK | ((1 << 25) - 1) << 32;
const PRIME: [u64; 5] = [MASKS - 18, MASKS, MASKS, MASKS, MASKS];
const HIGH_HALVES: u8 = 0b1010_1010;
/// The carries start at the highest pair of limbs, so that their slow wrap round is not the last to finish.
/// They end there too, and so only the highest limb of a product can exceed its width.
const PAIR_ORDER: [usize; 5] = [4, 0, 1, 2, 3];

pub struct Avx2;

impl VectorField for Avx2 {
    const NAME: &str = "avx2";
    const ADD: &str = "vpaddd";
    const SUB: &str = "vpsubd";
    const MULTIPLE_OF_PRIME: [u64; 5] = [2 * PRIME[0], 2 * MASKS, 2 * MASKS, 2 * MASKS, 2 * MASKS];

    /// The limbs of such a sum still fit in 32 bits when they are multiplied by 19.
    fn as_factor(_: &mut Program, element: Element) -> Element {
        element
    }

    fn product(program: &mut Program, product: Product) -> Element {
        carried_product(program, product, None)
    }

    /// A difference is small only if it is taken from p, and not from 2p. But p's lowest and highest limbs
    /// are below a product's. So each x is computed as x − δ and each z as z + δ, which keeps their sum, and
    /// their difference is taken from p + 2δ.
    fn product_for_small_differences(program: &mut Program, product: Product) -> (Element, [u64; 5]) {
        const DELTA: [(u64, u64); 5] = [(9, 0), (0, 0), (0, 0), (0, 0), (0, 1 << 14)];
        let as_column = |low: u64, high: u64| low + (high << 26);
        let offsets = from_fn(|i| {
            let (prime, delta) =
                (as_column(PRIME[i] & LOW_MASK, PRIME[i] >> 32), as_column(DELTA[i].0, DELTA[i].1));
            program.constant([prime - delta, delta, prime - delta, delta])
        });
        (
            carried_product(program, product, Some(offsets)),
            from_fn(|i| PRIME[i] + 2 * (DELTA[i].0 | DELTA[i].1 << 32)),
        )
    }
}

/// Returns the product, with its carries propagated. `offsets` are added to its even columns.
fn carried_product(program: &mut Program, product: Product, offsets: Option<[Value; 5]>) -> Element {
    let mut columns = Columns { program, product, limbs: Vec::new(), half_columns: Vec::new() };
    if let Factor::Small(_) = product.b {
        // Multiplying the odd limbs first leaves more registers for the other two half products.
        for pair in PAIR_ORDER {
            columns.half_column(Part::Odd, pair);
        }
    }
    let (mut pairs, mut carry) = ([None; 5], None);
    for pair in PAIR_ORDER {
        let ([even, odd], beyond) = columns.pair(pair);
        let program = &mut *columns.program;
        let even = program.accumulate(offsets.map(|offsets| offsets[pair]), even);
        let even = program.accumulate(carry, even);
        let into_odd = program.shift("vpsrlq", even, 26);
        let odd = program.add(odd, into_odd);
        let into_next = program.shift("vpsrlq", odd, 25);
        let into_next = program.accumulate(beyond, into_next);
        carry = Some(if pair == 4 { times_19(program, into_next) } else { into_next });
        let high = program.shift("vpsllq", odd, 32);
        let both = program.blend(even, high, HIGH_HALVES);
        pairs[pair] = Some(program.with_word("vpand", both, MASKS));
    }
    let mut pairs = pairs.map(Option::unwrap);
    pairs[4] = add_last_carry(program, pairs[4], carry.unwrap());
    pairs
}

/// Adds a carry to the lower limb of a pair, and what that limb then carries to the higher one.
fn add_last_carry(program: &mut Program, pair: Value, carry: Value) -> Value {
    let [low, high] = [LOW_MASK, MASKS - LOW_MASK].map(|mask| program.with_word("vpand", pair, mask));
    let sum = program.add(low, carry);
    let (kept, carried) = (program.with_word("vpand", sum, LOW_MASK), program.shift("vpsrlq", sum, 26));
    let (others, moved) = (program.binary("vpaddd", kept, high), program.shift("vpsllq", carried, 32));
    program.binary("vpaddd", others, moved)
}

/// A `Part` is the even limb of a pair, the odd one, or their sum.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Even,
    Odd,
    Sum,
}

/// `Columns` sums the columns of one product. It computes each intermediate value where that is first needed.
struct Columns<'a> {
    program: &'a mut Program,
    product: Product,
    limbs: Vec<((Value, Part, bool), Value)>,
    half_columns: Vec<((Part, usize), Value)>,
}

impl Columns<'_> {
    /// Returns two neighbouring columns, and what belongs in the column after them if that is beyond 2^255.
    fn pair(&mut self, pair: usize) -> ([Value; 2], Option<Value>) {
        let (mut sums, beyond) = match self.product.b {
            Factor::Small(_) => self.karatsuba_pair(pair),
            _ => ([2 * pair, 2 * pair + 1].map(|column| self.schoolbook_column(column)), None),
        };
        if let Some((c, small)) = self.product.c_and_small {
            for (sum, part) in sums.iter_mut().zip([Part::Even, Part::Odd]) {
                let limb = self.limb(c[pair], part, false);
                let term = self.program.binary("vpmuludq", limb, small);
                *sum = self.program.add(*sum, term);
            }
        }
        (sums, beyond)
    }

    /// Limb i starts at bit 25.5 · i, rounded up. An odd limb is therefore half a bit higher than its index
    /// says, and the product of two odd limbs counts twice. The sum is doubled whenever the terms' weight
    /// halves.
    fn schoolbook_column(&mut self, column: usize) -> Value {
        let part_and_pair = |limb: usize| ([Part::Even, Part::Odd][limb % 2], limb / 2);
        let mut sum = None;
        for weight in [4, 2, 1] {
            sum = sum.map(|sum| self.program.add(sum, sum));
            for (i, j) in (0..10).map(|i| (i, (10 + column - i) % 10)) {
                if self.product.multiplicity(i, j) << (i & j & 1) == weight {
                    sum = Some(self.add_term(sum, part_and_pair(i), part_and_pair(j), i + j >= 10));
                }
            }
        }
        sum.unwrap()
    }

    /// Karatsuba's method takes 75 multiplications in place of 100. It multiplies the even limbs, the odd
    /// limbs and their sums, five by five. The third product less the other two gives the odd columns. 19
    /// times the sum of two limbs fits in 32 bits only if the factor is small.
    fn karatsuba_pair(&mut self, pair: usize) -> ([Value; 2], Option<Value>) {
        let [evens, odds, sums] = [Part::Even, Part::Odd, Part::Sum].map(|part| self.half_column(part, pair));
        let mut twice_odds = |pair| {
            let odds = self.half_column(Part::Odd, pair);
            self.program.add(odds, odds)
        };
        let (below, beyond) = (pair.checked_sub(1).map(&mut twice_odds), (pair == 4).then(|| twice_odds(4)));
        let (even, both) = (self.program.accumulate(below, evens), self.program.add(evens, odds));
        ([even, self.program.binary("vpsubq", sums, both)], beyond)
    }

    fn half_column(&mut self, part: Part, column: usize) -> Value {
        if let Some(&(_, sum)) = self.half_columns.iter().find(|(known, _)| *known == (part, column)) {
            return sum;
        }
        let terms = (0..5).map(|i| (i, (5 + column - i) % 5));
        let sum = terms
            .fold(None, |sum, (i, j)| Some(self.add_term(sum, (part, i), (part, j), i + j >= 5)))
            .unwrap();
        self.half_columns.push(((part, column), sum));
        sum
    }

    fn add_term(&mut self, sum: Option<Value>, a: (Part, usize), b: (Part, usize), wraps: bool) -> Value {
        let (b, a) =
            (self.limb(self.product.b()[b.1], b.0, wraps), self.limb(self.product.a[a.1], a.0, false));
        let term = self.program.binary("vpmuludq", b, a);
        self.program.accumulate(sum, term)
    }

    /// Returns a vector with one part of a pair, or 19 times it, in the low half of each SIMD lane.
    fn limb(&mut self, pair: Value, part: Part, wraps: bool) -> Value {
        if let Some(&(_, limb)) = self.limbs.iter().find(|(known, _)| *known == (pair, part, wraps)) {
            return limb;
        }
        let limb = match (part, wraps) {
            (Part::Even, false) => pair,
            (Part::Odd, false) => self.program.shift("vpsrlq", pair, 32),
            (Part::Even | Part::Odd, true) => {
                let limb = self.limb(pair, part, false);
                self.program.with_word("vpmuludq", limb, 19)
            }
            (Part::Sum, _) => {
                let [even, odd] = [Part::Even, Part::Odd].map(|part| self.limb(pair, part, wraps));
                self.program.binary("vpaddd", even, odd)
            }
        };
        self.limbs.push(((pair, part, wraps), limb));
        limb
    }
}
