//! This program verifies a Merkle Tree Certificate with the crate `mtcs`, which shares no code with pqttlb.
//!
//! It reads one JSON object with the leaf, the CA's certificate and pqttlb's `MerkleTreeTrust`. It prints how
//! the leaf was verified, or why it was refused.

use mtcs::{CaTrust, CosignerInfo, TrustAnchorId, TrustStore, TrustedSubtree};
use serde_json::Value;

fn bytes(text: &Value) -> Vec<u8> {
    hex::decode(text.as_str().unwrap()).unwrap()
}

fn main() -> mtcs::Result<()> {
    let input: Value = serde_json::from_reader(std::io::stdin()).unwrap();
    let mut ca = CaTrust::from_ca_certificate(&bytes(&input["ca"]))?;
    // The first cosigner is the CA, whose key comes from its certificate.
    for mirror in input["cosigners"].as_array().unwrap().iter().skip(1) {
        let id = TrustAnchorId::from_dotted(mirror["id"].as_str().unwrap())?;
        let (algorithm, spki_der) = (ca.ca_cosigner.algorithm, bytes(&mirror["key"]["spki_hex"]));
        ca.require_cosigner(CosignerInfo { id, algorithm, spki_der })?;
    }
    if let Some(landmark) = input["landmark"].as_object() {
        let [log_number, start, end] =
            ["log_number", "start", "end"].map(|key| landmark[key].as_u64().unwrap());
        let hash = bytes(&landmark["hash_hex"]).try_into().unwrap();
        ca.trust_subtree(TrustedSubtree { log_number: log_number as u16, start, end, hash });
    }
    let mut store = TrustStore::new();
    store.add_ca(ca);
    let now_s = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    match mtcs::verify_certificate(&store, &bytes(&input["leaf"]), now_s) {
        Ok(verified) => println!("{:?} {}", verified.kind, verified.satisfied_cosigners.len()),
        Err(error) => println!("refused: {error}"),
    }
    Ok(())
}
