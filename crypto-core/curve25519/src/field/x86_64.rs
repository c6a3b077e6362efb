//! Calls the routines of `x86_64.s`.
//!
//! They have a convention of their own, which spares them from saving registers. Each call lists the
//! registers that its routine changes, and `proofs/contracts.py` holds the routine to the same list.
#![allow(unsafe_code, reason = "calls assembly")]

use core::arch::{asm, global_asm};

use super::element::Arithmetic;
use crate::words::Words;

global_asm!(
    include_str!("routine.s"),
    include_str!("x86_64.s"),
    include_str!(concat!(env!("OUT_DIR"), "/avx2.s")),
    options(raw)
);

macro_rules! sum {
    ($routine:literal, $a:expr, $b:expr) => {{
        let mut r = *$a;
        // SAFETY: the routine reads four words at rdi, and changes only these registers.
        unsafe {
            asm!(
                concat!("call ", $routine),
                inout("r8") r[0], inout("r9") r[1], inout("r10") r[2], inout("r11") r[3], in("rdi") $b,
                out("rax") _, out("rcx") _, out("rdx") _,
                options(pure, readonly),
            );
        }
        r
    }};
}

macro_rules! product {
    ($routine:expr, $a:expr, $b:expr) => {{
        let mut r = [0; 4];
        // SAFETY: the routine reads four words at rsi and at rdi, and changes only these registers.
        // `Backend` lets the two-chain routines run only on a processor that has their instructions.
        unsafe {
            asm!(
                concat!("call ", $routine),
                out("r8") r[0], out("r9") r[1], out("r10") r[2], out("r11") r[3],
                in("rsi") $a, inout("rdi") core::ptr::from_ref($b) => _,
                out("rax") _, out("rcx") _, out("rdx") _,
                out("r12") _, out("r13") _, out("r14") _, out("r15") _,
                options(pure, readonly),
            );
        }
        r
    }};
}

macro_rules! arithmetic {
    ($name:ident, $mul:literal, $square:literal) => {
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Arithmetic for $name {
            #[inline(always)]
            fn add(a: &Words, b: &Words) -> Words {
                sum!("core25519_x86_add", a, b)
            }

            #[inline(always)]
            fn sub(a: &Words, b: &Words) -> Words {
                sum!("core25519_x86_sub", a, b)
            }

            #[inline(always)]
            fn mul(a: &Words, b: &Words) -> Words {
                product!($mul, a, b)
            }

            #[inline(always)]
            fn square(a: &Words) -> Words {
                product!($square, a, a)
            }

            #[inline(always)]
            fn times_a24(a: &Words) -> Words {
                product!("core25519_x86_times_a24", a, a)
            }
        }
    };
}

arithmetic!(OneChain, "core25519_x86_mul", "core25519_x86_square");
arithmetic!(TwoChains, "core25519_adx_mul", "core25519_adx_square");
