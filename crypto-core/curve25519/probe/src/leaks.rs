//! This module helps the tests look for leaks of a secret. Under valgrind it exposes branches and memory
//! addresses that depend on the secret, and it dumps what an operation leaves on the stack and in the
//! registers.
#![allow(unsafe_code, reason = "valgrind's requests, and reading the stack below this frame")]

use std::hint::black_box;

use core25519::Backend;
use core25519::field::element::FieldArithmetic;
use core25519::field::portable::PortableArithmetic;
use core25519::u256::U256;
use core25519::x25519::shared_secret;

use crate::c_api::CApi;
use crate::to_array;

/// Marks the bytes as undefined for valgrind's Memcheck, which then reports every branch and every memory
/// address that depends on them. Returns a pointer to the bytes.
pub fn mark_secret(bytes: &[u8]) -> *const u8 {
    memcheck_request(1, bytes);
    bytes.as_ptr()
}

pub fn mark_public(bytes: &[u8]) {
    memcheck_request(2, bytes);
}

/// Sends a client request to valgrind's Memcheck, in the layout of valgrind.h and memcheck.h. Request 1 marks
/// the bytes as undefined, and request 2 marks them as defined.
fn memcheck_request(request: usize, bytes: &[u8]) {
    let request_code = usize::from_be_bytes(*b"\0\0\0\0MC\0\0") + request;
    let block = [request_code, bytes.as_ptr() as usize, bytes.len(), 0, 0, 0];
    #[cfg(target_arch = "x86_64")]
    // SAFETY: valgrind recognises this instruction sequence as a request. Without valgrind the sequence does
    // nothing: it rotates rdi by 128 bits in all, and exchanges rbx with itself.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &block, inout("rdx") 0 => _, out("rdi") _,
        );
    }
    black_box(&block);
}

/// `LeakyArithmetic` is the portable field arithmetic with a deliberate leak, which shows that the valgrind
/// test can fail. The leak is a branch on a secret if `LEAKS_BY_BRANCH` is true, and otherwise a memory
/// address that depends on a secret.
#[derive(Clone, Copy)]
struct LeakyArithmetic<const LEAKS_BY_BRANCH: bool>;

impl<const LEAKS_BY_BRANCH: bool> FieldArithmetic for LeakyArithmetic<LEAKS_BY_BRANCH> {
    fn add(a: &U256, b: &U256) -> U256 {
        PortableArithmetic::add(a, b)
    }

    fn sub(a: &U256, b: &U256) -> U256 {
        PortableArithmetic::sub(a, b)
    }

    fn mul(a: &U256, b: &U256) -> U256 {
        if !LEAKS_BY_BRANCH {
            black_box(black_box(&[0u8; 16])[a[0] as usize % 16]);
        } else if a[0] % 2 == 1 {
            black_box(());
        }
        PortableArithmetic::mul(a, b)
    }

    fn square(a: &U256) -> U256 {
        PortableArithmetic::square(a)
    }
}

pub fn run_operation(api: &CApi, operation: &str, arguments: &[Vec<u8>]) -> Option<Vec<u8>> {
    let leaky = match operation {
        "planted_branch" => Backend::serial::<LeakyArithmetic<true>>(c"leaky", || true),
        "planted_address" => Backend::serial::<LeakyArithmetic<false>>(c"leaky", || true),
        _ => {
            return Some(dump_stack_and_registers_after(
                api,
                operation.strip_prefix("dump_after_")?,
                &arguments[0],
            ));
        }
    };
    let key = to_array(&arguments[0]);
    mark_secret(&key);
    let reply = [leaky.x25519(&key, &[9; 32]), leaky.x25519_public_key(&key)].concat();
    mark_public(&reply);
    Some(reply)
}

const STACK_DUMP_BYTES: usize = 32 * 1024;

/// An `XsaveArea` is the aligned buffer into which the XSAVE instruction writes the vector registers.
#[repr(align(64))]
struct XsaveArea([u8; 4096]);

/// Runs an operation on a secret key and returns what it leaves behind. The result is the operation's public
/// output in 64 bytes, then the stack below this function's frame, and then, on x86-64, the vector registers.
fn dump_stack_and_registers_after(api: &CApi, operation: &str, key: &[u8]) -> Vec<u8> {
    let (mut reply, mut private) = (vec![0; 64 + STACK_DUMP_BYTES], vec![0; 64]);
    let (out, secret_out, peer) = (reply.as_mut_ptr(), private.as_mut_ptr(), [9; 32]);
    let key = to_array::<64>(key);
    // SAFETY: Each buffer is at least as large as the C function that receives it requires.
    let call = || unsafe {
        match operation {
            "x25519" => drop((api.x25519)(secret_out, key.as_ptr(), peer.as_ptr())),
            "public_key" => (api.public_key)(out, key.as_ptr()),
            "key_pair" => (api.key_pair)(out, secret_out, key.as_ptr()),
            "sign" => drop((api.sign)(out, peer.as_ptr(), peer.len(), key.as_ptr())),
            // This operation skips the wiping on purpose, to show that the test finds secrets that are left
            // behind.
            "unwiped_ladder" => {
                _ = black_box(shared_secret::<PortableArithmetic>(&to_array(&key[..32]), &peer))
            }
            _ => panic!("no operation {operation}"),
        }
    };
    let mut saved = Box::new(XsaveArea([0; 4096]));
    #[cfg(target_arch = "x86_64")]
    let has_xsave = is_x86_feature_detected!("xsave");
    let stack = clear_stack();
    black_box(&call as &dyn Fn())();
    #[cfg(target_arch = "x86_64")]
    if has_xsave {
        // SAFETY: The buffer has 4,096 bytes, and the registers up to and including AVX-512's take 2,688.
        unsafe { std::arch::asm!("xsave [{}]", in(reg) saved.0.as_mut_ptr(), in("eax") 0xe7, in("edx") 0) };
    }
    for i in 0..STACK_DUMP_BYTES {
        // SAFETY: The memory is part of this thread's stack, and `clear_stack` has just written it, so it is
        // mapped. The loop calls no function that could overwrite it.
        unsafe { *out.add(64 + i) = stack.add(i).read_volatile() };
    }
    reply.extend(black_box(&mut saved).0);
    reply
}

#[inline(never)]
fn clear_stack() -> *const u8 {
    let mut stack = [0u8; STACK_DUMP_BYTES];
    black_box(black_box(&mut stack).as_ptr())
}
