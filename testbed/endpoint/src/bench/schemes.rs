//! This module has the benchmark cases for the schemes that liboqs runs.

use anyhow::Result;

use super::{BenchmarkCase, TEST_MESSAGE, new_benchmark_case};
use crate::scheme::Provider;

const LIBOQS: &str = "liboqs";

pub fn signature_cases(name: &str, provider: &Provider) -> Result<Vec<BenchmarkCase>> {
    let (signer, verifier) = (provider.signatures()?, provider.signatures()?);
    let keys = signer.generate()?;
    let signature = signer.sign(&keys.secret, TEST_MESSAGE)?;
    Ok(vec![
        new_benchmark_case(name, "sign", LIBOQS, move || signer.sign(&keys.secret, TEST_MESSAGE).map(drop)),
        new_benchmark_case(name, "verify", LIBOQS, move || {
            verifier.verify(&keys.public, TEST_MESSAGE, &signature)
        }),
    ])
}

pub fn kem_cases(name: &str, provider: &Provider) -> Result<Vec<BenchmarkCase>> {
    let [first, second, third] = [provider.kem()?, provider.kem()?, provider.kem()?];
    let keys = first.generate()?;
    let (ciphertext, _) = first.encapsulate(&keys.public)?;
    Ok(vec![
        new_benchmark_case(name, "generate", LIBOQS, move || first.generate().map(drop)),
        new_benchmark_case(name, "encapsulate", LIBOQS, move || second.encapsulate(&keys.public).map(drop)),
        new_benchmark_case(name, "decapsulate", LIBOQS, move || {
            third.decapsulate(&keys.secret, &ciphertext).map(drop)
        }),
    ])
}
