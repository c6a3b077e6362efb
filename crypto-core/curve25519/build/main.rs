//! This build script generates the tables of the base point's multiples and the vector assembly routines,
//! which the crate then includes.
#![allow(dead_code, reason = "the tables need only part of the modules that are shared with the crate")]

use std::path::PathBuf;
use std::{env, fs};

mod tables;
mod vector;

// The build script compiles some of the crate's source files too, so that the crate's own arithmetic computes
// the tables.
#[path = "../src/field"]
mod field {
    pub mod element;
    pub mod inverse;
    pub mod portable;
    pub mod sqrt;
    pub mod traits;
}
#[path = "../src/group"]
mod group {
    pub mod edwards;
    pub mod encoding;
}
#[path = "../src/u256.rs"]
mod u256;
#[path = "../src/scalar_mul/windows.rs"]
mod windows;

fn main() -> std::io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let emulation = if cfg!(feature = "emulated-ifma") { include_str!("emulated_ifma.s") } else { "" };
    fs::write(out.join("vector.s"), emulation.to_owned() + &vector::generate_assembly())?;
    fs::write(out.join("base_table.rs"), format!("{:?}", tables::base_table()))?;
    fs::write(out.join("base_odd_multiples.rs"), format!("{:?}", tables::base_odd_multiples()))?;
    // The shared files in `src/` need not be listed, because Cargo also reruns a build script whenever it has
    // to recompile the script.
    println!("cargo::rerun-if-changed=build");
    Ok(())
}
