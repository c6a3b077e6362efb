//! Multiples of the base point, laid out as `src/multiply/tables.rs` describes.

use std::array::from_fn;
use std::iter::successors;

use crate::field::element::{Element, P};
use crate::field::portable::Portable;
use crate::field::ring::Ring;
use crate::group::edwards::Point;
use crate::windows::{COMB_BITS, COMB_ENTRIES, COMB_ROWS, ODD_MULTIPLES};
use crate::words::Words;

type Field = Element<Portable>;

/// The point with y = 4/5 and an even x (RFC 8032, 5.1).
fn base_point() -> Point<Field> {
    let y = Field::small(4).mul(&Field::small(5).inverse());
    Point::decode([&y.to_bytes()]).expect("it is on the curve")[0]
}

fn sum(p: &Point<Field>, q: &Point<Field>) -> Point<Field> {
    let mut sum = p.pending();
    sum.add(&q.addend());
    sum.point()
}

fn doublings() -> impl Iterator<Item = Point<Field>> {
    successors(Some(base_point()), |p| Some(sum(p, p)))
}

/// The fields of an `Affine`, in order.
fn entry(point: &Point<Field>) -> [Words; 3] {
    let scale = point.z.inverse();
    let (x, y) = (point.x.mul(&scale), point.y.mul(&scale));
    let half = Field::small(2).inverse();
    [y.sub(&x).mul(&half), y.add(&x).mul(&half), x.mul(&y).mul(&Field::d())].map(|value| value.canonical())
}

fn progression(first: Point<Field>, step: Point<Field>, count: usize) -> Vec<[Words; 3]> {
    successors(Some(first), |p| Some(sum(p, &step))).take(count).map(|p| entry(&p)).collect()
}

pub fn comb() -> [[[[[u64; 4]; 4]; 3]; COMB_ENTRIES]; COMB_ROWS] {
    let places: Vec<_> = doublings()
        .step_by(COMB_BITS)
        .take(4 * COMB_ROWS)
        .map(|place| progression(place, place, COMB_ENTRIES))
        .collect();
    let negates_by_words = |[.., t]: &[Words; 3]| t.iter().zip(P).all(|(&word, most)| word <= most);
    assert!(places.iter().flatten().all(negates_by_words));
    from_fn(|row| {
        from_fn(|entry| {
            from_fn(|field| from_fn(|word| from_fn(|lane| places[4 * row + lane][entry][field][word])))
        })
    })
}

pub fn odd_multiples() -> Vec<Vec<[Words; 3]>> {
    doublings().step_by(128).take(2).map(|p| progression(p, sum(&p, &p), ODD_MULTIPLES)).collect()
}
