//! This module is the crate's lowest level. It computes with field elements, which are integers modulo the
//! prime p = 2^255 − 19, and it holds all of the arithmetic that is written for a particular CPU.

#[cfg(target_arch = "aarch64")]
pub(crate) mod arm64;
pub mod element;
mod inverse;
pub mod portable;
pub(crate) mod sqrt;
pub mod traits;
pub(crate) mod u64x4;
#[cfg(target_arch = "x86_64")]
pub(crate) mod vector;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86_64;
