//! This module generates the assembly routines that work on four field elements at once, with one element in
//! each 64-bit SIMD lane of five vectors.

mod avx2;
mod ifma;
mod ladder_step;
mod program;

use std::array::from_fn;

use program::{Program, Value};

type Element = [Value; 5];

/// `VectorField` is one way to cut field elements into limbs (pieces), and to multiply them.
trait VectorField {
    const NAME: &str;
    /// These instructions add and subtract limbs.
    const ADD: &str;
    const SUB: &str;
    /// These are the limbs of a multiple of the prime, each at least as large as that limb of a product. A
    /// subtraction adds them first, so that no limb is negative.
    const MULTIPLE_OF_PRIME: [u64; 5];

    /// Makes the sum of up to three products small enough to be a factor.
    fn as_factor(program: &mut Program, element: Element) -> Element;
    fn product(program: &mut Program, product: Product) -> Element;

    /// Returns a product that is to be subtracted in the odd SIMD lanes and added in the even ones, with the
    /// limbs from which to subtract it. The sums and the differences may then be a `Factor::Small`.
    fn product_for_small_differences(program: &mut Program, product: Product) -> (Element, [u64; 5]) {
        (Self::product(program, product), Self::MULTIPLE_OF_PRIME)
    }
}

/// A `Product` is a · b + c · small, where `small` holds a number below 2^18 in each SIMD lane.
#[derive(Clone, Copy)]
struct Product {
    a: Element,
    b: Factor,
    c_and_small: Option<(Element, Value)>,
}

#[derive(Clone, Copy)]
enum Factor {
    /// The product is a square.
    Same,
    Any(Element),
    /// The limbs are at most twice those of a product.
    Small(Element),
}

impl Product {
    fn of(a: Element, b: Factor) -> Self {
        Self { a, b, c_and_small: None }
    }

    fn b(&self) -> Element {
        if let Factor::Any(b) | Factor::Small(b) = self.b { b } else { self.a }
    }

    /// Returns how many times the product of a's limb i and b's limb j counts. A square computes each
    /// symmetric pair of products once.
    fn multiplicity(&self, i: usize, j: usize) -> u32 {
        if let Factor::Same = self.b { u32::from(i <= j) + u32::from(i < j) } else { 1 }
    }
}

/// Multiplies a value that is too wide for any vector multiplication by 19, which is 2^255 modulo the prime.
fn times_19(program: &mut Program, value: Value) -> Value {
    let (times_2, times_16) = (program.add(value, value), program.shift("vpsllq", value, 4));
    let times_3 = program.add(times_2, value);
    program.add(times_3, times_16)
}

fn addresses<const N: usize>(base: &str) -> [String; N] {
    from_fn(|i| format!("{base}+{}", 32 * i))
}

fn input(program: &mut Program, base: &str) -> Element {
    addresses(base).map(|address| program.input(address))
}

fn store(program: &mut Program, base: &str, element: Element) -> Element {
    addresses::<5>(base).into_iter().zip(element).for_each(|(address, value)| program.store(address, value));
    element
}

/// Returns a routine that multiplies the elements at rsi by those at rdx, or squares them. The result is
/// written at rdi, and rcx points to scratch memory. Neither may overlap anything else.
fn product_routine<F: VectorField>(name: &str, second_factor: Option<&str>) -> String {
    let mut program = Program::default();
    let mut scratch = Vec::from(addresses::<15>("rcx"));
    let mut factor = |base| {
        let element = input(&mut program, base);
        let factor = F::as_factor(&mut program, element);
        // The proof needs to be shown a factor that is not the input itself.
        if factor != element {
            scratch.drain(..5).zip(factor).for_each(|(address, limbs)| program.store(address, limbs));
        }
        factor
    };
    let product = Product::of(factor("rsi"), second_factor.map(factor).map_or(Factor::Same, Factor::Any));
    let result = F::product(&mut program, product);
    store(&mut program, "rdi", result);
    program.assemble(&format!("core25519_{}_{name}", F::NAME), scratch)
}

fn routines<F: VectorField>() -> String {
    product_routine::<F>("mul", Some("rdx"))
        + &product_routine::<F>("square", None)
        + &ladder_step::routine::<F>()
}

pub fn generate_assembly() -> String {
    routines::<avx2::Avx2>() + &routines::<ifma::Ifma>()
}
