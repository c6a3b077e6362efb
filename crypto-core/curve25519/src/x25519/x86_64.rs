//! This module calls the x86-64 assembly that computes a whole shared secret, or an inverse.
#![allow(unsafe_code, reason = "calls assembly")]

use core::arch::asm;
use core::mem::MaybeUninit;

use crate::u256::U256;

/// These are the sizes and places, in units of 32 bytes, that `frame.s` gives.
const FRAME_SIZE: usize = 67;
const INVERSION_FRAME_SIZE: usize = 18;
const KEY: usize = 0;
const U: usize = 1;
const SLOT_D: usize = 5;
const ORIGIN: usize = 6;

/// A `Frame` is all the memory that the assembly uses.
#[repr(align(64))]
struct Frame<T, const SIZE: usize>([MaybeUninit<T>; SIZE]);

/// Calls a routine on a new frame that holds the inputs, and returns what the routine leaves at one place.
macro_rules! call_on_frame {
    ($routine:literal, $size:expr, $($place:expr => $input:expr),*; $result:expr) => {{
        let mut frame = Frame([MaybeUninit::uninit(); $size]);
        $(frame.0[$place].write($input);)*
        // SAFETY: The routine is proven to change only the frame and these registers, and to read only its
        // inputs and what it has written. `Backend` lets it run only on a CPU that has its instructions.
        unsafe {
            asm!(
                concat!("call ", $routine),
                in("rdi") frame.0.as_mut_ptr().add(ORIGIN),
                out("r12") _, out("r13") _, out("r14") _, out("r15") _, clobber_abi("sysv64"),
            );
            frame.0[$result].assume_init()
        }
    }};
}

macro_rules! define_shared_secret {
    ($name:ident, $routine:literal) => {
        pub fn $name(private_key: &[u8; 32], public_key: &[u8; 32]) -> [u8; 32] {
            call_on_frame!($routine, FRAME_SIZE, KEY => *private_key, U => *public_key; U)
        }
    };
}

define_shared_secret!(with_mul, "core25519_x86_x25519");
define_shared_secret!(with_adx, "core25519_adx_x25519");
define_shared_secret!(with_avx2, "core25519_avx2_x25519");
define_shared_secret!(with_ifma, "core25519_ifma_x25519");

pub fn invert(value: &U256) -> U256 {
    call_on_frame!("core25519_x86_invert", INVERSION_FRAME_SIZE, SLOT_D => *value; SLOT_D)
}
