//! This module runs the crate's formulas for adding and doubling points on symbolic variables, and prints
//! what each formula computes as one line of JSON. `proofs/formulas.py` checks those lines.

use std::array::from_fn;

use core25519::field::traits::{ConditionalSelect, FieldOps, SimdFieldOps};
use core25519::group::edwards::{CachedPoint, CompletedPoint, ExtendedPoint, PrecomputedPoint};
use core25519::group::{edwards_simd::SimdPoint, montgomery};

/// An `Expression` takes the place of a field element, and records how the element was computed. The record
/// is JSON text: a variable's name, a number, or a list of an operation and its operands.
#[derive(Clone, Copy)]
struct Expression(&'static str);

fn variables<const N: usize>(names: [&str; N]) -> [Expression; N] {
    names.map(|name| Expression(format!("\"{name}\"").leak()))
}

fn json_list(head: &str, items: &[Expression]) -> Expression {
    let items: String = items.iter().map(|item| format!(", {}", item.0)).collect();
    Expression(format!("[\"{head}\"{items}]").leak())
}

impl FieldOps for Expression {
    fn from_u32(value: u32) -> Self {
        Self(value.to_string().leak())
    }

    fn edwards_d() -> Self {
        variables(["d"])[0]
    }

    fn add(&self, other: &Self) -> Self {
        json_list("add", &[*self, *other])
    }

    fn sub(&self, other: &Self) -> Self {
        json_list("sub", &[*self, *other])
    }

    fn mul(&self, other: &Self) -> Self {
        json_list("mul", &[*self, *other])
    }

    fn sum_and_diff(&self, other: &Self) -> (Self, Self) {
        let (a, b) = (json_list("tight", &[*self]), json_list("tight", &[*other]));
        (a.add(&b), a.sub(&b))
    }
}

impl ConditionalSelect for Expression {
    fn select_by_mask(mask: u64, if_set: &Self, if_clear: &Self) -> Self {
        if mask == 0 { *if_clear } else { *if_set }
    }
}

/// An `ExpressionX4` is four symbolic expressions, which replace four field elements in SIMD registers.
#[derive(Clone, Copy)]
struct ExpressionX4([Expression; 4]);

impl FieldOps for ExpressionX4 {
    fn from_u32(value: u32) -> Self {
        Self([Expression::from_u32(value); 4])
    }

    fn edwards_d() -> Self {
        Self([Expression::edwards_d(); 4])
    }

    fn add(&self, other: &Self) -> Self {
        Self(from_fn(|i| self.0[i].add(&other.0[i])))
    }

    fn sub(&self, other: &Self) -> Self {
        Self(from_fn(|i| self.0[i].sub(&other.0[i])))
    }

    fn mul(&self, other: &Self) -> Self {
        Self(from_fn(|i| self.0[i].mul(&other.0[i])))
    }
}

impl SimdFieldOps for ExpressionX4 {
    fn shuffle<const ORDER: i32>(&self) -> Self {
        Self(from_fn(|i| self.0[ORDER as usize >> (2 * i) & 3]))
    }

    fn blend<const MASK: i32>(&self, other: &Self) -> Self {
        Self(from_fn(|i| if MASK >> (2 * i) & 3 == 0 { self.0[i] } else { other.0[i] }))
    }

    fn pairwise_sum_and_diff(&self) -> Self {
        let [a, b, c, d] = &self.0;
        Self([a.add(b), a.sub(b), c.add(d), c.sub(d)])
    }

    fn propagate_carries(&self) -> Self {
        Self(self.0.map(|lane| json_list("carry", &[lane])))
    }
}

fn print_formula(name: &str, results: &[Expression]) {
    println!("{}", json_list(name, results).0);
}

pub fn print_formulas() {
    let [x1, x2, z2, x3, z3] = variables(["x1", "x2", "z2", "x3", "z3"]);
    for (name, swap) in [("ladder step", 0), ("swapped ladder step", u64::MAX)] {
        let next = montgomery::LadderState { x2, z2, x3, z3 }.step(&x1, swap);
        print_formula(name, &[next.x2, next.z2, next.x3, next.z3]);
    }
    print_formula("montgomery double", &<[_; 2]>::from(montgomery::double_point(&(x2, z2))));
    print_edwards_formulas();

    let point = SimdPoint(ExpressionX4(variables(["X1", "Y1", "Z1", "T1"])));
    let cached = SimdPoint(ExpressionX4(variables(["X2", "Y2", "Z2", "T2"]))).as_cached();
    print_formula("simd double", &point.doubled().0.0);
    print_formula("simd add", &point.plus_cached_point(&cached).0.0);
    print_formula("simd subtract", &point.plus_cached_point(&cached.negate()).0.0);
}

fn print_edwards_formulas() {
    let [x_numer, y_denom, x_denom, y_numer] = variables(["e", "f", "g", "h"]);
    let [y_minus_x, y_plus_x, dxy, x, y, z, t] = variables(["y-x", "y+x", "dxy", "X2", "Y2", "Z2", "T2"]);
    let completed = CompletedPoint { x_numer, y_denom, x_denom, y_numer };
    let (precomputed, other) = (PrecomputedPoint { y_minus_x, y_plus_x, dxy }, ExtendedPoint { x, y, z, t });
    let print_after = |name, update: &dyn Fn(&mut CompletedPoint<Expression>)| {
        let mut sum = completed;
        update(&mut sum);
        print_formula(name, &[sum.x_numer, sum.y_denom, sum.x_denom, sum.y_numer]);
    };
    let cached = other.as_cached();
    let negated = CachedPoint { numerators: cached.numerators.negate(), ..cached };
    print_after("double", &|sum| sum.double());
    print_after("add", &|sum| sum.add_cached(&cached));
    print_after("subtract", &|sum| sum.add_cached(&negated));
    print_after("add precomputed", &|sum| sum.add_precomputed(&precomputed));
    print_after("from precomputed", &|sum| *sum = precomputed.as_completed());
    print_after("from extended", &|sum| *sum = other.as_completed());
    for (name, point) in [("to extended", completed.as_extended()), ("negate", other.negate())] {
        print_formula(name, &[point.x, point.y, point.z, point.t]);
    }
}
