//! AWS-LC's ML-KEM, ML-DSA, P-256 and RSA.

use anyhow::Result;
use aws_lc_rs::agreement::{self, ECDH_P256, PrivateKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::kem::{self, DecapsulationKey};
use aws_lc_rs::signature::{self, ParsedPublicKey, VerificationAlgorithm};
use rcgen::{KeyPair, SignatureAlgorithm, SigningKey};

use super::{AWS_LC, Case, MESSAGE, case};

pub fn cases() -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    cases.extend(encapsulation("ML-KEM-768", &kem::ML_KEM_768)?);
    cases.extend(encapsulation("ML-KEM-1024", &kem::ML_KEM_1024)?);
    cases.extend(p256_agreement()?);
    cases.extend(signing("ML-DSA-44", &rcgen::PKCS_ML_DSA_44, &signature::ML_DSA_44)?);
    cases.extend(signing("ML-DSA-65", &rcgen::PKCS_ML_DSA_65, &signature::ML_DSA_65)?);
    cases.extend(signing("ML-DSA-87", &rcgen::PKCS_ML_DSA_87, &signature::ML_DSA_87)?);
    cases.extend(signing("ECDSA-P256", &rcgen::PKCS_ECDSA_P256_SHA256, &signature::ECDSA_P256_SHA256_ASN1)?);
    cases.extend(signing("RSA-2048", &rcgen::PKCS_RSA_SHA256, &signature::RSA_PKCS1_2048_8192_SHA256)?);
    Ok(cases)
}

fn encapsulation(name: &str, algorithm: &'static kem::Algorithm) -> Result<[Case; 3]> {
    let private_key = DecapsulationKey::generate(algorithm)?;
    let public_key = private_key.encapsulation_key()?;
    let (ciphertext, _) = public_key.encapsulate()?;
    Ok([
        case(name, "key generation", AWS_LC, || Ok(DecapsulationKey::generate(algorithm).map(drop)?)),
        case(name, "encapsulate", AWS_LC, move || Ok(public_key.encapsulate().map(drop)?)),
        case(name, "decapsulate", AWS_LC, move || {
            Ok(private_key.decapsulate(ciphertext.as_ref().into()).map(drop)?)
        }),
    ])
}

fn p256_agreement() -> Result<[Case; 2]> {
    let private_key = PrivateKey::generate(&ECDH_P256)?;
    let peer = agreement::UnparsedPublicKey::new(&ECDH_P256, private_key.compute_public_key()?);
    let peer = agreement::ParsedPublicKey::try_from(peer)?;
    Ok([
        case("secp256r1", "key generation", AWS_LC, || Ok(PrivateKey::generate(&ECDH_P256).map(drop)?)),
        case("secp256r1", "shared secret", AWS_LC, move || {
            Ok(agreement::agree(&private_key, peer.clone(), Unspecified, |_| Ok(()))?)
        }),
    ])
}

fn signing(
    name: &str,
    signer: &'static SignatureAlgorithm,
    verifier: &'static dyn VerificationAlgorithm,
) -> Result<[Case; 2]> {
    let pair = KeyPair::generate_for(signer)?;
    let (public_key, signature) =
        (ParsedPublicKey::new(verifier, pair.public_key_raw())?, pair.sign(MESSAGE)?);
    Ok([
        case(name, "sign", AWS_LC, move || Ok(pair.sign(MESSAGE).map(drop)?)),
        case(name, "verify", AWS_LC, move || Ok(public_key.verify_sig(MESSAGE, &signature)?)),
    ])
}
