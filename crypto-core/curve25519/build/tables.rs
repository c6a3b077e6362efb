//! This module computes the tables of multiples of the curve's base point, in the layout that
//! `src/scalar_mul/tables.rs` describes.

use std::array::from_fn;
use std::iter::successors;

use crate::field::element::{FIELD_PRIME, FieldElement};
use crate::field::portable::PortableArithmetic;
use crate::field::traits::FieldOps;
use crate::group::edwards::ExtendedPoint;
use crate::u256::U256;
use crate::windows::{BASE_ODD_MULTIPLE_COUNT, BASE_TABLE_ROWS, ENTRIES_PER_WINDOW, WINDOW_BITS};

type Element = FieldElement<PortableArithmetic>;
type Point = ExtendedPoint<Element>;

fn add_points(p: &Point, q: &Point) -> Point {
    let mut sum = p.as_completed();
    sum.add_cached(&q.as_cached());
    sum.as_extended()
}

/// Yields 1, 2, 4, 8 and so on times Ed25519's base point, which is the point with y = 4/5 and an even x
/// (RFC 8032, section 5.1).
fn base_point_doublings() -> impl Iterator<Item = Point> {
    let y = Element::from_u32(4).mul(&Element::from_u32(5).inverse());
    let [base_point] = Point::vartime_decode([&y.to_bytes()]).expect("it is on the curve");
    successors(Some(base_point), |p| Some(add_points(p, p)))
}

/// Returns the three values that a table stores for the point (x, y): (y − x)/2, (y + x)/2 and d·x·y, where
/// d is the curve's coefficient.
fn to_table_entry(point: Point) -> [U256; 3] {
    let (z_inverse, half, d) = (point.z.inverse(), Element::from_u32(2).inverse(), Element::edwards_d());
    let (x, y) = (point.x.mul(&z_inverse), point.y.mul(&z_inverse));
    [y.sub(&x).mul(&half), y.add(&x).mul(&half), x.mul(&y).mul(&d)].map(|value| value.fully_reduced())
}

/// Returns `count` table entries, for the points `first`, `first + step`, `first + 2 · step` and so on.
fn table_entries(first: Point, step: Point, count: usize) -> Vec<[U256; 3]> {
    successors(Some(first), |p| Some(add_points(p, &step))).take(count).map(to_table_entry).collect()
}

pub fn base_table() -> [[[[[u64; 4]; 4]; 3]; ENTRIES_PER_WINDOW]; BASE_TABLE_ROWS] {
    let place_values = base_point_doublings().step_by(WINDOW_BITS).take(4 * BASE_TABLE_ROWS);
    let windows: Vec<_> = place_values.map(|p| table_entries(p, p, ENTRIES_PER_WINDOW)).collect();
    // The table search negates an entry's last value by subtracting each word from the same word of the
    // field's prime, with no borrow. That is only right if no word of the value is larger than the prime's.
    assert!(windows.iter().flatten().all(|[.., dxy]| (0..4).all(|word| dxy[word] <= FIELD_PRIME[word])));
    from_fn(|row| {
        from_fn(|n| from_fn(|value| from_fn(|word| from_fn(|lane| windows[4 * row + lane][n][value][word]))))
    })
}

pub fn base_odd_multiples() -> Vec<Vec<[U256; 3]>> {
    let odd_multiples = |p| table_entries(p, add_points(&p, &p), BASE_ODD_MULTIPLE_COUNT);
    base_point_doublings().step_by(128).take(2).map(odd_multiples).collect()
}
