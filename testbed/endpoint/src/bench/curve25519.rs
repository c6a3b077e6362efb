//! This module has the benchmark cases for x25519 and Ed25519, by AWS-LC's C functions and by each back end
//! of `core25519`, all on the same inputs.
#![allow(unsafe_code, reason = "aws-lc-rs would add its own work to AWS-LC's Ed25519")]

use std::hint::black_box;
use std::rc::Rc;

use anyhow::ensure;
use aws_lc_sys::{ED25519_keypair_from_seed, ED25519_sign, ED25519_verify};
use core25519::Backend;

use super::{AWS_LC, BenchmarkCase, TEST_MESSAGE, new_benchmark_case};
use crate::x25519::{aws_lc_public_key, aws_lc_shared_secret};

/// The benchmark cycles through this many inputs. Ed25519 verification branches on its input, and with only a
/// few inputs the CPU's branch predictor would learn them.
const INPUT_COUNT: u16 = 512;

/// A `CurveInput` is one private key, with the x25519 public key, Ed25519 key pair and
/// signature that it gives.
struct CurveInput {
    private_key: [u8; 32],
    x25519_public_key: [u8; 32],
    key_pair: [u8; 64],
    signature: [u8; 64],
}

impl CurveInput {
    fn new(number: u16) -> Self {
        let core = Backend::in_use();
        let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &number.to_le_bytes());
        let private_key = digest.as_ref().as_chunks().0[0];
        let key_pair = core.ed25519_key_pair(&private_key);
        let signature = core.sign(&key_pair, TEST_MESSAGE);
        Self { private_key, x25519_public_key: core.x25519_public_key(&private_key), key_pair, signature }
    }

    fn ed25519_public_key(&self) -> &[u8; 32] {
        &self.key_pair.as_chunks().0[1]
    }
}

/// A `CurveOperation` holds the names of an algorithm and an operation, then a function that performs it with
/// AWS-LC and one that performs it with `core25519`. Each function returns whether its result was correct.
type CurveOperation =
    (&'static str, &'static str, fn(&CurveInput) -> bool, fn(&Backend, &CurveInput) -> bool);

const OPERATIONS: [CurveOperation; 5] = [
    (
        "x25519",
        "key generation",
        |input| {
            let mut public_key = [0; 32];
            aws_lc_public_key(&mut public_key, &input.private_key);
            public_key == input.x25519_public_key
        },
        |core, input| core.x25519_public_key(&input.private_key) == input.x25519_public_key,
    ),
    (
        "x25519",
        "shared secret",
        |input| aws_lc_shared_secret(&mut [0; 32], &input.private_key, &input.x25519_public_key) == 1,
        |core, input| core.x25519(&input.private_key, &input.x25519_public_key) != [0; 32],
    ),
    (
        "Ed25519",
        "key generation",
        |input| {
            let (mut public_key, mut pair, seed) = ([0; 32], [0; 64], input.private_key.as_ptr());
            // SAFETY: AWS-LC reads a seed of 32 bytes and writes keys of 32 and 64 bytes, as
            // these arrays have.
            unsafe { ED25519_keypair_from_seed(public_key.as_mut_ptr(), pair.as_mut_ptr(), seed) };
            pair == input.key_pair
        },
        |core, input| core.ed25519_key_pair(&input.private_key) == input.key_pair,
    ),
    (
        "Ed25519",
        "sign",
        |input| {
            let (mut signature, key) = ([0; 64], input.key_pair.as_ptr());
            // SAFETY: AWS-LC reads the message and a key pair of 64 bytes, and writes a
            // signature of 64 bytes.
            unsafe { ED25519_sign(signature.as_mut_ptr(), TEST_MESSAGE.as_ptr(), TEST_MESSAGE.len(), key) };
            signature == input.signature
        },
        |core, input| core.sign(&input.key_pair, TEST_MESSAGE) == input.signature,
    ),
    (
        "Ed25519",
        "verify",
        |input| {
            let (signature, key) = (input.signature.as_ptr(), input.ed25519_public_key().as_ptr());
            // SAFETY: AWS-LC only reads the message, a signature of 64 bytes and a public key of 32 bytes.
            unsafe { ED25519_verify(TEST_MESSAGE.as_ptr(), TEST_MESSAGE.len(), signature, key) == 1 }
        },
        |core, input| core.verify(input.ed25519_public_key(), TEST_MESSAGE, &input.signature),
    ),
];

pub fn build_cases() -> Vec<BenchmarkCase> {
    let inputs: Rc<[CurveInput]> = (0..INPUT_COUNT).map(CurveInput::new).collect();
    let mut cases = Vec::new();
    for (algorithm, operation, run_on_aws_lc, run_on_core) in OPERATIONS {
        for core in [None].into_iter().chain(Backend::supported_by_cpu().map(Some)) {
            let (inputs, mut next) = (inputs.clone(), 0);
            let implementation = core.map_or(AWS_LC, Backend::name);
            cases.push(new_benchmark_case(algorithm, operation, implementation, move || {
                next = (next + 1) % inputs.len();
                let input = black_box(&inputs[next]);
                let is_correct = core.map_or_else(|| run_on_aws_lc(input), |core| run_on_core(core, input));
                ensure!(is_correct, "{implementation} gave a wrong answer in {algorithm} {operation}");
                Ok(())
            }));
        }
    }
    cases
}
