//! x25519 and Ed25519, by AWS-LC's C functions and by each of the core's back ends, on the same inputs.
#![allow(unsafe_code, reason = "aws-lc-rs would add its own work to AWS-LC's Ed25519")]

use std::hint::black_box;
use std::rc::Rc;

use anyhow::ensure;
use core25519::Backend;

use super::{AWS_LC, Case, MESSAGE, case};
use crate::x25519::{aws_lc_public_key, aws_lc_shared_secret};

/// Verifying branches on its inputs. With few of them, the processor would learn the branches.
const INPUTS: u16 = 512;

struct Input {
    secret: [u8; 32],
    peer: [u8; 32],
    key_pair: [u8; 64],
    signature: [u8; 64],
}

impl Input {
    fn new(number: u16) -> Self {
        let core = Backend::chosen();
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &number.to_le_bytes());
        let secret = digest.as_ref().as_chunks().0[0];
        let key_pair = core.ed25519_key_pair(&secret);
        Self {
            secret,
            peer: core.x25519_public_key(&secret),
            key_pair,
            signature: core.sign(&key_pair, MESSAGE),
        }
    }

    fn public_key(&self) -> &[u8; 32] {
        &self.key_pair.as_chunks().0[1]
    }
}

/// An algorithm, an operation, and how AWS-LC and the core do it. Each tells whether its answer was right.
type Operation = (&'static str, &'static str, fn(&Input) -> bool, fn(&Backend, &Input) -> bool);

const OPERATIONS: [Operation; 5] = [
    (
        "x25519",
        "key generation",
        |input| {
            let mut public_key = [0; 32];
            aws_lc_public_key(&mut public_key, &input.secret);
            public_key == input.peer
        },
        |core, input| core.x25519_public_key(&input.secret) == input.peer,
    ),
    (
        "x25519",
        "shared secret",
        |input| aws_lc_shared_secret(&mut [0; 32], &input.secret, &input.peer) == 1,
        |core, input| core.x25519(&input.secret, &input.peer) != [0; 32],
    ),
    (
        "Ed25519",
        "key generation",
        |input| {
            let (mut public_key, mut pair, seed) = ([0; 32], [0; 64], input.secret.as_ptr());
            // SAFETY: the arrays have the sizes that it takes.
            unsafe {
                aws_lc_sys::ED25519_keypair_from_seed(public_key.as_mut_ptr(), pair.as_mut_ptr(), seed)
            };
            pair == input.key_pair
        },
        |core, input| core.ed25519_key_pair(&input.secret) == input.key_pair,
    ),
    (
        "Ed25519",
        "sign",
        |input| {
            let (mut signature, key) = ([0; 64], input.key_pair.as_ptr());
            // SAFETY: as above.
            unsafe { aws_lc_sys::ED25519_sign(signature.as_mut_ptr(), MESSAGE.as_ptr(), MESSAGE.len(), key) };
            signature == input.signature
        },
        |core, input| core.sign(&input.key_pair, MESSAGE) == input.signature,
    ),
    (
        "Ed25519",
        "verify",
        |input| {
            let (signature, key) = (input.signature.as_ptr(), input.public_key().as_ptr());
            // SAFETY: as above.
            unsafe { aws_lc_sys::ED25519_verify(MESSAGE.as_ptr(), MESSAGE.len(), signature, key) == 1 }
        },
        |core, input| core.verify(input.public_key(), MESSAGE, &input.signature),
    ),
];

pub fn cases() -> Vec<Case> {
    let inputs: Rc<[Input]> = (0..INPUTS).map(Input::new).collect();
    let mut cases = Vec::new();
    for (algorithm, operation, by_aws_lc, by_core) in OPERATIONS {
        for core in [None].into_iter().chain(Backend::available().map(Some)) {
            let (inputs, mut next) = (inputs.clone(), 0);
            let implementation = core.map_or(AWS_LC, Backend::name);
            cases.push(case(algorithm, operation, implementation, move || {
                next = (next + 1) % inputs.len();
                let input = black_box(&inputs[next]);
                let right = core.map_or_else(|| by_aws_lc(input), |core| by_core(core, input));
                ensure!(right, "{implementation} gave a wrong answer in {algorithm} {operation}");
                Ok(())
            }));
        }
    }
    cases
}
