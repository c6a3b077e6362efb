//! This module has the benchmark cases for the algorithms that only AWS-LC implements: ML-KEM,
//! ML-DSA, P-256 and RSA.

use anyhow::Result;
use aws_lc_rs::agreement::{self, ECDH_P256, PrivateKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::kem::{self, DecapsulationKey};
use aws_lc_rs::signature::{self, ParsedPublicKey, VerificationAlgorithm};
use rcgen::{KeyPair, SignatureAlgorithm, SigningKey};

use super::{AWS_LC, BenchmarkCase, TEST_MESSAGE, new_benchmark_case};

pub fn build_cases() -> Result<Vec<BenchmarkCase>> {
    let groups = [
        kem_cases("ML-KEM-768", &kem::ML_KEM_768)?,
        kem_cases("ML-KEM-1024", &kem::ML_KEM_1024)?,
        p256_ecdh_cases()?,
        signature_cases("ML-DSA-44", &rcgen::PKCS_ML_DSA_44, &signature::ML_DSA_44)?,
        signature_cases("ML-DSA-65", &rcgen::PKCS_ML_DSA_65, &signature::ML_DSA_65)?,
        signature_cases("ML-DSA-87", &rcgen::PKCS_ML_DSA_87, &signature::ML_DSA_87)?,
        signature_cases("ECDSA-P256", &rcgen::PKCS_ECDSA_P256_SHA256, &signature::ECDSA_P256_SHA256_ASN1)?,
        signature_cases("RSA-2048", &rcgen::PKCS_RSA_SHA256, &signature::RSA_PKCS1_2048_8192_SHA256)?,
    ];
    Ok(groups.into_iter().flatten().collect())
}

/// Returns the speed probe. Like a handshake, it mixes vector and integer work, which another guest on the
/// core slows by different factors.
pub fn speed_probe_case() -> Result<BenchmarkCase> {
    let mut verifications = [
        signature_cases("", &rcgen::PKCS_ML_DSA_44, &signature::ML_DSA_44)?.swap_remove(1),
        signature_cases("", &rcgen::PKCS_ECDSA_P256_SHA256, &signature::ECDSA_P256_SHA256_ASN1)?
            .swap_remove(1),
    ];
    Ok(new_benchmark_case("speed probe", "verify", AWS_LC, move || {
        verifications.iter_mut().try_for_each(|case| (case.run_once)())
    }))
}

fn kem_cases(name: &str, algorithm: &'static kem::Algorithm) -> Result<Vec<BenchmarkCase>> {
    let private_key = DecapsulationKey::generate(algorithm)?;
    let public_key = private_key.encapsulation_key()?;
    let (ciphertext, _) = public_key.encapsulate()?;
    Ok(vec![
        new_benchmark_case(name, "key generation", AWS_LC, || {
            Ok(DecapsulationKey::generate(algorithm).map(drop)?)
        }),
        new_benchmark_case(name, "encapsulate", AWS_LC, move || Ok(public_key.encapsulate().map(drop)?)),
        new_benchmark_case(name, "decapsulate", AWS_LC, move || {
            Ok(private_key.decapsulate(ciphertext.as_ref().into()).map(drop)?)
        }),
    ])
}

fn p256_ecdh_cases() -> Result<Vec<BenchmarkCase>> {
    let private_key = PrivateKey::generate(&ECDH_P256)?;
    let peer = agreement::UnparsedPublicKey::new(&ECDH_P256, private_key.compute_public_key()?);
    let peer = agreement::ParsedPublicKey::try_from(peer)?;
    Ok(vec![
        new_benchmark_case("secp256r1", "key generation", AWS_LC, || {
            Ok(PrivateKey::generate(&ECDH_P256).map(drop)?)
        }),
        new_benchmark_case("secp256r1", "shared secret", AWS_LC, move || {
            Ok(agreement::agree(&private_key, peer.clone(), Unspecified, |_| Ok(()))?)
        }),
    ])
}

fn signature_cases(
    name: &str,
    signer: &'static SignatureAlgorithm,
    verifier: &'static dyn VerificationAlgorithm,
) -> Result<Vec<BenchmarkCase>> {
    let key_pair = KeyPair::generate_for(signer)?;
    let public_key = ParsedPublicKey::new(verifier, key_pair.public_key_raw())?;
    let signature = key_pair.sign(TEST_MESSAGE)?;
    Ok(vec![
        new_benchmark_case(name, "sign", AWS_LC, move || Ok(key_pair.sign(TEST_MESSAGE).map(drop)?)),
        new_benchmark_case(name, "verify", AWS_LC, move || {
            Ok(public_key.verify_sig(TEST_MESSAGE, &signature)?)
        }),
    ])
}
