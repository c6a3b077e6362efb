//! `core25519-probe backends | formulas | answer IMPLEMENTATION`
//!
//! `answer` reads a question a line, as an operation and its arguments in hex with a colon before each.
//! It answers each with a line of hex.

mod formulas;
mod interface;
mod internals;
mod leaks;

use std::io;

use core25519::Backend;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["backends"] => {
            println!("{}", Backend::chosen().name());
            Backend::available().for_each(|backend| println!("{}", backend.name()));
        }
        ["formulas"] => formulas::print(),
        ["answer", implementation] => answer(&interface::Functions::of(implementation)),
        _ => panic!("usage: core25519-probe backends | formulas | answer IMPLEMENTATION"),
    }
}

fn answer(functions: &interface::Functions) {
    for line in io::stdin().lines().map(Result::unwrap) {
        let mut parts = line.split(':');
        let operation = parts.next().unwrap();
        let arguments: Vec<_> = parts.map(|part| hex::decode(part).unwrap()).collect();
        let answer = (functions.answer(operation, &arguments))
            .or_else(|| internals::answer(operation, &arguments))
            .or_else(|| leaks::answer(functions, operation, &arguments));
        println!("{}", hex::encode(answer.expect("a known operation")));
    }
}

fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.try_into().expect("an argument of the right size")
}
