//! Mints certificate chains: a root that the client trusts, and the intermediate and leaf that the
//! server sends, all of one algorithm. The size of a chain is the DER bytes of those two.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Result, ensure};
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CustomExtension, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SignatureAlgorithm,
    SigningKey,
};
use serde::{Deserialize, Serialize};

use crate::control;
use crate::signature::Signature;

/// RFC 5280 allows serial numbers of up to 20 bytes. The spare 12 pad where no extension fits.
const SERIAL_BYTES: usize = 8;
const SERIAL_SPARE_BYTES: usize = 12;
/// In the arc that X.660 sets aside for examples.
const PADDING_OID: [u64; 2] = [2, 999];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    signature: Signature,
    host: String,
    /// `None` asks for the natural size.
    chain_bytes: Option<usize>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Reply {
    Minted(Minted),
    TooSmall { smallest_bytes: usize },
}

#[derive(Serialize)]
pub struct Minted {
    chain_bytes: usize,
    pub chain_pem: String,
    pub key_pem: String,
    pub root_pem: String,
}

impl Minted {
    pub fn natural(signature: Signature, host: &str) -> Result<Self> {
        let authority = Authority::new(signature)?;
        Ok(authority.with_leaf(&authority.leaf(host, None, 0)?))
    }
}

pub fn run() -> Result<()> {
    let mut authorities = HashMap::new();
    while let Some(request) = control::receive::<Request>()? {
        let authority = match authorities.entry(request.signature) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Authority::new(request.signature)?),
        };
        control::send(&authority.mint(&request.host, request.chain_bytes)?)?;
    }
    Ok(())
}

/// A key whose signatures all have the same length, so that a chain's natural size is a constant.
struct SteadyKey {
    pair: KeyPair,
    /// ECDSA's DER encoding varies by a byte or two. This is the length of half of its signatures.
    ecdsa_bytes: Option<usize>,
}

impl SteadyKey {
    fn generate(signature: Signature) -> Result<Self> {
        let (algorithm, ecdsa_bytes) = match signature {
            Signature::Rsa2048 => (&rcgen::PKCS_RSA_SHA256, None),
            Signature::EcdsaP256 => (&rcgen::PKCS_ECDSA_P256_SHA256, Some(71)),
            Signature::EcdsaP384 => (&rcgen::PKCS_ECDSA_P384_SHA384, Some(103)),
            Signature::MlDsa44 => (&rcgen::PKCS_ML_DSA_44, None),
            Signature::MlDsa65 => (&rcgen::PKCS_ML_DSA_65, None),
            Signature::MlDsa87 => (&rcgen::PKCS_ML_DSA_87, None),
        };
        Ok(Self { pair: KeyPair::generate_for(algorithm)?, ecdsa_bytes })
    }
}

impl PublicKeyData for SteadyKey {
    fn der_bytes(&self) -> &[u8] {
        self.pair.der_bytes()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.pair.algorithm()
    }
}

impl SigningKey for SteadyKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        loop {
            let signature = self.pair.sign(message)?;
            if self.ecdsa_bytes.is_none_or(|bytes| bytes == signature.len()) {
                return Ok(signature);
            }
        }
    }
}

/// All of a chain but the leaf's certificate. Chains of one algorithm share it: RSA keys are slow to make.
struct Authority {
    root: Certificate,
    intermediate: Certificate,
    issuer: Issuer<'static, SteadyKey>,
    leaf_key: SteadyKey,
}

impl Authority {
    fn new(signature: Signature) -> Result<Self> {
        let (root_params, root_key) = (ca_params("pqttlb test root")?, SteadyKey::generate(signature)?);
        let root = root_params.self_signed(&root_key)?;
        let (params, key) = (ca_params("pqttlb test intermediate")?, SteadyKey::generate(signature)?);
        let intermediate = params.signed_by(&key, &Issuer::new(root_params, root_key))?;
        Ok(Self {
            root,
            intermediate,
            issuer: Issuer::new(params, key),
            leaf_key: SteadyKey::generate(signature)?,
        })
    }

    fn mint(&self, host: &str, chain_bytes: Option<usize>) -> Result<Reply> {
        let smallest_bytes = self.size(&self.leaf(host, None, 0)?);
        let chain_bytes = chain_bytes.unwrap_or(smallest_bytes);
        if chain_bytes < smallest_bytes {
            return Ok(Reply::TooSmall { smallest_bytes });
        }
        // The extension's header and the DER lengths around it take room too. Shrink the padding until
        // the chain is no longer too large, and let the serial number make up the last few bytes.
        let mut padding_bytes = Some(chain_bytes - smallest_bytes);
        let missing_bytes = loop {
            let size = self.size(&self.leaf(host, padding_bytes, 0)?);
            if size <= chain_bytes {
                break chain_bytes - size;
            }
            padding_bytes = padding_bytes.and_then(|bytes| bytes.checked_sub(size - chain_bytes));
        };
        let leaf = self.leaf(host, padding_bytes, missing_bytes)?;
        ensure!(
            missing_bytes <= SERIAL_SPARE_BYTES && self.size(&leaf) == chain_bytes,
            "cannot pad a chain to {chain_bytes} bytes"
        );
        Ok(Reply::Minted(self.with_leaf(&leaf)))
    }

    fn with_leaf(&self, leaf: &Certificate) -> Minted {
        Minted {
            chain_bytes: self.size(leaf),
            chain_pem: leaf.pem() + &self.intermediate.pem(),
            key_pem: self.leaf_key.pair.serialize_pem(),
            root_pem: self.root.pem(),
        }
    }

    fn size(&self, leaf: &Certificate) -> usize {
        leaf.der().len() + self.intermediate.der().len()
    }

    fn leaf(
        &self,
        host: &str,
        padding_bytes: Option<usize>,
        serial_extra_bytes: usize,
    ) -> Result<Certificate> {
        let mut params = params(host, SERIAL_BYTES + serial_extra_bytes)?;
        params.subject_alt_names = vec![rcgen::SanType::DnsName(host.try_into()?)];
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        if let Some(bytes) = padding_bytes {
            // Random, like the keys and signatures that it stands for: compression gains nothing from it.
            params.custom_extensions = vec![CustomExtension::from_oid_content(&PADDING_OID, random(bytes)?)];
        }
        Ok(params.signed_by(&self.leaf_key, &self.issuer)?)
    }
}

fn ca_params(name: &str) -> Result<CertificateParams> {
    let mut params = params(name, SERIAL_BYTES)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(params)
}

fn params(name: &str, serial_bytes: usize) -> Result<CertificateParams> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.use_authority_key_identifier_extension = true;
    // DER drops a leading zero byte, and adds one before a set top bit.
    params.serial_number = Some([vec![1], random(serial_bytes - 1)?].concat().into());
    Ok(params)
}

fn random(bytes: usize) -> Result<Vec<u8>> {
    let mut buffer = vec![0; bytes];
    aws_lc_rs::rand::fill(&mut buffer)?;
    Ok(buffer)
}
