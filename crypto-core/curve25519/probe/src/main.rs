//! This program runs the core's functions for the Python tests and proofs. It has three commands:
//!
//! - `backends` prints the chosen back end, and then every back end that this CPU can run.
//! - `formulas` prints the formulas for adding and doubling points, as JSON.
//! - `serve IMPLEMENTATION` reads one request a line, and prints one line of hex in reply to each. A request
//!   is the name of an operation followed by its arguments, each in hex with a colon before it.

mod c_api;
mod internals;
mod leaks;
mod symbolic_formulas;

use std::io;

use core25519::Backend;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["backends"] => {
            println!("{}", Backend::in_use().name());
            Backend::supported_by_cpu().for_each(|backend| println!("{}", backend.name()));
        }
        ["formulas"] => symbolic_formulas::print_formulas(),
        ["serve", implementation] => serve_requests(&c_api::CApi::for_implementation(implementation)),
        _ => panic!("usage: core25519-probe backends | formulas | serve IMPLEMENTATION"),
    }
}

fn serve_requests(api: &c_api::CApi) {
    for line in io::stdin().lines().map(Result::unwrap) {
        let mut parts = line.split(':');
        let operation = parts.next().unwrap();
        let arguments: Vec<_> = parts.map(|part| hex::decode(part).unwrap()).collect();
        let reply = (api.run_operation(operation, &arguments))
            .or_else(|| internals::run_operation(operation, &arguments))
            .or_else(|| leaks::run_operation(api, operation, &arguments));
        println!("{}", hex::encode(reply.expect("a known operation")));
    }
}

fn to_array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.try_into().expect("an argument of the right size")
}
