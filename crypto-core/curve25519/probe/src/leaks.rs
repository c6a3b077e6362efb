//! Looks for secrets that show: in branches and addresses, with valgrind, and on the stack afterwards.
#![allow(unsafe_code, reason = "valgrind's requests, and reading the stack below this frame")]

use std::hint::black_box;

use core25519::Backend;
use core25519::field::element::{Arithmetic, Element};
use core25519::field::portable::Portable;
use core25519::multiply::Multiplier;
use core25519::multiply::serial::Serial;
use core25519::words::{self, Words};

use crate::array;
use crate::interface::Functions;

/// Memcheck then reports any branch or address that depends on these bytes.
pub fn secret(bytes: &[u8]) -> *const u8 {
    tell_memcheck(1, bytes);
    bytes.as_ptr()
}

pub fn public(bytes: &[u8]) {
    tell_memcheck(2, bytes);
}

/// A client request, as valgrind.h and memcheck.h lay it out: 1 makes memory undefined, 2 defined.
fn tell_memcheck(request: usize, bytes: &[u8]) {
    let block =
        [usize::from_be_bytes(*b"\0\0\0\0MC\0\0") + request, bytes.as_ptr() as usize, bytes.len(), 0, 0, 0];
    #[cfg(target_arch = "x86_64")]
    // SAFETY: without valgrind, it turns rdi round twice and exchanges rbx with itself.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &block, inout("rdx") 0 => _, out("rdi") _,
        );
    }
    black_box(&block);
}

/// The portable arithmetic with a fault planted in it: a branch on a secret, or else an address.
#[derive(Clone, Copy)]
struct Planted<const BRANCH: bool>;

impl<const BRANCH: bool> Arithmetic for Planted<BRANCH> {
    fn add(a: &Words, b: &Words) -> Words {
        Portable::add(a, b)
    }

    fn sub(a: &Words, b: &Words) -> Words {
        Portable::sub(a, b)
    }

    fn mul(a: &Words, b: &Words) -> Words {
        if !BRANCH {
            black_box(black_box(&[0u8; 16])[a[0] as usize % 16]);
        } else if a[0] % 2 == 1 {
            black_box(());
        }
        Portable::mul(a, b)
    }

    fn square(a: &Words) -> Words {
        Portable::square(a)
    }

    fn times_a24_plus(a: &Words, b: &Words) -> Words {
        Portable::times_a24_plus(a, b)
    }
}

pub fn answer(functions: &Functions, operation: &str, arguments: &[Vec<u8>]) -> Option<Vec<u8>> {
    let planted = match operation {
        "planted_branch" => Backend::of::<Serial<Planted<true>>>(c"planted"),
        "planted_address" => Backend::of::<Serial<Planted<false>>>(c"planted"),
        _ => return Some(stack_after(functions, operation.strip_prefix("stack_after_")?, &arguments[0])),
    };
    let key = array(&arguments[0]);
    secret(&key);
    let answer = [planted.x25519(&key, &[9; 32]), planted.x25519_public_key(&key)].concat();
    public(&answer);
    Some(answer)
}

const WINDOW_BYTES: usize = 32 * 1024;

#[repr(align(64))]
struct Vectors([u8; 4096]);

/// The operation's public output, in 64 bytes, then what the stack below this frame holds after it, and on
/// x86-64 what the vector registers do.
fn stack_after(functions: &Functions, operation: &str, key: &[u8]) -> Vec<u8> {
    let (mut answer, mut private) = (vec![0; 64 + WINDOW_BYTES], vec![0; 64]);
    let (out, hidden, peer) = (answer.as_mut_ptr(), private.as_mut_ptr(), [9; 32]);
    let key = array::<64>(key);
    // SAFETY: each buffer is at least as large as the function takes.
    let call = || unsafe {
        match operation {
            "x25519" => drop((functions.x25519)(hidden, key.as_ptr(), peer.as_ptr())),
            "public_key" => (functions.public_key)(out, key.as_ptr()),
            "key_pair" => (functions.key_pair)(out, hidden, key.as_ptr()),
            "sign" => drop((functions.sign)(out, peer.as_ptr(), peer.len(), key.as_ptr())),
            // To show that this finds what is not wiped.
            "bare_ladder" => {
                black_box(Serial::<Portable>::ladder(
                    &words::from_bytes(&array(&key[..32])),
                    &Element::new([9; 4]),
                ));
            }
            _ => panic!("no operation {operation}"),
        }
    };
    let mut vectors = Box::new(Vectors([0; 4096]));
    #[cfg(target_arch = "x86_64")]
    let can_save = is_x86_feature_detected!("xsave");
    let window = clear_stack();
    black_box(&call as &dyn Fn())();
    #[cfg(target_arch = "x86_64")]
    if can_save {
        // SAFETY: the state up to AVX-512's takes 2,688 bytes.
        unsafe { std::arch::asm!("xsave [{}]", in(reg) vectors.0.as_mut_ptr(), in("eax") 0xe7, in("edx") 0) };
    }
    for i in 0..WINDOW_BYTES {
        // SAFETY: the pages are this thread's, and have just been written. Nothing is called meanwhile.
        unsafe { *out.add(64 + i) = window.add(i).read_volatile() };
    }
    answer.extend(black_box(&mut vectors).0);
    answer
}

#[inline(never)]
fn clear_stack() -> *const u8 {
    let mut window = [0u8; WINDOW_BYTES];
    black_box(black_box(&mut window).as_ptr())
}
