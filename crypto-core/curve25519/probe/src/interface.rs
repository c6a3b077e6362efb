//! The five C functions, of the core or of AWS-LC. That one table holds either shows that they are alike.
#![allow(unsafe_code, reason = "calls C")]

use std::ffi::c_int;

use core25519::Backend;

use crate::array;
use crate::leaks::{public, secret};

pub struct Functions {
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

impl Functions {
    pub fn of(implementation: &str) -> Self {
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
        // SAFETY: the tests name only back ends that this program lists when it runs without valgrind.
        unsafe { Backend::unchecked(implementation) }.expect("a back end").force();
        assert_eq!(Backend::chosen().name(), implementation);
        Self {
            x25519: core25519_X25519,
            public_key: core25519_X25519_public_from_private,
            key_pair: core25519_ED25519_keypair_from_seed,
            sign: core25519_ED25519_sign,
            verify: core25519_ED25519_verify,
        }
    }

    /// The outputs, then the result as a byte if there is one.
    pub fn answer(&self, operation: &str, arguments: &[Vec<u8>]) -> Option<Vec<u8>> {
        let (mut small, mut large) = ([0; 32], [0; 64]);
        let (out, long_out) = (small.as_mut_ptr(), large.as_mut_ptr());
        // SAFETY: `array` checks the sizes of the inputs.
        let answer = unsafe {
            match (operation, arguments) {
                ("x25519", [key, peer]) => {
                    let result = (self.x25519)(out, secret(&array::<32>(key)), array::<32>(peer).as_ptr());
                    [&small[..], &[result as u8]].concat()
                }
                ("public_key", [key]) => {
                    (self.public_key)(out, secret(&array::<32>(key)));
                    small.into()
                }
                ("key_pair", [seed]) => {
                    (self.key_pair)(out, long_out, secret(&array::<32>(seed)));
                    [&small[..], &large].concat()
                }
                ("sign", [pair, message]) => {
                    let result =
                        (self.sign)(long_out, secret(message), message.len(), secret(&array::<64>(pair)));
                    [&large[..], &[result as u8]].concat()
                }
                ("verify", [key, message, signature]) => {
                    let (key, signature) = (array::<32>(key), array::<64>(signature));
                    vec![(self.verify)(message.as_ptr(), message.len(), signature.as_ptr(), key.as_ptr())
                        as u8]
                }
                // RFC 7748, section 5.2.
                ("iterate", [start, count]) => {
                    let (mut k, mut u) = (array::<32>(start), array::<32>(start));
                    for _ in 0..u32::from_le_bytes(array(count)) {
                        (self.x25519)(out, k.as_ptr(), u.as_ptr());
                        (k, u) = (*out.cast(), k);
                    }
                    k.into()
                }
                _ => return None,
            }
        };
        public(&answer);
        Some(answer)
    }
}
