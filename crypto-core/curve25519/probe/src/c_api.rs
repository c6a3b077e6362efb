//! This module calls the five C functions for x25519 and Ed25519, either the core's or AWS-LC's.
#![allow(unsafe_code, reason = "calls C")]

use std::ffi::c_int;

use core25519::Backend;

use crate::leaks::{mark_public, mark_secret};
use crate::to_array;

/// A `CApi` holds pointers to the five C functions of one implementation. The same struct holds either the
/// core's functions or AWS-LC's, so the compiler checks that their signatures match.
pub struct CApi {
    pub x25519: unsafe extern "C" fn(*mut u8, *const u8, *const u8) -> c_int,
    pub public_key: unsafe extern "C" fn(*mut u8, *const u8),
    pub key_pair: unsafe extern "C" fn(*mut u8, *mut u8, *const u8),
    pub sign: unsafe extern "C" fn(*mut u8, *const u8, usize, *const u8) -> c_int,
    verify: unsafe extern "C" fn(*const u8, usize, *const u8, *const u8) -> c_int,
}

unsafe extern "C" {
    fn core25519_X25519(_: *mut u8, _: *const u8, _: *const u8) -> c_int;
    fn core25519_X25519_public_from_private(_: *mut u8, _: *const u8);
    fn core25519_ED25519_keypair_from_seed(_: *mut u8, _: *mut u8, _: *const u8);
    fn core25519_ED25519_sign(_: *mut u8, _: *const u8, _: usize, _: *const u8) -> c_int;
    fn core25519_ED25519_verify(_: *const u8, _: usize, _: *const u8, _: *const u8) -> c_int;
}

impl CApi {
    pub fn for_implementation(implementation: &str) -> Self {
        #[cfg(feature = "aws-lc")]
        if implementation == "aws-lc" {
            return Self {
                x25519: aws_lc_sys::X25519,
                public_key: aws_lc_sys::X25519_public_from_private,
                key_pair: aws_lc_sys::ED25519_keypair_from_seed,
                sign: aws_lc_sys::ED25519_sign,
                verify: aws_lc_sys::ED25519_verify,
            };
        }
        // SAFETY: The tests name only back ends that this program lists as available when it runs without
        // valgrind.
        unsafe { Backend::find_unchecked(implementation) }.expect("a back end").set_in_use();
        assert_eq!(Backend::in_use().name(), implementation);
        Self {
            x25519: core25519_X25519,
            public_key: core25519_X25519_public_from_private,
            key_pair: core25519_ED25519_keypair_from_seed,
            sign: core25519_ED25519_sign,
            verify: core25519_ED25519_verify,
        }
    }

    /// Calls the C function that the operation names. Returns the function's output buffers, followed by its
    /// return value as one byte if it has one. Returns `None` for an unknown operation.
    pub fn run_operation(&self, operation: &str, arguments: &[Vec<u8>]) -> Option<Vec<u8>> {
        let (mut out_32, mut out_64) = ([0; 32], [0; 64]);
        let (ptr_32, ptr_64) = (out_32.as_mut_ptr(), out_64.as_mut_ptr());
        // SAFETY: `to_array` checks the size of each input, and the output buffers have the sizes that the C
        // functions write.
        let reply = unsafe {
            match (operation, arguments) {
                ("x25519", [key, peer]) => {
                    let (key, peer) = (to_array::<32>(key), to_array::<32>(peer));
                    let result = (self.x25519)(ptr_32, mark_secret(&key), peer.as_ptr());
                    [&out_32[..], &[result as u8]].concat()
                }
                ("public_key", [key]) => {
                    (self.public_key)(ptr_32, mark_secret(&to_array::<32>(key)));
                    out_32.into()
                }
                ("key_pair", [seed]) => {
                    (self.key_pair)(ptr_32, ptr_64, mark_secret(&to_array::<32>(seed)));
                    [&out_32[..], &out_64].concat()
                }
                ("sign", [pair, message]) => {
                    let pair = to_array::<64>(pair);
                    let result = (self.sign)(ptr_64, mark_secret(message), message.len(), mark_secret(&pair));
                    [&out_64[..], &[result as u8]].concat()
                }
                ("verify", [key, message, signature]) => {
                    let (key, sig) = (to_array::<32>(key), to_array::<64>(signature));
                    vec![(self.verify)(message.as_ptr(), message.len(), sig.as_ptr(), key.as_ptr()) as u8]
                }
                // This operation is the iterated test of RFC 7748, section 5.2, which feeds each x25519
                // result back in as the next key.
                ("iterate", [start, count]) => {
                    let (mut k, mut u) = (to_array::<32>(start), to_array::<32>(start));
                    for _ in 0..u32::from_le_bytes(to_array(count)) {
                        (self.x25519)(ptr_32, k.as_ptr(), u.as_ptr());
                        (k, u) = (*ptr_32.cast(), k);
                    }
                    k.into()
                }
                _ => return None,
            }
        };
        mark_public(&reply);
        Some(reply)
    }
}
