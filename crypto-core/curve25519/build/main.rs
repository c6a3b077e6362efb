//! Writes what the crate includes: the tables of the base point's multiples, and the AVX2 routines.

use std::path::PathBuf;
use std::{env, fs};

mod avx2;
mod tables;

// The tables come from the crate's own arithmetic.
#[allow(dead_code)]
#[path = "../src/field"]
mod field {
    pub mod element;
    pub mod inverse;
    pub mod portable;
    pub mod ring;
    pub mod root;
}
#[allow(dead_code)]
#[path = "../src/group"]
mod group {
    pub mod edwards;
    pub mod encoding;
}
#[allow(dead_code)]
#[path = "../src/multiply/windows.rs"]
mod windows;
#[allow(dead_code)]
#[path = "../src/words.rs"]
mod words;

fn main() -> std::io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("avx2.s"), avx2::routines())?;
    fs::write(out.join("comb.rs"), format!("{:?}", tables::comb()))?;
    fs::write(out.join("odd.rs"), format!("{:?}", tables::odd_multiples()))?;
    // Cargo also runs this again whenever it has to recompile it.
    println!("cargo::rerun-if-changed=build");
    Ok(())
}
