//! The lowest level: arithmetic modulo p = 2^255 − 19. Only this level differs between processors.

#[cfg(target_arch = "aarch64")]
pub(crate) mod arm64;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
pub mod element;
mod inverse;
pub mod portable;
pub(crate) mod quad;
pub mod ring;
pub(crate) mod root;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86_64;
