//! Calls the routines of `x86_64.s` and `ladder_step.s`.
//!
//! They have a convention of their own, which saves no register. Each call lists the registers that its
//! routine changes, and `proofs/contracts.py` holds the routine to the same list.
#![allow(unsafe_code, reason = "calls assembly")]

use core::arch::{asm, global_asm};
use core::ptr::from_ref;

use super::element::{Arithmetic, Element};
use crate::words::Words;

global_asm!(
    include_str!("routine.s"),
    include_str!("x86_64.s"),
    include_str!("ladder_step.s"),
    include_str!(concat!(env!("OUT_DIR"), "/avx2.s")),
    options(raw)
);

/// Gives r8 to r11, and r12 to r15.
macro_rules! call {
    ($routine:literal, $a:expr, $b:expr) => {{
        let (mut low, mut high) = ([0u64; 4], [0u64; 4]);
        // SAFETY: the routine reads four words at rsi and at rdi, and changes only the registers named.
        // `Backend` lets it run only on a processor that has its instructions.
        unsafe {
            asm!(
                concat!("call ", $routine),
                in("rsi") $a, inout("rdi") from_ref($b) => _, out("rax") _, out("rcx") _, out("rdx") _,
                out("r8") low[0], out("r9") low[1], out("r10") low[2], out("r11") low[3],
                out("r12") high[0], out("r13") high[1], out("r14") high[2], out("r15") high[3],
                options(pure, readonly),
            );
        }
        (low, high)
    }};
}

macro_rules! arithmetic {
    ($name:ident, $mul:literal, $square:literal) => {
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Arithmetic for $name {
            #[inline(always)]
            fn add(a: &Words, b: &Words) -> Words {
                call!("core25519_x86_add", a, b).0
            }

            #[inline(always)]
            fn sub(a: &Words, b: &Words) -> Words {
                call!("core25519_x86_sub", a, b).0
            }

            #[inline(always)]
            fn butterfly(a: &Words, b: &Words) -> (Words, Words) {
                let (difference, sum) = call!("core25519_x86_butterfly", a, b);
                (sum, difference)
            }

            #[inline(always)]
            fn mul(a: &Words, b: &Words) -> Words {
                call!($mul, a, b).0
            }

            #[inline(always)]
            fn square(a: &Words) -> Words {
                call!($square, a, a).0
            }

            #[inline(always)]
            fn times_a24_plus(a: &Words, b: &Words) -> Words {
                call!("core25519_x86_times_a24_plus", a, b).0
            }
        }
    };
}

arithmetic!(OneChain, "core25519_x86_mul", "core25519_x86_square");
arithmetic!(TwoChains, "core25519_adx_mul", "core25519_adx_square");

/// What the ladder's step works on: A, B, C, D, x1, and three values of its own.
#[repr(align(64))]
pub struct Frame(pub [Element<TwoChains>; 8]);

impl Frame {
    #[inline(always)]
    pub fn step(&mut self, swap: u64) {
        // SAFETY: the routine changes only the frame and the registers named. `Backend` lets it run only
        // on a processor that has its instructions.
        unsafe {
            asm!(
                "call core25519_adx_ladder_step",
                in("rdi") self.0.as_mut_ptr().add(4), inout("rsi") swap => _,
                out("rax") _, out("rcx") _, out("rdx") _, out("r8") _, out("r9") _, out("r10") _,
                out("r11") _, out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            );
        }
    }
}
